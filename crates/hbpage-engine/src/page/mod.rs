//! Pages and counts: what is asked, what is answered, and the cursors between pages.

pub(crate) mod cursor;
mod pager;
pub(crate) mod walk;

use std::str::FromStr;

use hbpage_model::row::write_json;
use hbpage_model::{Error, Result, Row, Stats};
use md5::{Digest, Md5};
use serde::Serialize;

pub use pager::Pager;

/// Which page is wanted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum At {
    /// The first rows.
    #[default]
    First,
    /// Where the `next` or `prev` of an earlier page of the same query leads.
    Cursor(String),
    /// A page by its number, from 1.
    Number(u64),
    /// The page with the highest number, which may be short. It costs a count.
    Last,
    /// The rows after this many.
    Offset(u64),
    /// The final rows: a full page if there are enough. It needs no count.
    Tail,
}

impl At {
    /// Reads a page's number, or `last`.
    pub fn page(text: &str) -> Result<Self> {
        match text.trim().parse() {
            Ok(number) if number > 0 => Ok(Self::Number(number)),
            _ if text.trim().eq_ignore_ascii_case("last") => Ok(Self::Last),
            _ => Err(Error::request(format!(
                "`{text}` is not a page: give a number from 1, or `last`"
            ))),
        }
    }
}

/// Reads `first`, `tail`, or what [`At::page`] reads.
impl FromStr for At {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "first" => Ok(Self::First),
            "tail" => Ok(Self::Tail),
            _ => Self::page(text),
        }
    }
}

/// Which page is wanted, of what size, and whether with a total.
#[derive(Clone, Debug)]
#[must_use]
pub struct PageRequest {
    at: At,
    size: usize,
    total: bool,
}

impl PageRequest {
    /// The rows on a page, unless [`size`](Self::size) says otherwise.
    pub const DEFAULT_SIZE: usize = 20;
    /// The most rows that a page can hold.
    pub const MAX_SIZE: usize = 10_000;

    /// 20 rows, and no total.
    pub fn new(at: At) -> Self {
        Self {
            at,
            size: Self::DEFAULT_SIZE,
            total: false,
        }
    }

    /// From 1 to 10,000 rows.
    pub fn size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    /// Whether to count all the matching rows too.
    pub fn total(self, total: bool) -> Self {
        Self { total, ..self }
    }
}

impl From<At> for PageRequest {
    fn from(at: At) -> Self {
        Self::new(at)
    }
}

/// Some rows in the query's order, and the ways on from them.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Page {
    /// As many as were asked for, unless the rows or the budget ran out.
    pub rows: Vec<Row>,
    /// Leads to the rows after these. `None` at the end.
    pub next: Option<String>,
    /// Leads to the rows before these. `None` at the start.
    pub prev: Option<String>,
    /// How many rows come before these, unless the page was reached by cursor or as the tail.
    pub offset: Option<u64>,
    /// Whether the budget cut the page short. Its cursor goes on from where the reading stopped.
    pub partial: bool,
    /// Whether rows were left out that may be another id's. See [`Query::all_keys`](hbpage_model::Query::all_keys).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// When the oldest part of the page map or index was counted, if one was used.
    pub as_of: Option<jiff::Timestamp>,
    /// When the index was last synced, if `max_lag` spared asking what has changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synced: Option<jiff::Timestamp>,
    /// Present if it was asked for.
    pub total: Option<Total>,
    /// What the page cost.
    pub stats: Stats,
}

impl Page {
    /// The JSON that serializing the page gives, several times as fast.
    pub fn to_json(&self) -> Vec<u8> {
        let stored: usize = self.rows.iter().map(|row| row.stored().size()).sum();
        let mut out = Vec::with_capacity(stored / 2 + 512);
        out.extend_from_slice(br#"{"rows":["#);
        for (index, row) in self.rows.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            row.write_json(&mut out);
        }
        out.push(b']');
        member("next", &self.next, &mut out);
        member("prev", &self.prev, &mut out);
        member("offset", &self.offset, &mut out);
        member("partial", &self.partial, &mut out);
        if self.withheld {
            member("withheld", &true, &mut out);
        }
        member("as_of", &self.as_of, &mut out);
        if self.synced.is_some() {
            member("synced", &self.synced, &mut out);
        }
        member("total", &self.total, &mut out);
        member("stats", &self.stats, &mut out);
        out.push(b'}');
        out
    }
}

fn member(name: &str, value: &impl Serialize, out: &mut Vec<u8>) {
    out.push(b',');
    write_json(name, out);
    out.push(b':');
    write_json(value, out);
}

/// How many rows and pages a query has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Total {
    /// All the matching rows.
    pub rows: u64,
    /// How many pages of the size asked for they fill.
    pub pages: u64,
    /// False if the budget ran out, which makes both numbers lower bounds.
    pub exact: bool,
}

/// How many rows a query has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Count {
    /// All the matching rows.
    pub rows: u64,
    /// False if the budget ran out, which makes `rows` a lower bound.
    pub exact: bool,
    /// Whether rows were left out that may be another id's. See [`Query::all_keys`](hbpage_model::Query::all_keys).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// When the oldest part of the page map or index was counted, if one was used.
    pub as_of: Option<jiff::Timestamp>,
    /// When the index was last synced, if `max_lag` spared asking what has changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synced: Option<jiff::Timestamp>,
    /// Two counts of one query by one store have the same version only if no cell of its rows has
    /// changed between them. It is `None` unless a page map of the store's own proves that, which
    /// takes [`Query::max_age`](hbpage_model::Query::max_age).
    #[serde(skip)]
    pub version: Option<u64>,
    /// What the count cost.
    pub stats: Stats,
}

/// Identifies a list of texts. Cursors and page maps depend on it, so it must never change.
pub(crate) fn digest(parts: &[&str]) -> [u8; 16] {
    let digest = parts.iter().fold(Md5::new(), |digest, part| {
        digest
            .chain_update((part.len() as u64).to_be_bytes())
            .chain_update(part)
    });
    digest.finalize().into()
}
