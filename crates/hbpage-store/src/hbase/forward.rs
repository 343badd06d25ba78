//! Reads from old servers, which cannot scan backward or scan several ranges at once.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::{StreamExt, stream};
use hbpage_model::Result;
use hbpage_model::raw::{KeyRange, StoredRow};

use super::HBase;
use super::read::rest_of;
use crate::backend::{Batch, Read, Selection};
use crate::step_back::{Fetch, step_back};

/// The most ranges of one read.
const RANGES_A_READ: usize = 256;

impl HBase {
    /// Reads one range backward. The steps grow while the filter leaves them with too few rows.
    pub(super) async fn step_back_in(
        &self,
        selection: &Selection,
        read: &Read,
        range: &KeyRange,
    ) -> Result<Batch> {
        let short_steps = &selection.notes.short_steps;
        let growth = 4usize.pow(short_steps.load(Relaxed).min(6));
        let step = Read {
            window: range.intersect(&read.window),
            limit: read.limit.saturating_mul(growth),
            ..read.clone()
        };
        let (batch, _) = step_back(self, selection, &step, Fetch::Range).await?;
        if !selection.filter.is_empty() && batch.rows.len() < read.limit && batch.rest.is_some() {
            short_steps.fetch_add(1, Relaxed);
        }
        Ok(Batch {
            rest: rest_of(read, &step.window, batch.rest),
            ..batch
        })
    }

    /// Reads several ranges with one scan each, in parallel, until the read's limits or deadline.
    pub(super) async fn read_apart(
        &self,
        selection: &Selection,
        read: &Read,
        ranges: &[KeyRange],
    ) -> Result<Batch> {
        let share = Read {
            max_bytes: read.max_bytes.div_ceil(read.jobs),
            ..read.clone()
        };
        let nth = |turn: usize| {
            &ranges[if read.reverse {
                ranges.len() - 1 - turn
            } else {
                turn
            }]
        };
        let reads: Vec<_> = (0..ranges.len().min(RANGES_A_READ))
            .map(|turn| self.read_one_of_several(selection, &share, nth(turn)))
            .collect();
        let mut batches = stream::iter(reads).buffered(read.jobs).enumerate();
        let (mut joined, mut bytes) = (Batch::default(), 0);
        while let Some((turn, batch)) = batches.next().await {
            let batch = batch?;
            bytes += batch.rows.iter().map(StoredRow::size).sum::<usize>();
            joined.rows.extend(batch.rows);
            joined.rest = batch.rest;
            let is_unfinished =
                (joined.rest.as_ref()).is_some_and(|rest| !rest.intersect(nth(turn)).is_empty());
            let is_full = joined.rows.len() >= read.limit || bytes >= read.max_bytes;
            if is_unfinished || is_full || read.is_late() {
                break;
            }
        }
        Ok(joined)
    }

    async fn read_one_of_several(
        &self,
        selection: &Selection,
        read: &Read,
        range: &KeyRange,
    ) -> Result<Batch> {
        let ranges = std::slice::from_ref(range);
        if !read.reverse {
            return Ok(self.read_ranges(selection, read, ranges).await?.0);
        }
        // Most ranges of a list hold few rows or none, and one forward scan reads them whole.
        let whole = Read {
            reverse: false,
            window: range.intersect(&read.window),
            ..read.clone()
        };
        let (mut batch, _) = self.read_ranges(selection, &whole, ranges).await?;
        if batch.rest.is_some() {
            return self.step_back_in(selection, read, range).await;
        }
        batch.rows.reverse();
        Ok(Batch {
            rest: rest_of(read, &whole.window, None),
            ..batch
        })
    }
}
