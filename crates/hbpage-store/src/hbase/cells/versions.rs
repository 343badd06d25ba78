//! Reads from the middle of a column with very many versions.
//!
//! A scan starts at a column's newest version. An upper bound on time would not help: the server
//! would still step through the newer versions, and no longer count them against the family's limit,
//! so it would show those past it. Instead one scan lists the timestamps that a reader sees, only as
//! far as they are needed, and values are fetched by naming their timestamps.

use hbpage_hbase::Filter;
use hbpage_model::Result;
use hbpage_model::raw::cell_key::CellKeyFormat;
use hbpage_model::raw::{Cell, KeyRange, prefix_end, successor};

use super::{MOST_CELLS_A_REPLY, Request, cells_a_reply, request, work_of};
use crate::backend::{Read, Selection};
use crate::cell_rows::{CellScan, Collector};
use crate::deep_columns::{DeepColumn, VersionList};
use crate::hbase::HBase;

/// Below this many versions, scanning past them is cheaper than listing their timestamps.
const DEEP_VERSIONS: usize = 1000;

/// Counts consecutive versions of one column in a scan, to notice a very deep column.
pub(super) struct Depth {
    format: CellKeyFormat,
    column: Vec<u8>,
    next_column: Vec<u8>,
    versions: usize,
}

impl Depth {
    /// `None` if versions are not read.
    pub fn of(selection: &Selection) -> Option<Self> {
        let format = selection.cells.as_ref()?.format;
        format.has_timestamp.then(|| Self {
            format,
            column: Vec::new(),
            next_column: Vec::new(),
            versions: 0,
        })
    }

    pub fn count(&mut self, selection: &Selection, key: &[u8], cell: &Cell<'_>) {
        self.next_column.clear();
        self.format.write_column(key, cell, &mut self.next_column);
        if self.next_column != self.column {
            std::mem::swap(&mut self.column, &mut self.next_column);
            self.versions = 0;
        }
        self.versions += 1;
        if self.versions == DEEP_VERSIONS {
            selection.notes.deep_columns.add(self.format, key, cell);
        }
    }

    pub fn is_deep(&self) -> bool {
        self.versions >= DEEP_VERSIONS
    }
}

impl HBase {
    /// Feeds the collector the next versions of `column`. `ahead` must start within that column.
    pub(super) async fn collect_versions(
        &self,
        selection: &Selection,
        column: &DeepColumn,
        ahead: &KeyRange,
        read: &Read,
        collector: &mut Collector,
    ) -> Result<()> {
        let is_passed = |timestamp: &i64| column.cell_key(*timestamp) < ahead.start;
        let mut list = column.list.lock().await;
        while !list.is_whole && list.timestamps.last().is_none_or(is_passed) {
            self.lengthen(&mut list, selection, column, read).await?;
        }
        let unread = &list.timestamps[list.timestamps.partition_point(is_passed)..];
        let count = unread.partition_point(|at| ahead.ends_after(&column.cell_key(*at)));
        let wanted = unread[..count.min(cells_a_reply(selection, collector))].to_vec();
        let until = match (unread.get(wanted.len()), wanted.last()) {
            (Some(next), _) => column.cell_key(*next),
            (None, Some(last)) if !list.is_whole => successor(&column.cell_key(*last)),
            // The prefix ends in `00 01`, so `prefix_end` always has an answer.
            (None, _) => prefix_end(&column.prefix).unwrap_or_default(),
        };
        drop(list);

        if collector.wants_values() && !wanted.is_empty() {
            // Ask for one cell too many, so that the same reply shows that the scan has ended.
            let mut scan = request(selection, &only(column), read, wanted.len() + 1);
            scan.families.clear();
            let (family, qualifier) = (column.family.clone(), column.qualifier.clone());
            scan.columns = vec![(family.into(), qualifier.into())];
            scan.filter = Some(Filter::Timestamps(wanted));
            let request = Request {
                scan,
                skips: false,
                until: Some(until),
            };
            return self.collect(selection, request, read, collector).await;
        }
        for timestamp in wanted {
            let cell = Cell {
                family: &column.family,
                qualifier: &column.qualifier,
                timestamp,
                value: &[],
            };
            if !collector.take(&column.key, cell)? {
                return Ok(());
            }
        }
        collector.reach(until);
        Ok(())
    }

    /// Fetches one more reply of timestamps, and appends them to the list.
    async fn lengthen(
        &self,
        list: &mut VersionList,
        selection: &Selection,
        column: &DeepColumn,
        read: &Read,
    ) -> Result<()> {
        let scanner = list.scanner.get_or_insert_with(|| {
            // The scanner outlives this read, and so takes none of its limits.
            let (cells, mut like) = (only(column), Read::of_keys(KeyRange::all()));
            like.cache_blocks = read.cache_blocks;
            let mut scan = request(selection, &cells, &like, MOST_CELLS_A_REPLY);
            let mut filters = super::cell_filters(&cells, 0);
            filters.push(Filter::KeyOnly);
            scan.filter = Some(Filter::All(filters));
            self.client.scan(scan)
        });
        let reply = scanner.next().await?;
        list.is_whole = scanner.remaining().is_none();
        let Some(reply) = reply else {
            list.scanner = None;
            return Ok(());
        };
        selection.progress.add(work_of(&reply));
        for cell in reply.rows.iter().flat_map(|row| row.cells()) {
            if (list.timestamps.last()).is_none_or(|last| cell.timestamp < *last) {
                list.timestamps.push(cell.timestamp);
            }
        }
        Ok(())
    }
}

fn only(column: &DeepColumn) -> CellScan {
    CellScan {
        keys: KeyRange::point(&column.key).into(),
        families: KeyRange::point(&column.family),
        qualifiers: KeyRange::point(&column.qualifier).into(),
        has_exact_qualifiers: true,
        covers: KeyRange::prefix(&column.prefix),
    }
}
