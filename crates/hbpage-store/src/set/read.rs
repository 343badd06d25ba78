//! One bounded read of a set, from as many of its tables as it takes.

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use hbpage_model::layout::Area;
use hbpage_model::raw::{KeyRange, RangeSet, RowsBuilder, StoredRow};
use hbpage_model::{Error, ErrorKind, Result};

use super::{Set, Visit};
use crate::backend::{Batch, Read, Selection};

/// How many tables a read asks at once in its first rounds. After those it asks as many as it may, so
/// that months with no rows do not cost a round trip each.
const FIRST_ROUNDS: [usize; 2] = [1, 2];

impl Set {
    pub(super) async fn read_tables(&self, selection: &Selection, read: &Read) -> Result<Batch> {
        let mut batch = self.read_rounds(selection, read).await?;
        // The caller may select more of the window next time.
        batch.rest = batch.rest.map(|unread| onward_from(read, unread));
        Ok(batch)
    }

    async fn read_rounds(&self, selection: &Selection, read: &Read) -> Result<Batch> {
        let (mut batch, mut bytes) = (Batch::default(), 0);
        batch.rest = selection.ranges.hull_within(&read.window);
        for round in 0.. {
            let Some(window) = batch.rest.take() else {
                break;
            };
            let count = FIRST_ROUNDS
                .get(round)
                .map_or(read.jobs, |&count| count.min(read.jobs))
                .max(1);
            let may_guess = round < FIRST_ROUNDS.len();
            let (visits, beyond) = self
                .next_visits(&selection.ranges, &window, read.reverse, count, may_guess)
                .await?;
            let share = Read {
                limit: read.limit.saturating_sub(batch.rows.len()).max(1),
                max_bytes: read
                    .max_bytes
                    .saturating_sub(bytes)
                    .div_ceil(visits.len().max(1)),
                window: window.clone(),
                ..read.clone()
            };
            let mut reads = FuturesOrdered::from_iter(
                visits
                    .iter()
                    .map(|it| self.read_area(selection, it, &share)),
            );
            // A table that the read does not need may fail unnoticed.
            while let Some(found) = reads.next().await {
                let found = found?;
                let is_first = batch.rows.is_empty();
                bytes += found.rows.iter().map(StoredRow::size).sum::<usize>();
                batch.skipped += found.skipped;
                batch.rows.extend(found.rows);
                if !is_first && batch.rows.len() > read.limit {
                    batch.rows.truncate(read.limit.max(1));
                    batch.rest =
                        (batch.rows.last()).and_then(|last| window.past(last.key(), read.reverse));
                    return Ok(batch);
                } else if found.rest.is_some() {
                    return Ok(Batch {
                        rest: found.rest,
                        ..batch
                    });
                }
            }
            batch.rest =
                beyond.and_then(|rest| selection.ranges.hull_within(&self.with_tables(rest)?));
            let is_full = batch.rows.len() >= read.limit || bytes >= read.max_bytes;
            // A long read has its pieces, and skipped rows must come before all that are sent.
            if is_full || read.jobs <= 1 || read.skip > 0 || read.is_late() {
                break;
            }
        }
        Ok(batch)
    }

    /// `window` without the periods at its ends that are known to have no table. Otherwise a walk
    /// with little time would try them one by one, for ever.
    fn with_tables(&self, window: KeyRange) -> Option<KeyRange> {
        let Some(members) = self.seen.members.get() else {
            return Some(window);
        };
        let mut areas = self.set.areas(&window, members).map(|area| area.keys());
        let first = areas.next()?;
        let end = areas.next_back().map_or(first.end, |last| last.end);
        Some(window.intersect(&KeyRange::new(first.start, end)))
    }

    /// Up to `count` visits from where a walk enters `window`, and what is left of it after them.
    ///
    /// A window that begins in a known table, as a cursor's does, spares the listing: with
    /// `may_guess`, that table and the next are just tried.
    pub(super) async fn next_visits(
        &self,
        ranges: &RangeSet,
        window: &KeyRange,
        reverse: bool,
        count: usize,
        may_guess: bool,
    ) -> Result<(Vec<Visit<'_>>, Option<KeyRange>)> {
        let visit = |area| self.visit(area, ranges, window);
        let beyond = |last: &Area<'_>| window.beyond(&last.keys(), reverse);
        if may_guess
            && !self.seen.members.initialized()
            && let Some(areas) = self.set.first_areas(window, reverse, count)
        {
            let rest = areas.last().and_then(beyond);
            return Ok((areas.into_iter().filter_map(visit).collect(), rest));
        }
        let areas = self.set.areas(window, self.members().await?);
        let mut visits = match reverse {
            true => Vec::from_iter(areas.rev().filter_map(visit).take(count + 1)),
            false => Vec::from_iter(areas.filter_map(visit).take(count + 1)),
        };
        let has_more = visits.len() > count;
        visits.truncate(count);
        let rest = visits
            .last()
            .filter(|_| has_more)
            .and_then(|it| beyond(&it.area));
        Ok((visits, rest))
    }

    /// The batch has a `rest`, which runs to the window's end, only if the area is unfinished.
    async fn read_area(
        &self,
        selection: &Selection,
        visit: &Visit<'_>,
        read: &Read,
    ) -> Result<Batch> {
        let (selection, own) = self.in_area(selection, visit, read);
        let found = self.store.read(&selection, own).await;
        let found = self
            .unless_missing(visit.area.tag, found)
            .await?
            .unwrap_or_default();
        Ok(Batch {
            skipped: found.skipped,
            rows: with_set_keys(&visit.area, &found.rows)?,
            rest: found.rest.and_then(|rest| visit.rest_of(read, &rest)),
        })
    }

    /// A selection and a read, as the visit's table takes them.
    pub(super) fn in_area(
        &self,
        selection: &Selection,
        visit: &Visit<'_>,
        read: &Read,
    ) -> (Selection, Read) {
        let window = visit.own_window(&read.window).unwrap_or_default();
        (
            self.in_table(selection, visit.area.tag, visit.ranges.clone()),
            Read {
                window,
                ..read.clone()
            },
        )
    }

    /// The cuts of the first area that a read enters, and that area's far edge.
    pub(super) async fn first_cuts(
        &self,
        selection: &Selection,
        read: &Read,
    ) -> Result<Option<Vec<Vec<u8>>>> {
        // Only files have cuts, and a live store should not be asked for its tables in vain.
        if !self.store.never_changes() {
            return Ok(None);
        }
        let (visits, beyond) = self
            .next_visits(&selection.ranges, &read.window, read.reverse, 1, false)
            .await?;
        let Some(visit) = visits.first() else {
            return Ok(Some(Vec::new()));
        };
        let (selection, own) = self.in_area(selection, visit, read);
        let Some(cuts) = self.store.cuts(&selection, &own).await? else {
            return Ok(None);
        };
        // The store may have left the far end uncut, and that must stay the last piece.
        let edge = beyond.filter(|_| cuts.is_empty());
        let edge = edge.and_then(|rest| {
            if read.reverse {
                rest.end
            } else {
                Some(rest.start)
            }
        });
        Ok(Some(
            cuts.iter()
                .filter_map(|cut| visit.bound(cut))
                .chain(edge)
                .collect(),
        ))
    }
}

impl Visit<'_> {
    /// What is left of a read's window, if these own keys are unread. `None` if none is selected.
    pub(super) fn rest_of(&self, read: &Read, unread: &KeyRange) -> Option<KeyRange> {
        let unread = self.area.set_keys(&self.ranges.hull_within(unread)?)?;
        Some(onward_from(read, unread))
    }
}

/// The read's window from where it enters `unread`.
fn onward_from(read: &Read, unread: KeyRange) -> KeyRange {
    read.window.intersect(&match read.reverse {
        true => KeyRange::new([], unread.end),
        false => KeyRange::new(unread.start, None),
    })
}

fn with_set_keys(area: &Area<'_>, rows: &[StoredRow]) -> Result<Vec<StoredRow>> {
    let size = rows.iter().map(|row| row.size() + size_of::<u32>()).sum();
    let (mut builder, mut key) = (RowsBuilder::with_capacity(size), Vec::new());
    for row in rows {
        key.clear();
        area.write_key(row.key(), &mut key);
        builder.push_row(&key, row).ok_or_else(|| {
            let length = row.key().len();
            Error::new(ErrorKind::Record, format!("a key of {length} bytes is too long for a set of tables; read its table alone with <option:table>"))
        })?;
    }
    Ok(builder.finish())
}
