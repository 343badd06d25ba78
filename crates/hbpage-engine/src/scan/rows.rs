//! All the rows of a query, as a stream.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Error, ErrorKind, Progress, Result, Row};

use super::gap::{Gap, Span};
use super::merge::Merge;
use super::paced::paced;
use super::source::Source;
use super::sweep::Pace;
use crate::page::cursor::{Cursor, Cursors};
use crate::sort;

/// Every row of a query, in order. See `Table::rows`.
///
/// Regions and buckets are read ahead in parallel, in bounded memory. No scanner stays open while
/// the rows wait, so the reader may take as long as it likes. Dropping it cancels the reads.
#[must_use = "streams do nothing unless polled"]
pub struct Rows {
    batches: BoxStream<'static, Result<Vec<StoredRow>>>,
    batch: std::vec::IntoIter<StoredRow>,
    cursor_maker: CursorMaker,
    start: Cursor,
    last: Option<StoredRow>,
}

/// Makes the cursor after any row of a [`Rows`].
#[derive(Clone)]
pub struct CursorMaker {
    source: Arc<Source>,
    cursors: Cursors,
    reverse: bool,
}

impl CursorMaker {
    pub fn after(&self, row: &StoredRow) -> String {
        let (source, reverse) = (&self.source, self.reverse);
        self.at(match (source.plan.lane_of(row.key()), &source.plan.sort) {
            (None, _) => Gap::origin(reverse),
            (Some(lane), None) => Gap::past(lane, row.key(), reverse),
            (Some(lane), Some(by)) => {
                sort::position(source, by, lane, row, &mut Vec::new()).past(reverse)
            }
        })
    }

    fn at(&self, gap: Gap) -> String {
        self.cursors.write(&Cursor::at(gap, false))
    }

    /// The meter of the reads behind the rows.
    pub fn progress(&self) -> &Progress {
        &self.source.progress
    }
}

impl Rows {
    #[doc(hidden)]
    pub fn new(mut source: Source, reverse: bool, cursor: Option<&str>) -> Result<Self> {
        source.deadline = None;
        let cursors = Cursors::new(&source.plan, reverse);
        let start = match cursor.map(|token| cursors.read(token)).transpose()? {
            Some(Cursor {
                to_previous: true, ..
            }) => {
                return Err(Error::new(
                    ErrorKind::Cursor,
                    "the cursor leads to a previous page; a stream goes on from a `next` cursor",
                ));
            }
            cursor => cursor.unwrap_or(Cursor::at(Gap::origin(reverse), false)),
        };
        let source = Arc::new(source);
        let open = |source: Arc<Source>, start: Cursor| async move {
            let start = start.gap(&source).await?;
            Result::<_>::Ok(match source.plan.sort.clone() {
                Some(by) => sort::batches(source, by, start, reverse),
                None => in_key_order(source, start, reverse),
            })
        };
        let batches = stream::once(open(source.clone(), start.clone())).try_flatten();
        let cursor_maker = CursorMaker {
            source,
            cursors,
            reverse,
        };
        Ok(Self {
            batches: batches.fuse().boxed(),
            batch: Default::default(),
            cursor_maker,
            start,
            last: None,
        })
    }

    #[doc(hidden)]
    pub fn at_most(mut self, rows_per_second: Option<u64>) -> Self {
        self.batches = paced(self.batches, rows_per_second);
        self
    }

    /// The next row, if it has arrived already.
    #[doc(hidden)]
    pub fn next_at_hand(&mut self) -> Option<Row> {
        let stored = self.batch.next()?;
        self.last = Some(stored.clone());
        Some(Row::new(stored, self.columns().clone()))
    }

    #[doc(hidden)]
    pub fn cursor_maker(&self) -> CursorMaker {
        self.cursor_maker.clone()
    }

    #[doc(hidden)]
    pub fn columns(&self) -> &Columns {
        &self.cursor_maker.source.plan.columns
    }

    /// The next rows, as many as have arrived and at least one; `None` at the end.
    pub async fn next_batch(&mut self) -> Result<Option<Vec<Row>>> {
        let batch = self.next_stored().await?;
        let row = |stored| Row::new(stored, self.columns().clone());
        Ok(batch.map(|batch| batch.into_iter().map(row).collect()))
    }

    #[doc(hidden)]
    pub async fn next_stored(&mut self) -> Result<Option<Vec<StoredRow>>> {
        let rows = match self.batch.len() {
            0 => self.batches.next().await.transpose()?,
            _ => Some(self.batch.by_ref().collect()),
        };
        if let Some(last) = rows.as_ref().and_then(|rows| rows.last()) {
            self.last = Some(last.clone());
        }
        Ok(rows)
    }

    /// Whether rows have been left out so far that may be another id's. Ask it at the end. See
    /// [`Query::all_keys`](hbpage_model::Query::all_keys).
    pub fn withheld(&self) -> bool {
        self.cursor_maker.progress().withheld()
    }

    /// The place after the last row handed out, for `Table::rows_from`
    /// or [`At::Cursor`](crate::page::At::Cursor).
    pub fn cursor(&self) -> String {
        self.last.as_ref().map_or_else(
            || self.cursor_maker.cursors.write(&self.start),
            |row| self.cursor_maker.after(row),
        )
    }
}

fn in_key_order(
    source: Arc<Source>,
    start: Gap,
    reverse: bool,
) -> BoxStream<'static, Result<Vec<StoredRow>>> {
    let pace = Pace::long(reverse, source.jobs, source.plan.lanes.len())
        .fetching(source.plan.shown_in_bulk());
    let merge = Merge::new(&source, &Span::ahead_of(start, reverse), pace);
    let batches = stream::try_unfold((merge, source), async |(mut merge, source)| {
        source.ensure_table_if_unread().await?;
        while merge.frontier().is_some() {
            merge.refill(u64::MAX).await?;
            let rows = merge.pop_all();
            if !rows.is_empty() {
                return Ok(Some((rows, (merge, source))));
            }
        }
        Ok(None)
    });
    batches.boxed()
}

impl Stream for Rows {
    type Item = Result<Row>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.batch.len() == 0 {
            self.batch = ready!(self.batches.poll_next_unpin(context)?)
                .unwrap_or_default()
                .into_iter();
        }
        Poll::Ready(self.next_at_hand().map(Ok))
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows")
            .field("cursor", &self.cursor())
            .finish_non_exhaustive()
    }
}
