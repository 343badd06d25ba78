//! The example layouts' tables, written by `fixtures/Histories.java`.

use crate::Table;
use crate::control::{parse, text};

/// A row of `layouts/events.toml`, as Java wrote it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    /// The stored key.
    pub key: String,
    /// `u1`, `u2`, …
    pub user: String,
    /// Milliseconds since 1970: about one a minute from 2024-03-01, some of them equal.
    pub at: i64,
    /// A random id of up to 19 digits.
    pub uid: i64,
    /// `login`, `view`, `buy` or `logout`.
    pub kind: String,
    /// From -500 to 1499.
    pub points: i64,
}

/// A row of `layouts/orders.toml`, as Java wrote it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    /// The stored key.
    pub key: String,
    /// `u1`, `u2`, …
    pub user: String,
    /// Three orders a day from `2024-01-01`.
    pub date: String,
    /// `1`, `2` or `3`.
    pub game: String,
    /// `paid`, `sent` or `cancelled`.
    pub status: String,
    /// Below 1000, with two decimals.
    pub amount: String,
    /// Present on about a third of the orders.
    pub note: Option<String>,
}

impl Table {
    /// Fills a table that has the family `d` with events, and returns them in key order.
    pub fn write_events(&self, users: usize, rows_each: usize) -> Vec<Event> {
        self.write_history(
            "Histories.events",
            users,
            rows_each,
            |[key, user, at, uid, kind, points]| Event {
                key: text(key),
                user: text(user),
                at: parse(at),
                uid: parse(uid),
                kind: text(kind),
                points: parse(points),
            },
        )
    }

    /// Fills a table that has the family `d` with orders, and returns them in key order.
    pub fn write_orders(&self, users: usize, rows_each: usize) -> Vec<Order> {
        self.write_history("Histories.orders", users, rows_each, |values| {
            let [key, user, date, game, status, amount, note] = values.each_ref().map(|v| text(v));
            let note = Some(note).filter(|note| !note.is_empty());
            Order {
                key,
                user,
                date,
                game,
                status,
                amount,
                note,
            }
        })
    }

    fn write_history<T: Ord, const N: usize>(
        &self,
        fixture: &str,
        users: usize,
        rows_each: usize,
        row: impl Fn(&[Vec<u8>; N]) -> T,
    ) -> Vec<T> {
        let replies = self.call(fixture, [users, rows_each].map(|n| n.to_string().into()));
        let mut rows: Vec<_> = replies.as_chunks().0.iter().map(row).collect();
        rows.sort();
        rows
    }
}
