//! Hands every matching row of a query to one function, as fast as the store can send them.
//!
//! Order plays no part in a count, a sum or a search for the greatest, so lanes and regions are
//! read side by side, and forward.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_model::Result;
use hbpage_model::plan::Lane;
use hbpage_model::raw::{KeyRange, Projection, StoredRow};

use super::gap::Span;
use super::merge::Merge;
use super::source::Source;
use super::sweep::{Pace, Run, Sweep};

/// What a fold must see of the rows.
#[derive(Clone)]
pub(crate) enum Wanted {
    /// Only how many there are, so the store may pass some without sending them.
    Number,
    Cells(Projection),
}

/// Gives `each` the rows in runs, each row once. A run is ascending; runs come in any order.
/// False if the budget ran out first.
pub(crate) async fn fold(
    source: &Arc<Source>,
    wanted: Wanted,
    each: impl FnMut(&Lane, Run) -> Result<()> + Send,
) -> Result<bool> {
    let each = Mutex::new(each);
    let hand_over = |lane: usize, run: Option<Run>| {
        let mut each = each.lock().unwrap_or_else(PoisonError::into_inner);
        run.map_or(Ok(()), |run| each(&source.plan.lanes[lane], run))
    };
    let pace = |sweeps: usize| {
        let pace = Pace::long(false, source.jobs, sweeps);
        match &wanted {
            Wanted::Number => pace.keys().skipping(),
            Wanted::Cells(projection) => pace.fetching(projection.clone()),
        }
    };

    // Most histories end within a first read, which spares looking up the table's regions.
    let lanes = &source.plan.lanes;
    let first_read = async |lane: usize| -> Result<Vec<(usize, KeyRange)>> {
        let Some(window) = Span::ALL.window(&lanes[lane]) else {
            return Ok(Vec::new());
        };
        let mut sweep = Sweep::new(source, lane, window, pace(lanes.len()));
        hand_over(lane, sweep.next(u64::MAX).await?)?;
        let rest = sweep.frontier().map(|gap| Span::ahead_of(gap, false));
        let Some(rest) = rest.and_then(|rest| rest.window(&lanes[lane])) else {
            return Ok(Vec::new());
        };
        let windows = source.divide(lane, &rest).await?.into_iter();
        Ok(windows.map(|window| (lane, window)).collect())
    };
    let first_reads = stream::iter(0..lanes.len()).map(first_read);
    let windows: Vec<_> = (first_reads.buffer_unordered(source.jobs).try_concat()).await?;

    let sweeps = windows.len().min(source.jobs);
    let read_whole = async |lane: usize, window: KeyRange| -> Result<bool> {
        let mut sweep = Sweep::new(source, lane, window, pace(sweeps));
        while !sweep.is_over() {
            if source.is_late() {
                return Ok(false);
            }
            match source.in_time(sweep.next(u64::MAX)).await? {
                Some(run) => hand_over(lane, run)?,
                None => return Ok(false),
            }
        }
        Ok(true)
    };
    let reads = stream::iter(windows).map(|(lane, window)| read_whole(lane, window));
    let ended: Vec<_> = reads.buffer_unordered(source.jobs).try_collect().await?;
    Ok(ended.into_iter().all(|has_ended| has_ended))
}

/// Gives `each` the rows in the table's own order. False if the budget ran out first.
pub(crate) async fn fold_in_order(
    source: &Arc<Source>,
    projection: Projection,
    mut each: impl FnMut(&Lane, StoredRow) -> Result<()> + Send,
) -> Result<bool> {
    let lanes = &source.plan.lanes;
    let pace = Pace::long(false, source.jobs, lanes.len()).fetching(projection);
    let mut merge = Merge::new(source, &Span::ALL, pace);
    merge.refill(u64::MAX).await?;
    loop {
        while let Some(entry) = merge.pop() {
            each(&lanes[entry.lane], entry.row)?;
        }
        if merge.frontier().is_none() {
            return Ok(true);
        }
        if source.is_late() || source.in_time(merge.refill(u64::MAX)).await?.is_none() {
            return Ok(false);
        }
    }
}
