//! Rows that can change with no write: by a family's TTL, by a cell's own, or in a compaction.
//!
//! Whoever keeps counts or entries first *surveys* the rows, and keeps what that finds. Each finding
//! lies on a clock, and those on one clock fall due in order, so only the first need be looked at.

use bytes::Bytes;
use hbpage_model::Result;
use hbpage_model::raw::KeyRange;

use crate::backend::{Backend, Selection};

/// When the first of some rows may change by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Expiry {
    /// The family by whose TTL they expire, or one of the two clocks that are no family's name.
    pub clock: Bytes,
    /// The timestamp of their oldest cell in that family, or a time in milliseconds.
    pub at: i64,
    /// The row that has that cell. While the cell is there, none as young has expired. So the TTL
    /// itself need not be known, and a user who may only read is not told it.
    pub witness: Vec<u8>,
    /// Row keys, also where cells are rows.
    pub keys: KeyRange,
}

impl Expiry {
    /// The clock of cells with a TTL of their own.
    pub const BY_TIME: &[u8] = b"";
    /// The clock of rows that may change at any moment, as in the next compaction.
    pub const ALWAYS: &[u8] = b"\x01";

    /// Takes in later rows on the same clock.
    pub fn absorb(&mut self, next: Self) {
        if (next.keys.end.as_ref()).is_none_or(|end| !self.keys.ends_after(end)) {
            self.keys.end = next.keys.end;
        }
        if next.at < self.at {
            (self.at, self.witness) = (next.at, next.witness);
        }
    }
}

/// What a survey found from a window's start up to `rest`.
#[derive(Debug, Default)]
pub struct Surveyed {
    /// How many rows it passed.
    pub rows: usize,
    pub expiries: Vec<Expiry>,
    pub rest: Option<KeyRange>,
}

/// The expiries on one clock that may have fallen due, and whether those are all or only the first
/// `most` or so. `earliest` gives the first so many, in order of `at`.
pub async fn due<F: Future<Output = Result<Vec<Expiry>>>>(
    backend: &dyn Backend,
    selection: &Selection,
    most: usize,
    earliest: impl Fn(usize) -> F,
) -> Result<(Vec<Expiry>, bool)> {
    let log = backend.change_log();
    // Those before `low` are taken as due, and the one at `high` is known not to be.
    let (mut low, mut asked) = (0, 1);
    let (mut found, mut high) = loop {
        let found = earliest(asked).await?;
        match found.last() {
            Some(last) if !log.is_due(selection, last).await? => {
                let high = found.len() - 1;
                break (found, high);
            }
            _ if found.len() < asked => return Ok((found, true)),
            _ if asked >= most => return Ok((found, false)),
            _ => (low, asked) = (asked, (4 * asked).min(most)),
        }
    };
    while low < high {
        let middle = low.midpoint(high);
        match log.is_due(selection, &found[middle]).await? {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    let alive = found[high].at;
    found.retain(|expiry| expiry.at < alive);
    Ok((found, true))
}
