//! Merges the lanes of a query into its one order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use futures_util::future::try_join_all;
use hbpage_model::Result;
use hbpage_model::raw::StoredRow;

use super::gap::{Gap, Position, Span};
use super::source::Source;
use super::sweep::{Pace, Sweep};

/// Gives a row only once every unfinished lane has passed its place.
pub(crate) struct Merge {
    source: Arc<Source>,
    reverse: bool,
    /// The lanes that have rows in hand.
    ready: BinaryHeap<Box<Feed>>,
    /// The unfinished lanes that have none.
    #[expect(
        clippy::vec_box,
        reason = "they move back to the heap, where only a pointer is sifted"
    )]
    starved: Vec<Box<Feed>>,
    /// The nearest of their frontiers.
    frontier: Option<Gap>,
}

struct Feed {
    lane: usize,
    bucket: u16,
    prefix_length: usize,
    reverse: bool,
    sweep: Sweep,
    rows: std::vec::IntoIter<StoredRow>,
}

impl Feed {
    fn head(&self) -> Position<'_> {
        let first = self.rows.as_slice().first();
        Position {
            key: first.map_or(&[], |row| &row.key()[self.prefix_length..]),
            bucket: self.bucket,
        }
    }
}

/// The greatest is the one whose row comes first.
impl Ord for Feed {
    fn cmp(&self, other: &Self) -> Ordering {
        let ascending = self.head().cmp(&other.head());
        if self.reverse {
            ascending
        } else {
            ascending.reverse()
        }
    }
}

impl PartialOrd for Feed {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Feed {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Feed {}

/// A row, with the lane that it came from and its position.
pub(crate) struct Entry {
    pub row: StoredRow,
    pub lane: usize,
    bucket: u16,
    prefix_length: usize,
}

impl Entry {
    pub fn position(&self) -> Position<'_> {
        Position {
            key: &self.row.key()[self.prefix_length..],
            bucket: self.bucket,
        }
    }
}

impl Merge {
    pub fn new(source: &Arc<Source>, span: &Span, pace: Pace) -> Self {
        let mut merge = Self {
            source: source.clone(),
            reverse: pace.reverse,
            ready: BinaryHeap::new(),
            starved: Vec::new(),
            frontier: None,
        };
        for (index, lane) in source.plan.lanes.iter().enumerate() {
            if let Some(window) = span.window(lane) {
                let (sweep, rows) = (
                    Sweep::new(source, index, window, pace.clone()),
                    Vec::new().into_iter(),
                );
                merge.place(Box::new(Feed {
                    lane: index,
                    bucket: lane.bucket,
                    prefix_length: lane.prefix.len(),
                    reverse: pace.reverse,
                    sweep,
                    rows,
                }));
            }
        }
        merge
    }

    fn place(&mut self, feed: Box<Feed>) {
        if feed.rows.len() > 0 {
            self.ready.push(feed);
        } else if let Some(frontier) = feed.sweep.frontier() {
            if self
                .frontier
                .as_ref()
                .is_none_or(|nearest| (frontier < *nearest) != self.reverse)
            {
                self.frontier = Some(frontier);
            }
            self.starved.push(feed);
        }
    }

    /// The next row, if it is known without reading more.
    pub fn pop(&mut self) -> Option<Entry> {
        let mut feed = self.ready.peek_mut()?;
        let is_passed = (self.frontier.as_ref())
            .is_none_or(|frontier| !feed.head().is_ahead_of(frontier, self.reverse));
        let entry = Entry {
            lane: feed.lane,
            bucket: feed.bucket,
            prefix_length: feed.prefix_length,
            row: is_passed.then(|| feed.rows.next())??,
        };
        if feed.rows.len() == 0 {
            let feed = PeekMut::pop(feed);
            self.place(feed);
        }
        Some(entry)
    }

    /// All the rows that are known without reading more.
    pub fn pop_all(&mut self) -> Vec<StoredRow> {
        if self.ready.len() == 1
            && self.frontier.is_none()
            && let Some(mut only) = self.ready.pop()
        {
            let rows = std::mem::take(&mut only.rows).collect();
            self.place(only);
            return rows;
        }
        std::iter::from_fn(|| Some(self.pop()?.row)).collect()
    }

    /// Once `pop` has no row, where the walk stands. `None` if it is over.
    pub fn frontier(&self) -> Option<&Gap> {
        self.frontier.as_ref()
    }

    /// Reads on in the lanes that have run out. The caller wants no more than `need` further rows.
    pub async fn refill(&mut self, need: u64) -> Result<()> {
        self.frontier = None;
        let reads =
            std::mem::take(&mut self.starved)
                .into_iter()
                .map(async |mut feed| -> Result<_> {
                    feed.rows = feed
                        .sweep
                        .next(need)
                        .await?
                        .map(|run| run.rows)
                        .unwrap_or_default()
                        .into_iter();
                    Ok(feed)
                });
        for feed in try_join_all(reads).await? {
            self.place(feed);
        }
        Ok(())
    }

    /// Hands up to `count` rows to `each`. It reads at least once, so it advances even when late.
    pub async fn take(&mut self, count: u64, mut each: impl FnMut(Entry)) -> Result<Stop> {
        let (mut left, mut has_read) = (count, false);
        while left > 0 {
            match (self.pop(), self.frontier()) {
                (Some(entry), _) => {
                    left -= 1;
                    each(entry);
                }
                (None, None) => return Ok(Stop::End),
                (None, Some(frontier)) if has_read => {
                    let (frontier, source) = (frontier.clone(), self.source.clone());
                    if source.is_late() || source.in_time(self.refill(left)).await?.is_none() {
                        return Ok(Stop::Late(frontier));
                    }
                }
                (None, Some(_)) => {
                    has_read = true;
                    self.refill(left).await?;
                }
            }
        }
        Ok(Stop::Enough)
    }
}

/// Why a walk stopped.
#[derive(Debug, PartialEq)]
pub(crate) enum Stop {
    Enough,
    End,
    /// The budget ran out, at this gap.
    Late(Gap),
}
