//! Walks the old rows and the new side by side, and pairs them by their stored keys.

use std::cmp::Ordering;
use std::sync::Arc;

use futures_util::future::try_join;
use hbpage_engine::StoredTable;
use hbpage_engine::scan::{Rows, Source};
use hbpage_model::plan::Plan;
use hbpage_model::raw::{RangeSet, StoredRow, cell_key};
use hbpage_model::row::Change;
use hbpage_model::{Query, Result};

use super::Counts;
use super::compare::Comparer;

/// A batch of differences ends once it is this large.
const BATCH_BYTES: usize = 1 << 20;

pub(super) struct Pairing {
    old: Side,
    new: Side,
    plan: Plan,
    reverse: bool,
    comparer: Comparer,
    pub counts: Counts,
}

impl Pairing {
    pub async fn open(old: StoredTable, new: StoredTable, query: Query) -> Result<Self> {
        let plan = Plan::new(&new.layout, &query)?;
        let families = new.layout.families();
        let mut same = hbpage_store::unchanged_rows(&*old.backend, &*new.backend, families).await?;
        if plan.cells.is_some() {
            same = same.ranges().iter().map(cell_key::of_rows).collect();
        }
        Ok(Self {
            old: Side::new(&old, &query, &same)?,
            new: Side::new(&new, &query, &same)?,
            reverse: query.reverse,
            comparer: Comparer::new(plan.columns.clone()),
            plan,
            counts: Counts::default(),
        })
    }

    /// The next rows that differ, each marked with its change. `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<StoredRow>>> {
        while !(self.old.is_over && self.new.is_over) {
            try_join(self.old.refill(), self.new.refill()).await?;
            let (mut found, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES
                && let Some(order) = self.order()
            {
                if let Some(row) = self.take(order) {
                    bytes += row.size();
                    found.push(row);
                }
            }
            if !found.is_empty() {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// `Less` if the old side's next row comes first. `None` if a side must be read further.
    #[inline]
    fn order(&self) -> Option<Ordering> {
        match (self.old.next_key(), self.new.next_key()) {
            (Some(old), Some(new)) if old == new => Some(Ordering::Equal),
            (Some(old), Some(new)) if self.reverse => Some(self.place(new).cmp(&self.place(old))),
            (Some(old), Some(new)) => Some(self.place(old).cmp(&self.place(new))),
            (Some(_), None) if self.new.is_over => Some(Ordering::Less),
            (None, Some(_)) if self.old.is_over => Some(Ordering::Greater),
            _ => None,
        }
    }

    /// Rows are ordered by their keys without the bucket, and then by bucket.
    fn place<'k>(&self, key: &'k [u8]) -> Option<(&'k [u8], u16)> {
        let lane = self.plan.lane_of(key)?;
        Some((&key[lane.prefix.len()..], lane.bucket))
    }

    /// Takes the row that comes first off its side, or off both, and marks it if it differs.
    #[inline]
    fn take(&mut self, order: Ordering) -> Option<StoredRow> {
        let (old, new, counts) = (&mut self.old.held, &mut self.new.held, &mut self.counts);
        let (row, change, count) = match order {
            Ordering::Less => (old.next()?, Change::Removed, &mut counts.removed),
            Ordering::Greater => (new.next()?, Change::Added, &mut counts.added),
            Ordering::Equal => {
                let (old, new) = old.next().zip(new.next())?;
                if self.comparer.is_same(&old, &new) {
                    return None;
                }
                (new, Change::Changed, &mut counts.changed)
            }
        };
        *count += 1;
        Some(change.mark(&row))
    }
}

struct Side {
    rows: Rows,
    held: std::vec::IntoIter<StoredRow>,
    /// Set once no row is held and none is left to read.
    is_over: bool,
}

impl Side {
    /// Reads the query's rows, less those whose keys are in `skipped`.
    fn new(table: &StoredTable, query: &Query, skipped: &RangeSet) -> Result<Self> {
        let mut plan = Plan::new(&table.layout, query)?;
        let wanted = skipped.complement();
        plan.lanes.retain_mut(|lane| {
            lane.ranges = Arc::new(lane.ranges.intersect(&wanted));
            !lane.ranges.is_empty()
        });
        let source = Source::new(table.backend.clone(), plan, query)?;
        Ok(Self {
            rows: Rows::new(source, query.reverse, None)?.at_most(query.max_rate),
            held: Default::default(),
            is_over: false,
        })
    }

    #[inline]
    fn next_key(&self) -> Option<&[u8]> {
        self.held.as_slice().first().map(StoredRow::key)
    }

    async fn refill(&mut self) -> Result<()> {
        if self.held.len() == 0 && !self.is_over {
            let rows = self.rows.next_stored().await?;
            self.is_over = rows.is_none();
            self.held = rows.unwrap_or_default().into_iter();
        }
        Ok(())
    }
}
