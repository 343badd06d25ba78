//! Turns stored bookmarks into the total and the ranks of one query's rows.

use std::collections::HashMap;
use std::ops::Range;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_model::Result;
use hbpage_model::raw::{KeyRange, RangeSet};

use crate::index::format::{self, BLOCK, State, Stretch, damaged, ranges_of};
use crate::index::table::{IndexTable, stretches};

/// Past either of these, the bookmarks save too little to be worth using.
const MAX_LEAVES: usize = 64;
const MAX_LIVE_ROWS: u64 = 50_000;
const CONCURRENT_COUNTS: usize = 8;

/// Which stretches' stored counts hold for a query.
pub(super) struct Trust<'a> {
    /// The query's part of the order.
    pub wanted: &'a RangeSet,
    /// Where rows have changed since the counts were stored.
    pub changed: &'a RangeSet,
    /// Whether every row of a stretch that lies within `wanted` is one of the query's.
    pub is_uniform: &'a (dyn Fn(&Stretch) -> bool + Sync),
    /// Whether none of a stretch's rows is.
    pub is_foreign: &'a (dyn Fn(&Stretch) -> bool + Sync),
}

/// The whole order, in parts.
pub(super) struct Ranking {
    table: IndexTable,
    id: Vec<u8>,
    parts: Vec<Part>,
    /// Rows that the counts lack (1) or should not include (-1), by their place.
    corrections: Vec<(Vec<u8>, i64)>,
}

struct Part {
    range: KeyRange,
    rows: u64,
    /// False while `rows` is only the stored count.
    is_counted: bool,
    /// The block that divides it further, or empty.
    leaf: Vec<u8>,
}

impl Trust<'_> {
    fn parts(&self, stretches: Vec<Stretch>, end: Option<Vec<u8>>) -> Vec<Part> {
        let ranges = ranges_of(&stretches, end);
        let part = |(range, mut stretch): (KeyRange, Stretch)| {
            let is_unchanged = self.changed.overlapping(&range).is_empty();
            let is_outside = self.wanted.overlapping(&range).is_empty()
                || is_unchanged && (self.is_foreign)(&stretch);
            if is_outside {
                stretch = Stretch::default();
            }
            let is_whole =
                stretch.rows == 0 || self.wanted.covers(&range) && (self.is_uniform)(&stretch);
            Part {
                is_counted: is_outside || is_unchanged && is_whole,
                rows: stretch.rows,
                leaf: stretch.leaf,
                range,
            }
        };
        ranges.into_iter().zip(stretches).map(part).collect()
    }
}

impl Ranking {
    /// Reads the leaves that have stretches to count live. `None` if there are too many.
    pub async fn read(
        table: &IndexTable,
        state: &State,
        root: Vec<Stretch>,
        trust: Trust<'_>,
    ) -> Result<Option<Self>> {
        let coarse = trust.parts(root, None);
        let open = coarse.iter().filter(|part| !part.is_counted);
        let open: Vec<_> = open.map(|part| &part.leaf).collect();
        if open.len() > MAX_LEAVES {
            return Ok(None);
        }
        let leaves = table.get(&format::prefix(BLOCK, state.id()), open).await?;
        let (leaves, mut parts) = (HashMap::<_, _>::from_iter(leaves), Vec::new());
        for part in coarse {
            if part.is_counted {
                parts.push(part);
            } else {
                let leaf = leaves.get(&part.leaf).ok_or_else(damaged)?;
                parts.extend(trust.parts(stretches(leaf)?, part.range.end));
            }
        }
        Ok(Some(Self {
            table: table.clone(),
            id: state.id().to_vec(),
            parts,
            corrections: Vec::new(),
        }))
    }

    /// Counts the stretches that are not trusted. `None` if they are too long.
    pub async fn count_live<'a>(
        mut self,
        count: impl Fn(KeyRange) -> BoxFuture<'a, Result<u64>>,
    ) -> Result<Option<Self>> {
        let open: Vec<_> = self
            .parts
            .iter_mut()
            .filter(|part| !part.is_counted)
            .collect();
        if open.iter().map(|part| part.rows).sum::<u64>() > MAX_LIVE_ROWS {
            return Ok(None);
        }
        let counts: Vec<_> = open.iter().map(|part| count(part.range.clone())).collect();
        let counts: Vec<_> = (stream::iter(counts)
            .buffered(CONCURRENT_COUNTS)
            .try_collect())
        .await?;
        for (part, rows) in open.into_iter().zip(counts) {
            (part.rows, part.is_counted) = (rows, true);
        }
        Ok(Some(self))
    }

    pub fn corrected(self, mut corrections: Vec<(Vec<u8>, i64)>) -> Self {
        corrections.sort();
        Self {
            corrections,
            ..self
        }
    }

    fn rows_in(&self, range: &KeyRange, stored: u64) -> u64 {
        let first = (self.corrections).partition_point(|(place, _)| *place < range.start);
        let within = self.corrections[first..].iter();
        let within = within.take_while(|(place, _)| range.ends_after(place));
        stored.saturating_add_signed(within.map(|(_, correction)| correction).sum())
    }

    /// Before [`Self::count_live`], it is an estimate that errs high.
    pub fn total(&self) -> u64 {
        (self
            .parts
            .iter()
            .map(|part| self.rows_in(&part.range, part.rows)))
        .sum()
    }

    /// The stretch of the row that has `rank` rows before it, and the ranks of that stretch's rows.
    /// `None` past the last row.
    pub async fn stretch_of(&self, rank: u64) -> Result<Option<(KeyRange, Range<u64>)>> {
        self.first_stretch(|_, ranks| rank < ranks.end).await
    }

    /// The first stretch whose places and ranks reach far enough.
    pub async fn first_stretch(
        &self,
        reaches: impl Fn(&KeyRange, &Range<u64>) -> bool,
    ) -> Result<Option<(KeyRange, Range<u64>)>> {
        let mut ranks = 0..0;
        let mut is_found = |range: &KeyRange, stored| {
            ranks.end = ranks.start + self.rows_in(range, stored);
            let is_found = reaches(range, &ranks);
            ranks.start = if is_found { ranks.start } else { ranks.end };
            is_found
        };
        let Some(part) = self
            .parts
            .iter()
            .find(|part| is_found(&part.range, part.rows))
        else {
            return Ok(None);
        };
        if part.leaf.is_empty() {
            return Ok(Some((part.range.clone(), ranks)));
        }
        let leaf = self.table.block(&self.id, &part.leaf).await?;
        let mut stretches = ranges_of(&leaf, part.range.end.clone())
            .into_iter()
            .zip(leaf);
        let found = stretches.find(|(range, stretch)| is_found(range, stretch.rows));
        Ok(Some((found.ok_or_else(damaged)?.0, ranks)))
    }
}
