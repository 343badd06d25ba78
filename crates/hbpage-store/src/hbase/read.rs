//! One bounded read on HBase.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use hbpage_hbase::{Abilities, Scanner};
use hbpage_model::raw::{KeyRange, StoredRow};
use hbpage_model::{Progress, Result, Stats};

use super::HBase;
use super::scan::{CellTests, KeyTests, Tactic};
use super::settings::ask_for_mob_families;
use super::transfer::{TELLING_ROWS, Values, is_mostly_unwanted};
use crate::backend::{Batch, Read, Selection};
use crate::step_back::{Fetch, step_back};

/// The most ranges in one scan's filter, which the server parses at every call.
const RANGES_A_SCAN: usize = 512;
/// The most reversed scans of one read.
const REVERSED_SCANS: usize = 8;
/// Deleted rows cost a reversed scan some fifty times more than a forward one. So after this long,
/// a reversed scan that has mostly passed over rows is abandoned, and forward reads take over.
const REVERSED_PATIENCE: Duration = Duration::from_millis(25);
/// A reversed scan seeks in every family for each row, which hits the disk without the block cache.
/// So a long read takes only this many rows in reverse, to learn their size and spacing.
const REVERSED_SAMPLE: usize = 16;
/// Cuts short a read that allows for MOB values, since the master may soon say that there are none.
const LOOSE_PATIENCE: Duration = Duration::from_millis(100);

/// Why a scan was abandoned before its end, its limit or its deadline.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Abandoned {
    SlowInReverse,
    UnwantedCells,
}

impl HBase {
    pub(super) async fn read_window(&self, selection: &Selection, read: Read) -> Result<Batch> {
        let ranges = selection.ranges.overlapping(&read.window);
        let count = ranges.len().min(RANGES_A_SCAN);
        if count == 0 {
            return Ok(Batch::default());
        }
        let abilities = self.client.abilities(&selection.table).await?;
        match abilities.hidden_values {
            true => ask_for_mob_families(&self.client, selection),
            false => drop(selection.notes.mob_families.set(Vec::new())),
        }
        let (first, last) = (&ranges[..count], &ranges[ranges.len() - count..]);
        if read.skip > 0
            && let Some(batch) = self.read_skipping(selection, &read, first).await?
        {
            return Ok(batch);
        }
        let read = Read { skip: 0, ..read };
        match (read.reverse, count) {
            (true, 1) if !abilities.reversed_scans => {
                self.step_back_in(selection, &read, &last[0]).await
            }
            (_, 2..) if !abilities.seeks_key_ranges => {
                self.read_apart(selection, &read, ranges).await
            }
            (false, _) => Ok(self.read_ranges(selection, &read, first).await?.0),
            // Return only a sample: the caller divides the rest into forward reads, or else asks again.
            (true, 1) if is_long(&read) && last[0].intersect(&read.window).end == last[0].end => {
                let limit = REVERSED_SAMPLE;
                self.read_backward(selection, &Read { limit, ..read }, last)
                    .await
            }
            (true, 1) => self.read_backward(selection, &read, last).await,
            (true, _) => self.read_ranges_reversed(selection, &read, last).await,
        }
    }

    async fn tactic(&self, selection: &Selection, read: &Read) -> Result<Tactic> {
        let key_values = if read.limit < TELLING_ROWS || self.link.is_slow() {
            Values::Empty
        } else if selection.notes.has_short_values.load(Relaxed) {
            Values::Whole
        } else {
            Values::Lengths
        };
        let abilities = self.client.abilities(&selection.table).await?;
        let plan = |has_labels| Tactic::new(selection, read, abilities, has_labels, key_values);
        // Decide by the tactic that will be used: another lane may end the trial of whole rows at any time.
        let tactic = plan(false);
        if tactic.filters_cells(selection) && self.has_labels(abilities).await? {
            return Ok(plan(true));
        }
        Ok(tactic)
    }

    pub(super) async fn has_labels(&self, abilities: &Abilities) -> Result<bool> {
        Ok(abilities.hidden_values && self.labels.is_on(&self.client).await?)
    }

    /// Reads `ranges` with one scan. A reversed read may have only one range.
    pub(super) async fn read_ranges(
        &self,
        selection: &Selection,
        read: &Read,
        ranges: &[KeyRange],
    ) -> Result<(Batch, Option<Abandoned>)> {
        let notes = &selection.notes;
        let (mut tactic, mut read) = (self.tactic(selection, read).await?, read.clone());
        let may_learn = (notes.inquiry.get()).is_none_or(|inquiry| !inquiry.is_finished());
        if tactic.cell_tests == CellTests::Loosely && may_learn {
            let soon = Instant::now() + LOOSE_PATIENCE;
            read.deadline = Some(read.deadline.map_or(soon, |deadline| deadline.min(soon)));
        }
        let patience = (read.reverse)
            .then(|| REVERSED_PATIENCE * 8u32.pow(notes.needless_steps.load(Relaxed).min(4)));
        loop {
            let mut scan = tactic.scan(selection, &read, ranges);
            scan.reply_within = scan.reply_within.into_iter().chain(patience).min();
            let hull = KeyRange::new(scan.start.clone(), scan.end.clone());
            let mut scanner = self.client.scan(scan);
            // A server that rejects every key may send heartbeats with no position. In that case
            // the client tests the keys, so that a read with a deadline still makes progress.
            let may_stall = tactic.key_tests != KeyTests::None && !selection.filter.key.is_true();
            let limits = Limits {
                must_enter: (!may_stall).then_some(&hull),
                patience,
                is_trial: tactic.is_trial,
            };
            let (mut rows, abandoned) =
                (self.drain_within(&mut scanner, selection, &read, limits)).await?;
            if tactic.may_have_revived(&rows) {
                notes.has_empty_qualifiers.store(true, Relaxed);
                tactic = self.tactic(selection, &read).await?;
                continue;
            }
            if let Some(are_short) = tactic.values.are_short(&read.projection, &rows) {
                notes.has_short_values.store(are_short, Relaxed);
            }
            if abandoned == Some(Abandoned::UnwantedCells) {
                notes.has_unwanted_cells.store(true, Relaxed);
            }
            let unread = remaining(&scanner);
            if unread.as_ref() == Some(&hull) && abandoned != Some(Abandoned::SlowInReverse) {
                match abandoned {
                    Some(_) => tactic = self.tactic(selection, &read).await?,
                    None => tactic.key_tests = KeyTests::None,
                }
                continue;
            }
            tactic.finish(selection, &read, &mut rows);
            let batch = Batch {
                skipped: 0,
                rows,
                rest: rest_of(&read, &hull, unread),
            };
            return Ok((batch, abandoned));
        }
    }

    /// Reads one range backward: by a reversed scan, or by stepping back if that is slow.
    async fn read_backward(
        &self,
        selection: &Selection,
        read: &Read,
        range: &[KeyRange],
    ) -> Result<Batch> {
        let first = Read {
            limit: if is_long(read) {
                REVERSED_SAMPLE
            } else {
                read.limit
            },
            ..read.clone()
        };
        let (mut batch, abandoned) = self.read_ranges(selection, &first, range).await?;
        let unread = (batch.rest.as_ref()).map(|rest| rest.intersect(&range[0]));
        let Some(window) = unread.filter(|unread| !unread.is_empty()) else {
            return Ok(batch);
        };
        let mut step = Read {
            window,
            limit: read.limit.saturating_sub(batch.rows.len()).max(1),
            ..read.clone()
        };
        let is_slow = abandoned == Some(Abandoned::SlowInReverse);
        if !is_slow {
            let bytes: usize = batch.rows.iter().map(StoredRow::size).sum();
            step.limit = step
                .limit
                .min(read.max_bytes / bytes.max(1) * batch.rows.len() / 2);
            if !is_long(&step) || batch.rows.len() < REVERSED_SAMPLE {
                return Ok(batch);
            }
        }
        let metered = Selection {
            progress: Progress::reporting_to(Some(selection.progress.clone())),
            ..selection.clone()
        };
        let fetch = if is_slow { Fetch::Keys } else { Fetch::Range };
        let (stepped, live_rows) = step_back(self, &metered, &step, fetch).await?;
        if is_slow && metered.progress.stats().rows_scanned < 2 * live_rows {
            selection.notes.needless_steps.fetch_add(1, Relaxed);
        }
        batch.rows.extend(stepped.rows);
        batch.rest = rest_of(read, &step.window, stepped.rest);
        Ok(batch)
    }

    async fn read_ranges_reversed(
        &self,
        selection: &Selection,
        read: &Read,
        ranges: &[KeyRange],
    ) -> Result<Batch> {
        // Long lists are mostly of ranges with few rows or none, which one forward scan reads whole.
        if ranges.len() > REVERSED_SCANS {
            let window = KeyRange::new(ranges[0].start.clone(), None).intersect(&read.window);
            let forward = Read {
                reverse: false,
                window: window.clone(),
                ..read.clone()
            };
            let mut batch = self.read_ranges(selection, &forward, ranges).await?.0;
            let holds_none = |rest| selection.ranges.overlapping(rest).is_empty();
            if batch.rest.as_ref().is_none_or(holds_none) {
                batch.rows.reverse();
                return Ok(Batch {
                    rest: rest_of(read, &window, None),
                    ..batch
                });
            }
        }
        let scans = ranges.len().min(REVERSED_SCANS).min(read.jobs);
        let share = Read {
            limit: read.limit.div_ceil(scans.div_ceil(2)),
            max_bytes: read.max_bytes.div_ceil(scans),
            ..read.clone()
        };
        let last_ranges = ranges.rchunks(1).take(scans);
        let reads = last_ranges.clone();
        let batches =
            try_join_all(reads.map(|range| self.read_backward(selection, &share, range))).await?;
        let mut joined = Batch::default();
        for (range, batch) in last_ranges.zip(batches) {
            joined.rows.extend(batch.rows);
            joined.rest = batch.rest;
            let is_in_range = |rest: &KeyRange| rest.ends_after(&range[0].start);
            if joined.rest.as_ref().is_some_and(is_in_range) {
                break;
            }
        }
        Ok(joined)
    }

    /// Reads to the scan's end, the read's size or its deadline.
    pub(super) async fn drain(
        &self,
        scanner: &mut Scanner,
        selection: &Selection,
        read: &Read,
    ) -> Result<Vec<StoredRow>> {
        let drained = self.drain_within(scanner, selection, read, Limits::default());
        Ok(drained.await?.0)
    }

    async fn drain_within(
        &self,
        scanner: &mut Scanner,
        selection: &Selection,
        read: &Read,
        limits: Limits<'_>,
    ) -> Result<(Vec<StoredRow>, Option<Abandoned>)> {
        let (mut rows, mut bytes, mut scanned) = (Vec::new(), 0, 0);
        let started = Instant::now();
        while let Some(reply) = scanner.next().await? {
            selection.progress.add(cost_of(&reply));
            self.link.observe(reply.bytes_received, reply.transfer_time);
            bytes += reply.bytes_received as usize;
            scanned += reply.rows_scanned as usize;
            let (wanted, size) = (&read.projection, reply.bytes_received);
            let is_wasteful =
                limits.is_trial && is_mostly_unwanted(wanted, &reply.rows, size, &self.link);
            if rows.is_empty() {
                rows = reply.rows;
            } else {
                rows.extend(reply.rows);
            }
            if is_wasteful {
                return Ok((rows, Some(Abandoned::UnwantedCells)));
            }
            if rows.len() >= read.limit || (bytes >= read.max_bytes && !rows.is_empty()) {
                break;
            }
            if (limits.patience).is_some_and(|patience| started.elapsed() >= patience)
                && scanned >= 2 * rows.len() + TELLING_ROWS
                && scanner.remaining().is_some()
            {
                return Ok((rows, Some(Abandoned::SlowInReverse)));
            }
            let has_entered = |range| remaining(scanner).as_ref() != Some(range);
            if read.is_late() && limits.must_enter.is_none_or(has_entered) {
                break;
            }
        }
        Ok((rows, None))
    }
}

/// When to stop a scan, in addition to the read's own limits.
#[derive(Default)]
struct Limits<'r> {
    /// Ignore the deadline until the scanner has read some of this range.
    must_enter: Option<&'r KeyRange>,
    /// How long a reversed scan may spend passing over rows.
    patience: Option<Duration>,
    is_trial: bool,
}

fn is_long(read: &Read) -> bool {
    !read.cache_blocks && read.limit > 4 * REVERSED_SAMPLE
}

pub(super) fn remaining(scanner: &Scanner) -> Option<KeyRange> {
    let (start, end) = scanner.remaining()?;
    Some(KeyRange::new(start, end))
}

pub(super) fn cost_of(reply: &hbpage_hbase::Batch) -> Stats {
    Stats {
        calls: reply.calls,
        rows_scanned: reply.rows_scanned,
        bytes_received: reply.bytes_received,
    }
}

/// What is left of the read's window once all of `hull` but `unread` has been read.
pub(super) fn rest_of(read: &Read, hull: &KeyRange, unread: Option<KeyRange>) -> Option<KeyRange> {
    let mut rest = read.window.clone();
    match (read.reverse, unread) {
        (true, Some(unread)) => rest.end = unread.end,
        (true, None) => rest.end = Some(hull.start.clone()),
        (false, Some(unread)) => rest.start = unread.start,
        (false, None) => rest.start = hull.end.clone()?,
    }
    Some(rest).filter(|rest| !rest.is_empty())
}
