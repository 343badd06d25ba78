//! Pages and streams in an order other than the table's own.
//!
//! A row's position is its sort values followed by its key, so gaps and cursors work as they do in
//! key order. One sweep feeds every position past the cursor to a sorter. For a page the sweep
//! fetches only the sort's columns, and the page's rows are fetched by key afterward.

pub(crate) mod abridged;
mod groups;
mod page;
mod sorter;
mod steer;
mod stream;
mod threshold;

use std::io;
use std::sync::Arc;

use crate::scan::{Gap, Merge, Pace, Position, Run, Source, Span, Wanted, partial_results};
use futures_util::TryStreamExt;
use hbpage_model::plan::{Lane, Sort};
use hbpage_model::raw::{Projection, StoredRow};
use hbpage_model::{Error, ErrorKind, Result};
use threshold::Threshold;

pub use groups::{Group, grouped};
pub(crate) use page::walk;
pub use sorter::{Record, Sorted, Sorter};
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
struct SortJob {
    sort: Sort,
    from: Gap,
    reverse: bool,
    /// How many of the first rows past `from` are wanted.
    keep: u64,
    projection: Projection,
    write_payload: fn(&StoredRow, &mut Vec<u8>),
}

/// The wanted ones among some of the query's rows.
struct Sifted {
    sorter: Sorter,
    /// How many rows were looked at, wanted or not.
    rows: u64,
    /// The most memory that the sorter has held.
    most_bytes: usize,
}

impl SortJob {
    /// Also gives `note` each row that lies past `from`, with the key of its position.
    fn sift<'l>(
        &self,
        source: &Source,
        rows: impl Iterator<Item = (&'l Lane, StoredRow)>,
        mut note: impl FnMut(&[u8], &StoredRow),
    ) -> Sifted {
        let mut sorter = Sorter::new(self.reverse, self.keep, MEMORY_BYTES);
        let (mut count, mut buffer) = (0, Vec::new());
        for (lane, row) in rows {
            count += 1;
            let position = position(source, &self.sort, lane, &row, &mut buffer);
            if position.is_ahead_of(&self.from, self.reverse) {
                note(position.key, &row);
                sorter.push(position, |out| (self.write_payload)(&row, out));
            }
        }
        Sifted {
            sorter,
            rows: count,
            most_bytes: 0,
        }
    }

    /// Reads all of `source`. Returns the wanted rows in order, and the number of all its rows. That
    /// number is unknown if the threshold had the store hold some back.
    async fn run(
        self,
        source: &Arc<Source>,
        threshold: Option<Threshold<'_>>,
    ) -> Result<(Sorted, Option<u64>)> {
        let mut all = self.sift(source, std::iter::empty(), |_, _| {});
        let (mut unread, mut narrower) = (Some(Gap::Start), None);
        if let Some(mut threshold) = threshold {
            // Its sample is read in key order, so that the narrower query can go on from there.
            let lanes = &source.plan.lanes;
            let pace =
                Pace::long(false, source.jobs, lanes.len()).fetching(self.projection.clone());
            let mut merge = Merge::new(source, &Span::ALL, pace);
            merge.refill(u64::MAX).await?;
            loop {
                let rows = std::iter::from_fn(|| merge.pop()).map(|it| (&lanes[it.lane], it.row));
                let sifted = self.sift(source, rows, |at, row| {
                    threshold.note(&source.plan, at, row)
                });
                (all, unread) = (all.and(sifted, source).await?, merge.frontier().cloned());
                if unread.is_none() {
                    break;
                } else if source.is_late() {
                    return Err(out_of_budget());
                } else if threshold.is_known() {
                    narrower = threshold.narrow(source)?;
                    break;
                }
                (source.in_time(merge.refill(u64::MAX)).await?).ok_or_else(out_of_budget)?;
            }
        }
        if let Some(gap) = unread {
            let wanted = Wanted::Cells(self.projection.clone());
            let sift = move |source: &Source, lane: &Lane, run: Run| {
                Ok(self.sift(
                    source,
                    run.rows.into_iter().map(|row| (lane, row)),
                    |_, _| {},
                ))
            };
            let mut parts = partial_results(narrower.as_ref().unwrap_or(source), gap, wanted, sift);
            while let Some(sifted) = parts.try_next().await? {
                all = all.and(sifted.ok_or_else(out_of_budget)?, source).await?;
            }
        }
        let Sifted { sorter, rows, .. } = all;
        let sorted = match sorter.is_small() {
            true => sorter.finish().map_err(disk_error)?,
            false => on_disk(move || sorter.finish()).await?,
        };
        Ok((sorted, narrower.is_none().then_some(rows)))
    }
}

impl Sifted {
    async fn and(mut self, more: Self, source: &Source) -> Result<Self> {
        self.sorter.absorb(&more.sorter);
        self.rows += more.rows;
        let growth = self.sorter.bytes().saturating_sub(self.most_bytes);
        source.progress.keep(growth);
        self.most_bytes += growth;
        match self.sorter.is_full() {
            true => on_disk(move || self.sorter.spill().map(|()| self)).await,
            false => Ok(self),
        }
    }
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
