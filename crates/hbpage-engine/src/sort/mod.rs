//! Pages and streams in an order other than the table's own.
//!
//! A row's position is its sort values followed by its key, so gaps and cursors work as they do in
//! key order. One sweep feeds every position past the cursor to a sorter. For a page the sweep
//! fetches only the sort's columns, and the page's rows are fetched by key afterward.

pub(crate) mod abridged;
mod page;
mod sorter;
mod steer;
mod stream;
mod threshold;

use std::io;
use std::sync::Arc;

use crate::scan::{Gap, Merge, Pace, Position, Source, Span};
use hbpage_model::plan::{Lane, Sort};
use hbpage_model::raw::{Projection, StoredRow};
use hbpage_model::{Error, ErrorKind, Result};
use sorter::{Sorted, Sorter};
use threshold::Threshold;

pub(crate) use page::walk;
pub(crate) use stream::batches;

/// What a sort holds in memory before it goes on in a temporary file.
const MEMORY_BYTES: usize = 48 << 20;

/// Puts the position of `row` into `buffer`.
#[inline]
pub(crate) fn position<'b>(
    source: &Source,
    sort: &Sort,
    lane: &Lane,
    row: &StoredRow,
    buffer: &'b mut Vec<u8>,
) -> Position<'b> {
    buffer.clear();
    sort.write_values(row, &source.plan.layout, buffer);
    buffer.extend_from_slice(&row.key()[lane.prefix.len()..]);
    Position {
        key: buffer,
        bucket: lane.bucket,
    }
}

/// Which rows a sweep sorts, and what it keeps of them.
struct SortJob<'a> {
    sort: &'a Sort,
    from: &'a Gap,
    reverse: bool,
    /// How many of the first rows past `from` are wanted.
    keep: u64,
    projection: Projection,
    write_payload: fn(&StoredRow, &mut Vec<u8>),
    threshold: Option<Threshold<'a>>,
}

/// Reads all of `source`. Gives the wanted rows in order and, unless a threshold held some back, how
/// many rows it has on either side of `from`.
async fn sweep(source: &Arc<Source>, request: SortJob<'_>) -> Result<(Sorted, Option<u64>)> {
    let SortJob { from, reverse, .. } = request;
    let (mut source, mut threshold) = (source.clone(), request.threshold);
    let pace = Pace::long(false, source.jobs, source.plan.lanes.len()).fetching(request.projection);
    let mut merge = Merge::new(&source, &Span::ALL, pace.clone());
    let mut sorter = Sorter::new(reverse, request.keep, MEMORY_BYTES);
    let (mut rows, mut buffer, mut has_read) = (Some(0), Vec::new(), false);
    let mut most_bytes = 0;
    while let Some(frontier) = merge.frontier().cloned() {
        if let Some(known) = threshold.take_if(|threshold| threshold.is_known())
            && let Some(narrower) = known.narrow(&source)?
        {
            (source, rows) = (narrower, None);
            merge = Merge::new(&source, &Span::ahead_of(frontier, false), pace.clone());
            continue;
        }
        if !std::mem::replace(&mut has_read, true) {
            merge.refill(u64::MAX).await?;
        } else if source.is_late() || source.in_time(merge.refill(u64::MAX)).await?.is_none() {
            return Err(out_of_budget());
        }
        while let Some(entry) = merge.pop() {
            rows = rows.map(|rows| rows + 1);
            let lane = &source.plan.lanes[entry.lane];
            let position = position(&source, request.sort, lane, &entry.row, &mut buffer);
            if position.is_ahead_of(from, reverse) {
                if let Some(threshold) = &mut threshold {
                    threshold.note(&source.plan, position.key, &entry.row);
                }
                sorter.push(position, |out| (request.write_payload)(&entry.row, out));
            }
        }
        source
            .progress
            .keep(sorter.bytes().saturating_sub(most_bytes));
        most_bytes = most_bytes.max(sorter.bytes());
        if sorter.is_full() {
            sorter = on_disk(move || sorter.spill().map(|()| sorter)).await?;
        }
    }
    let sorted = match sorter.is_small() {
        true => sorter.finish().map_err(disk_error)?,
        false => on_disk(move || sorter.finish()).await?,
    };
    Ok((sorted, rows))
}

/// Runs work that may block on the temporary file, or sort for long.
async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(disk_error)
}

fn disk_error(cause: io::Error) -> Error {
    let directory = std::env::temp_dir();
    Error::io(format_args!("sort on disk in {}", directory.display()), cause).followed_by(
        "Free some space there, set TMPDIR to another directory, or narrow the query. The sort has left no file behind.",
    )
}

fn out_of_budget() -> Error {
    Error::new(
        ErrorKind::Budget,
        "the budget ran out before the sort had seen every matching row: raise the budget, narrow the query, or leave the sort out",
    )
}
