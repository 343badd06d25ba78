//! One page of a sorted query.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use hbpage_model::plan::Sort;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Query, Result};

use super::sorter::{Record, Sorted};
use super::threshold::Threshold;
use super::{SortJob, disk_error, on_disk, position, steer};
use crate::page::walk::{Walk, Walked};
use crate::scan::{Gap, Position, Source};

/// Deeper pages are not worth a guess, which holds all the rows before them.
const MAX_STEERED_ROWS: u64 = 20_000;
/// A page whose rows keep changing between the sweep and their fetch is given short in the end.
const ATTEMPTS: usize = 3;

/// The rows of `walk`, and how many rows the query has if all of them were read. A caller that
/// `wants_total` would count them otherwise, so reading all costs it less.
pub(crate) async fn walk(
    source: &Arc<Source>,
    query: &Query,
    sort: &Sort,
    walk: &Walk,
    wants_total: bool,
) -> Result<(Walked, Option<u64>)> {
    let mut attempts = 1;
    loop {
        let (mut found, total) = find(source, query, sort, walk, wants_total).await?;
        let is_last = found.positions.len() as u64 <= walk.size;
        found.positions.truncate(walk.size as usize);
        let rows = fetch(source, sort, &found.positions).await?;
        if rows.len() == found.positions.len() || attempts == ATTEMPTS {
            let last = found.positions.last().filter(|_| !is_last);
            let walked = Walked {
                rows,
                began: found.began,
                first: (found.positions.first()).map(|first| first.borrow().past(!walk.reverse)),
                onward: last.map(|last| last.borrow().past(walk.reverse)),
                partial: false,
            };
            return Ok((walked, total));
        }
        attempts += 1;
    }
}

struct OwnedPosition(Vec<u8>, u16);

impl OwnedPosition {
    fn of(record: Record<'_>) -> Self {
        Self(record.position().key.to_vec(), record.position().bucket)
    }

    fn borrow(&self) -> Position<'_> {
        Position {
            key: &self.0,
            bucket: self.1,
        }
    }
}

struct PagePositions {
    /// The gap after the rows that were passed.
    began: Gap,
    /// One more than the page holds, if there is a further page.
    positions: Vec<OwnedPosition>,
}

async fn find(
    source: &Arc<Source>,
    query: &Query,
    sort: &Sort,
    walk: &Walk,
    wants_total: bool,
) -> Result<(PagePositions, Option<u64>)> {
    let keep = walk.passing.saturating_add(walk.size + 1);
    let search = async |source: &Arc<Source>| -> Result<(PagePositions, Option<u64>)> {
        let threshold = Threshold::new(&source.plan, query, sort, (&walk.from, walk.reverse), keep);
        let job = SortJob {
            sort: sort.clone(),
            from: walk.from.clone(),
            reverse: walk.reverse,
            keep,
            projection: source.plan.sorted_by(),
            write_payload: |_, _| {},
        };
        let ((sorted, rows), walk) = (
            job.run(source, threshold.filter(|_| !wants_total)).await?,
            walk.clone(),
        );
        let found = match sorted {
            Sorted::Memory(..) => pick(sorted, walk).map_err(disk_error)?,
            Sorted::File(_) => on_disk(move || pick(sorted, walk)).await?,
        };
        Ok((found, rows))
    };
    if keep <= MAX_STEERED_ROWS
        && let Some((narrowed, reach)) =
            steer::narrowed(source, query, sort, &walk.from, walk.reverse, keep).await?
    {
        // It may hold too few if rows were deleted since the guess.
        let (found, _) = search(&narrowed).await?;
        let is_in_reach = |last: &OwnedPosition| match walk.reverse {
            false => last.0 <= reach,
            true => last.0 >= reach,
        };
        if found
            .positions
            .get(walk.size as usize)
            .is_some_and(is_in_reach)
        {
            return Ok((found, None));
        }
    }
    search(source).await
}

fn pick(mut sorted: Sorted, walk: Walk) -> io::Result<PagePositions> {
    let mut began = walk.from;
    for _ in 0..walk.passing {
        match sorted.next(|record| record.position().past(walk.reverse))? {
            Some(gap) => began = gap,
            None => break,
        }
    }
    let positions = std::iter::from_fn(|| sorted.next(OwnedPosition::of).transpose());
    Ok(PagePositions {
        began,
        positions: positions
            .take(walk.size as usize + 1)
            .collect::<Result<_, _>>()?,
    })
}

/// The rows that still match and still have these positions, in their order.
async fn fetch(
    source: &Arc<Source>,
    sort: &Sort,
    positions: &[OwnedPosition],
) -> Result<Vec<StoredRow>> {
    let lanes = &source.plan.lanes;
    let stored_key = |OwnedPosition(position, bucket): &OwnedPosition| {
        let lane = lanes
            .binary_search_by_key(bucket, |lane| lane.bucket)
            .ok()?;
        Some((
            lane,
            [&lanes[lane].prefix[..], sort.after_values(position)?].concat(),
        ))
    };
    let keys = positions.iter().filter_map(stored_key).collect();
    let (mut rows, mut buffer) = (HashMap::new(), Vec::new());
    for (lane, row) in source.get(keys, &source.plan.shown).await? {
        let Position { key, bucket } = position(source, sort, &lanes[lane], &row, &mut buffer);
        rows.insert((key.to_vec(), bucket), row);
    }
    let take = |OwnedPosition(key, bucket): &OwnedPosition| rows.remove(&(key.clone(), *bucket));
    Ok(positions.iter().filter_map(take).collect())
}
