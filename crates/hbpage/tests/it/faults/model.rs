//! What the tables must hold, and what a query must give.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use hbpage::{Layout, Query};
use hbpage_testbed::Cell;

pub const FAMILIES: [&str; 2] = ["d", "e"];
pub const HEADER: &str = "user,seq,kind,note";
const SEQUENCE: u32 = 3_000;
const BUCKETS: u32 = 4;

#[derive(Clone, Copy)]
pub enum Shape {
    Plain,
    Salted,
}

impl Shape {
    pub fn layout(self, table: &str) -> Layout {
        let (prefix, salt) = match self {
            Self::Plain => ("", String::new()),
            Self::Salted => (
                "{salt}",
                format!("salt = {{ hash = 'java-bytes', buckets = {BUCKETS}, width = 1 }}"),
            ),
        };
        let text = format!(
            "table = '{table}'
             key = '{prefix}{{user}}|{{seq}}'
             [fields]
             {salt}
             user = {{ type = 'text' }}
             seq = {{ type = 'int', width = 4 }}
             kind = {{ type = 'text', column = 'd:kind' }}
             note = {{ type = 'text', column = 'e:note' }}"
        );
        Layout::parse(&text).unwrap()
    }

    /// A key in the middle of some user's history.
    pub fn random_key(self, rng: &mut Rng) -> String {
        let key = key(
            &user_name(rng.usize(..super::USERS_A_TABLE)),
            rng.u32(..SEQUENCE),
        );
        match self {
            Self::Plain => key,
            Self::Salted => format!("{}{key}", rng.u32(..BUCKETS)),
        }
    }
}

fn user_name(number: usize) -> String {
    format!("u{number}")
}

fn key(user: &str, seq: u32) -> String {
    format!("{user}|{seq:04}")
}

#[derive(Clone)]
pub struct Record {
    kind: char,
    /// Empty for null.
    note: String,
}

pub type Records = BTreeMap<u32, Record>;

/// The rows of one user, which nobody else writes.
pub struct History {
    user: String,
    pub records: Records,
}

impl History {
    pub fn new(number: usize) -> Self {
        Self {
            user: user_name(number),
            records: Records::new(),
        }
    }

    /// New rows and overwrites, all over the history. A fresh note on each shows a lost overwrite.
    pub fn random_records(rng: &mut Rng) -> Records {
        let count = rng.usize(1..400);
        let record = |_| {
            let note = if rng.u8(..5) == 0 {
                String::new()
            } else {
                format!("n{}", rng.u64(..))
            };
            (
                rng.u32(..SEQUENCE),
                Record {
                    kind: rng.char('a'..='c'),
                    note,
                },
            )
        };
        (0..count).map(record).collect()
    }

    /// A record as a line of CSV.
    pub fn line(&self, (seq, Record { kind, note }): (&u32, &Record)) -> String {
        format!("{},{seq},{kind},{note}", self.user)
    }

    /// A query and its answer. There are few enough queries that page maps get used again.
    pub fn random_query(&self, rng: &mut Rng) -> (Query, Vec<String>) {
        type Test = fn(u32, &Record) -> bool;
        let conditions: [(&str, Test); 5] = [
            ("seq >= 0", |_, _| true),
            ("seq between 700 and 2100", |seq, _| {
                (700..=2100).contains(&seq)
            }),
            ("kind = a", |_, record| record.kind == 'a'),
            ("kind != b and note is null", |_, record| {
                record.kind != 'b' && record.note.is_empty()
            }),
            ("note matches '[0-4]$'", |_, record| {
                record.note.ends_with(['0', '1', '2', '3', '4'])
            }),
        ];
        let (condition, test) = conditions[rng.usize(..conditions.len())];
        let reverse = rng.bool();
        let matching = self
            .records
            .iter()
            .filter(|(seq, record)| test(**seq, record));
        let mut lines: Vec<_> = matching.map(|record| self.line(record)).collect();
        if reverse {
            lines.reverse();
        }
        (
            Query::new()
                .eq("user", &self.user)
                .filter(condition)
                .reverse(reverse),
            lines,
        )
    }
}

/// Holds the cells that Apache's client read against every write that was acknowledged.
pub fn assert_stored<'a>(
    shape: Shape,
    histories: impl Iterator<Item = &'a History>,
    cells: Vec<Cell>,
) {
    let mut expected = BTreeSet::new();
    for history in histories {
        for (seq, Record { kind, note }) in &history.records {
            let key = key(&history.user, *seq);
            expected.insert(format!("{key} d:kind {kind}"));
            expected.extend((!note.is_empty()).then(|| format!("{key} e:note {note}")));
        }
    }
    let salt = usize::from(matches!(shape, Shape::Salted));
    let spell = |cell: &Cell| {
        String::from_utf8([&cell.row[salt..], &cell.column, &cell.value].join(&b' ')).unwrap()
    };
    let stored: BTreeSet<_> = cells.iter().map(spell).collect();
    let lost: Vec<_> = expected.difference(&stored).take(10).collect();
    assert!(lost.is_empty(), "acknowledged but not stored: {lost:?}");
    assert_eq!(
        cells.len(),
        expected.len(),
        "cells are stored that were deleted or never written"
    );
}
