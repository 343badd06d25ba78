//! Rows from many places of a table, found without reading what lies between them.

use std::collections::VecDeque;

use futures_util::future::try_join_all;
use hbpage_model::Result;
use hbpage_model::raw::{KeyRange, Projection, StoredRow};
use hbpage_store::backend::{Batch, Read};

use super::source::{Source, uncached};

const RUN_ROWS: usize = 8;
/// A sample with so many rows for each region has some of all.
pub const SAMPLED_A_REGION: usize = 2 * RUN_ROWS;
const MAX_RUN_BYTES: usize = 256 << 10;
const MAX_BYTES: usize = 64 << 20;

/// Reads a run from each end of every region, then halves what is left, again and again.
pub async fn sample(
    source: &Source,
    wanted: usize,
    projection: &Projection,
) -> Result<Vec<StoredRow>> {
    let regions = source.divide(0, &KeyRange::all()).await?;
    let step = regions.len().div_ceil((wanted / SAMPLED_A_REGION).max(1));
    let mut windows: VecDeque<_> = regions.into_iter().step_by(step).collect();
    let (mut rows, mut reads) = (Vec::<StoredRow>::new(), 0);
    while rows.len() < wanted
        && reads < wanted
        && !windows.is_empty()
        && rows.iter().map(StoredRow::size).sum::<usize>() < MAX_BYTES
    {
        let round: Vec<_> = windows.drain(..windows.len().min(source.jobs)).collect();
        reads += round.len();
        for (ends, halves) in try_join_all(
            round
                .into_iter()
                .map(|window| read_ends(source, window, projection)),
        )
        .await?
        {
            rows.extend(ends);
            windows.extend(halves);
        }
    }
    rows.sort_by(|a, b| a.key().cmp(b.key()));
    Ok(rows)
}

/// The rows at both ends of `window`, and the two halves of what lies between them.
async fn read_ends(
    source: &Source,
    window: KeyRange,
    projection: &Projection,
) -> Result<(Vec<StoredRow>, Vec<KeyRange>)> {
    let run = async |window, reverse| -> Result<Batch> {
        let read = Read {
            reverse,
            projection: projection.clone(),
            limit: RUN_ROWS,
            max_bytes: MAX_RUN_BYTES,
            ..uncached(window)
        };
        Ok(source.fetch(0, read).await?.batch)
    };
    let Batch { mut rows, rest, .. } = run(window, false).await?;
    let Some(rest) = rest else {
        return Ok((rows, Vec::new()));
    };
    let last = run(rest, true).await?;
    rows.extend(last.rows);
    Ok((rows, last.rest.map(halves).unwrap_or_default()))
}

fn halves(range: KeyRange) -> Vec<KeyRange> {
    let end = range.end.as_deref().unwrap_or(&[0xFF]);
    let shared = range
        .start
        .iter()
        .zip(end)
        .take_while(|(a, b)| a == b)
        .count();
    let (low, high) = (
        range.start.get(shared).copied().unwrap_or(0),
        end.get(shared).copied().unwrap_or(0),
    );
    let middle = [
        &range.start[..shared],
        &[low + high.saturating_sub(low).div_ceil(2)],
    ]
    .concat();
    let halves = [
        range.intersect(&KeyRange::below(middle.clone())),
        range.intersect(&KeyRange::new(middle, None)),
    ];
    halves.into_iter().filter(|half| !half.is_empty()).collect()
}
