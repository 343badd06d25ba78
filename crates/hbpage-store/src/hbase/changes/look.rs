//! One check of a table for changes (a *look*), and the calls that it makes to the servers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use hbpage_hbase::{CellKind, Provenance, Region, RegionLoad, Scan};
use hbpage_model::raw::{Cell, KeyRange, StoredRow};
use hbpage_model::{ErrorKind, Result, Stats, lock};
use tokio::sync::Semaphore;

use super::proof::{Sample, Seen};
use super::token::File;
use crate::backend::{ALL_VERSIONS, Read, Selection};
use crate::changes::{Cause, Listing};
use crate::hbase::HBase;
use crate::hbase::clock::Reading;
use crate::hbase::survey::provenance;

/// If a query has fewer rows than this in a region, reading them beats checking for changes.
pub(super) const FEW_ROWS: u64 = 512;
/// A scan for new cells also meets old cells with late timestamps. It tolerates this many rows.
const SPARE_ROWS: usize = 20_000;
/// Scanning this many bytes of unflushed cells costs a server as much as reading one stored row.
const MEMORY_A_ROW: u64 = 1024;

/// When a server was last asked for its loads, and its answer.
type Loads = Option<(Instant, Option<HashMap<Bytes, RegionLoad>>)>;

pub(super) struct Look<'a> {
    pub store: &'a HBase,
    /// Its ranges are row keys, also where cells are rows.
    pub selection: &'a Selection,
    pub listing: Listing<'a>,
    pub clock: Reading,
    calls: Semaphore,
    loads: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Loads>>>>,
}

/// The writes to a region after some read point, as far as a scan by time can see them.
pub(super) struct Written {
    pub seen: Seen,
    /// The rows among them that the caller asked about.
    pub keys: Vec<KeyRange>,
    /// The earliest of their timestamps, in milliseconds.
    pub earliest: i64,
}

impl<'a> Look<'a> {
    pub fn new(
        store: &'a HBase,
        selection: &'a Selection,
        listing: Listing<'a>,
        clock: Reading,
    ) -> Self {
        Self {
            store,
            selection,
            listing,
            clock,
            calls: Semaphore::new(listing.jobs),
            loads: Mutex::default(),
        }
    }

    /// Runs `work` once a slot is free, so that at most `listing.jobs` calls run at once.
    pub async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        let _turn = self.calls.acquire().await;
        work.await
    }

    async fn call<T>(&self, call: impl Future<Output = T>) -> T {
        self.selection.progress.add(Stats {
            calls: 1,
            ..Stats::default()
        });
        self.in_turn(call).await
    }

    pub async fn read_point(&self, region: &Region) -> Option<u64> {
        let families = &self.selection.families;
        (self.call(self.store.client.read_point(region, families))).await
    }

    pub async fn flush_time(&self, region: &Region) -> Option<i64> {
        self.call(self.store.client.flush_time(region)).await
    }

    /// The region's load at some moment during this call. One request covers all of a server's
    /// regions, so concurrent callers share it.
    pub async fn load(&self, region: &Region) -> Option<RegionLoad> {
        let asked = Instant::now();
        let of_server = {
            let mut all = lock(&self.loads);
            all.entry(region.server.clone()).or_default().clone()
        };
        let mut known = of_server.lock().await;
        if known.as_ref().is_none_or(|(at, _)| *at < asked) {
            let (at, table) = (Instant::now(), &self.selection.table);
            *known = Some((at, self.call(self.store.client.loads(table, region)).await));
        }
        known.as_ref()?.1.as_ref()?.get(&region.name).copied()
    }

    pub async fn sample(&self, region: &Region) -> Result<Sample, Cause> {
        let read_point = self.read_point(region).await.ok_or(Cause::Unanswered)?;
        let writes = self.load(region).await.ok_or(Cause::Unanswered)?.writes;
        Ok(Sample { read_point, writes })
    }

    pub async fn files(&self, region: &Region) -> Result<Vec<File>, Cause> {
        let paths = self.call(self.store.client.files(region)).await;
        let paths = paths.ok_or(Cause::Unanswered)?;
        Ok(paths.iter().map(|path| File::at(path)).collect())
    }

    /// Whether reading the caller's rows is cheaper than listing the whole region's new cells. The
    /// region has taken at least `writes` writes.
    pub async fn is_cheaper_live(&self, region: &Region, load: RegionLoad, writes: u64) -> bool {
        // Servers round the size up.
        let cost = writes + load.memory.saturating_sub(1 << 20) / MEMORY_A_ROW;
        cost > self.listing.live_rows || cost > FEW_ROWS && self.selects_few(region).await
    }

    pub async fn selects_few(&self, region: &Region) -> bool {
        let (selection, bounds) = (self.selection, range_of(region));
        let Some(window) = selection.ranges.hull_within(&bounds) else {
            return true;
        };
        if selection.ranges.covers(&bounds) || selection.cells.is_some() {
            return false;
        }
        let unfiltered = Selection {
            filter: Arc::default(),
            ..selection.clone()
        };
        let read = Read {
            limit: FEW_ROWS as usize,
            ..Read::of_keys(window)
        };
        let peek = self
            .in_turn(self.store.read_window(&unfiltered, read))
            .await;
        peek.is_ok_and(|batch| batch.rest.is_none())
    }

    /// Scans the whole region for the writes with an id in `ids`, among cells stamped from `since` on.
    pub async fn written(
        &self,
        region: &Region,
        ids: std::ops::RangeInclusive<u64>,
        since: i64,
    ) -> Result<Written, Cause> {
        // The count covers every family, so scan them all, unless the user may read only the layout's.
        let mut scanned = self.scan_writes(region, &[], &ids, since).await;
        if (scanned.as_ref()).is_err_and(|error| error.kind() == ErrorKind::Denied) {
            let families = &self.selection.families;
            scanned = self.scan_writes(region, families, &ids, since).await;
        }
        scanned.unwrap_or(Err(Cause::Unanswered))
    }

    async fn scan_writes(
        &self,
        region: &Region,
        families: &[Bytes],
        ids: &std::ops::RangeInclusive<u64>,
        since: i64,
    ) -> Result<Result<Written, Cause>> {
        let (selection, stamps) = (self.selection, self.listing.stamps);
        let mut scan = Scan::new(&*selection.table);
        (scan.start, scan.end) = (region.start.clone(), region.end.clone());
        (scan.raw, scan.provenance, scan.max_versions) = (true, true, ALL_VERSIONS);
        (scan.families, scan.since) = (families.to_vec(), Some(stamps.of_millis(since)));

        let (mut all, mut keys, mut earliest) = (Vec::new(), Vec::new(), i64::MAX);
        let (mut row, mut rows) = (Touched::default(), 0);
        let mut close = |row: &mut Touched| {
            if self.asks_about(row) {
                keys.push(KeyRange::point(&row.key));
            }
            row.writes.sort_unstable();
            row.writes.dedup();
            all.extend(row.writes.drain(..).map(|(id, _)| id));
            row.failing.clear();
            row.may_pass = false;
        };
        let each = |key: &[u8], mut cell: Cell<'_>| {
            let source = provenance(&mut cell)?;
            if row.key != key {
                close(&mut row);
                key.clone_into(&mut row.key);
                rows += 1;
            }
            let is_put = source.kind == CellKind::Put;
            // Deleting a version may uncover an older value.
            row.may_pass |= matches!(
                source.kind,
                CellKind::DeleteVersion | CellKind::DeleteFamilyVersion
            );
            if ids.contains(&source.sequence) {
                row.writes.push((source.sequence, is_put));
                earliest = earliest.min(cell.timestamp);
                if is_put {
                    self.test(&mut row, cell, source);
                }
            }
            Ok(rows)
        };
        let most = self.listing.most_keys.saturating_add(SPARE_ROWS);
        let scanning =
            (self.store).scan_cells_of(scan, &selection.progress, |rows| rows > most, each);
        if self.in_turn(scanning).await?.is_some() {
            return Ok(Err(if rows > most {
                Cause::TooMany
            } else {
                Cause::Unanswered
            }));
        }
        close(&mut row);
        Ok(Ok(Written {
            seen: Seen::new(all),
            keys,
            earliest: stamps.to_millis(earliest),
        }))
    }

    /// Records in `row` whether a new put passes the caller's filter.
    fn test(&self, row: &mut Touched, cell: Cell<'_>, source: Provenance) {
        let filter = &self.selection.filter;
        let tests = filter.cells.leaves().enumerate();
        let (before, of_cell) = (
            row.failing.len(),
            tests.filter(|(_, it)| it.column().is_of(&cell)),
        );
        row.failing.extend(of_cell.map(|(nth, _)| nth));
        let passes = |row: StoredRow| filter.accepts_cells(&row) && (self.listing.admits)(&row);
        row.may_pass |= row.failing.len() > before
            && (source.is_reference || StoredRow::from_cells(&row.key, [cell]).is_none_or(passes));
    }

    /// Whether the row has changed and may now pass the filter. The scan can miss part of a write:
    /// cells that are back-dated, or already compacted away in another family. So a row is ruled
    /// out only if every tested column has a new value that fails.
    fn asks_about(&self, row: &Touched) -> bool {
        let Selection { ranges, filter, .. } = self.selection;
        let is_unseen = |(nth, _)| !row.failing.contains(&nth);
        !row.writes.is_empty()
            && ranges.contains(&row.key)
            && (row.may_pass
                || filter.cells.is_true()
                || filter.cells.leaves().enumerate().any(is_unseen))
    }
}

/// What a scan for new cells has seen of one row.
#[derive(Default)]
struct Touched {
    key: Vec<u8>,
    /// The id of each write, and whether it is a put. A batch's puts count as one, as do its deletes.
    writes: Vec<(u64, bool)>,
    /// The indexes of the filter's tests whose column has a new value that fails them.
    failing: Vec<usize>,
    may_pass: bool,
}

pub(super) fn range_of(region: &Region) -> KeyRange {
    KeyRange::new(region.start.clone(), region.end.clone())
}
