//! Scans cells on HBase. Replies hold partial rows, so a wide row is never in memory whole.

mod versions;

use futures_util::future::BoxFuture;
use hbpage_hbase::{Batch, Filter, Scan};
use hbpage_model::raw::KeyRange;
use hbpage_model::{Result, Stats};
use versions::Depth;

use super::HBase;
use super::pattern::key_regex;
use super::scan::{all_of, bounds, scan_for};
use super::settings::{ask_for_mob_families, may_be_mob};
use crate::backend::{ALL_VERSIONS, Read, Selection};
use crate::cell_rows::{CellScan, CellStore, Collector};

const MOST_CELLS_A_REPLY: usize = 16_384;
/// A reply's size limit does not count MOB values, so their number must bound it.
const CELLS_IF_MOB: usize = 24;
const CELLS_IF_PERHAPS_MOB: usize = 256;
/// A scan starts at a column's newest version, so a reply needs room for some that are dropped.
const LEAST_VERSIONS_A_REPLY: usize = 256;

impl CellStore for HBase {
    fn scan_cells<'a>(
        &'a self,
        selection: &'a Selection,
        scan: CellScan,
        read: &'a Read,
        mut collector: Collector,
    ) -> BoxFuture<'a, Result<Collector>> {
        Box::pin(async move {
            ask_for_mob_families(&self.client, selection);
            let in_parts = self.client.abilities(&selection.table).await?.row_parts;
            // Under visibility labels, the server would count hidden cells too.
            if read.skip > 0
                && in_parts
                && can_skip(selection, &scan)
                && !self.labels.is_on(&self.client).await?
            {
                let room = collector.room();
                let request = Request::new(selection, &scan, read, read.skip, &collector, in_parts);
                self.collect(selection, request, read, &mut collector)
                    .await?;
                if collector.room() < room {
                    collector.skipped = read.skip.into();
                    return Ok(collector);
                }
            }
            // A lost scanner ends its scan early, so scan again until the collector has advanced.
            while let Some(ahead) = collector.ahead().filter(|_| !collector.has_advanced()) {
                if let Some(column) = selection.notes.deep_columns.around(&ahead.start) {
                    self.collect_versions(selection, &column, &ahead, read, &mut collector)
                        .await?;
                    continue;
                }
                let request = Request::new(selection, &scan, read, 0, &collector, in_parts);
                self.collect(selection, request, read, &mut collector)
                    .await?;
            }
            Ok(collector)
        })
    }
}

impl HBase {
    async fn collect(
        &self,
        selection: &Selection,
        request: Request,
        read: &Read,
        collector: &mut Collector,
    ) -> Result<()> {
        // If the server skips cells, an empty scan does not prove that the range is empty.
        let mut is_telling = !request.skips;
        let mut depth = request.scan.cells_a_part.and(Depth::of(selection));
        let mut scanner = self.client.scan(request.scan);
        while let Some(reply) = scanner.next().await? {
            selection.progress.add(work_of(&reply));
            for row in &reply.rows {
                for cell in row.cells() {
                    is_telling = true;
                    if let Some(depth) = &mut depth {
                        depth.count(selection, row.key(), &cell);
                    }
                    if !collector.take(row.key(), cell)? {
                        return Ok(());
                    }
                }
            }
            if depth.as_ref().is_some_and(Depth::is_deep) && collector.start_in_column().is_some() {
                return Ok(());
            }
            if is_telling && let Some((start, _)) = scanner.remaining() {
                collector.reach_row(&start);
            }
            if collector.has_advanced() && read.is_late() {
                break;
            }
        }
        if is_telling && scanner.remaining().is_none() {
            match request.until {
                Some(bound) => collector.reach(bound),
                None => collector.reach_end(),
            }
        }
        Ok(())
    }
}

struct Request {
    scan: Scan,
    skips: bool,
    /// The cell key at which the scan ends, if that is short of what its [`CellScan`] covers.
    until: Option<Vec<u8>>,
}

impl Request {
    fn new(
        selection: &Selection,
        cells: &CellScan,
        read: &Read,
        skip: u32,
        collector: &Collector,
        in_parts: bool,
    ) -> Self {
        let mut count = cells_a_reply(selection, collector);
        let has_versions = (selection.cells.as_ref()).is_some_and(|it| it.format.has_timestamp);
        if has_versions && cells.single_key().is_some() {
            count = count.max(LEAST_VERSIONS_A_REPLY.min(most_cells(selection, collector)));
        }
        let mut scan = request(selection, cells, read, count);
        let mut filters = key_filters(selection, cells);
        match in_parts {
            true => filters.extend(cell_filters(cells, skip)),
            // HBase 0.94 gives whole rows, and the collector picks the cells.
            false => scan.cells_a_part = None,
        }
        filters.extend((!collector.wants_values()).then_some(Filter::KeyOnly));
        scan.filter = all_of(filters);
        Self {
            scan,
            skips: skip > 0,
            until: None,
        }
    }
}

fn work_of(reply: &Batch) -> Stats {
    let cells: usize = reply.rows.iter().map(|row| row.cells().count()).sum();
    Stats {
        calls: reply.calls,
        rows_scanned: reply.rows_scanned.max(cells as u64),
        bytes_received: reply.bytes_received,
    }
}

fn cells_a_reply(selection: &Selection, collector: &Collector) -> usize {
    collector.room().min(most_cells(selection, collector))
}

fn most_cells(selection: &Selection, collector: &Collector) -> usize {
    match selection.notes.mob_families.get() {
        _ if !collector.wants_values() || !may_be_mob(selection, None) => MOST_CELLS_A_REPLY,
        Some(_) => CELLS_IF_MOB,
        None => CELLS_IF_PERHAPS_MOB,
    }
}

/// Whether the server can skip by columns: true if each column is exactly one selected row.
fn can_skip(selection: &Selection, scan: &CellScan) -> bool {
    let is_newest_of_one_family = (selection.cells.as_ref()).is_some_and(|cells| {
        !cells.format.has_family && !cells.format.has_timestamp && cells.since.is_none()
    });
    is_newest_of_one_family
        && scan.single_key().is_some()
        && scan.has_exact_qualifiers
        && selection.filter.is_empty()
}

/// A scan with `count` cells in each reply, and no filter yet. It never has an upper bound on time,
/// since that would reveal versions beyond the family's limit, which only the newer ones hide.
fn request(selection: &Selection, cells: &CellScan, read: &Read, count: usize) -> Scan {
    let hull = cells.keys.hull_within(&KeyRange::all()).unwrap_or_default();
    let mut scan = scan_for(selection, read, hull);
    (scan.families, scan.single_scanner) = (selection.families.to_vec(), true);
    if let Some(selected) = &selection.cells {
        scan.since = selected.since;
        if selected.format.has_timestamp {
            scan.max_versions = ALL_VERSIONS;
        }
    }
    // HBase limits partial rows, not cells. Across rows, only parts of one cell give an exact count.
    let (cells_a_part, parts) = match cells.single_key() {
        Some(_) => (count, 1),
        None => (1, count),
    };
    (scan.cells_a_part, scan.limit) = (Some(cells_a_part as u32), Some(parts));
    scan
}

fn key_filters(selection: &Selection, scan: &CellScan) -> Vec<Filter> {
    let mut filters = Vec::new();
    if scan.keys.ranges().len() > 1 {
        filters.push(Filter::KeyRanges(bounds(scan.keys.ranges())));
    }
    if !selection.filter.key.is_true() {
        filters.push(Filter::KeyRegex(key_regex(&selection.filter.key)));
    }
    filters
}

fn cell_filters(scan: &CellScan, skip: u32) -> Vec<Filter> {
    let mut filters = Vec::new();
    if scan.families != KeyRange::all() {
        let KeyRange { start, end } = scan.families.clone();
        filters.push(Filter::Families { start, end });
    }
    if !scan.qualifiers.is_all() {
        filters.push(Filter::QualifierRanges(bounds(scan.qualifiers.ranges())));
    }
    filters.extend((skip > 0).then_some(Filter::SkipColumns(skip)));
    filters
}
