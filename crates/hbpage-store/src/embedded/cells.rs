//! One scan of cells in the embedded store.

use std::time::Instant;

use hbpage_model::Stats;
use hbpage_model::raw::{Cell, KeyRange};

use super::by_cell::{self, Next};
use super::file::{File, FileError, StoredTable, unreadable_row};
use super::format::decode_cells;
use super::rows::give_up_time;
use crate::backend::{Read, Selection};
use crate::cell_rows::{CellScan, Collector};

impl File {
    pub fn scan_cells(
        &self,
        selection: &Selection,
        scan: &CellScan,
        read: &Read,
        collector: &mut Collector,
    ) -> Result<(), FileError> {
        let table = self.stored_table(&selection.table)?;
        let (give_up, room) = (give_up_time(read), collector.room());
        let cells = selection.cells.as_deref();
        let since = cells.and_then(|cells| cells.since);
        let has_versions = cells.is_some_and(|cells| cells.format.has_timestamp);
        let mut work = Stats {
            calls: 1,
            ..Stats::default()
        };
        let mut visit = |key: &[u8], cell: Cell<'_>| {
            work.rows_scanned += 1;
            if work.rows_scanned.is_multiple_of(64) && Instant::now() >= give_up {
                collector.reach_row(key);
                if collector.has_advanced() {
                    return Ok(Next::Stop);
                }
            }
            let families = &selection.families;
            let is_named =
                families.is_empty() || families.iter().any(|family| family == cell.family);
            if !is_named || !scan.families.contains(cell.family) {
                return Ok(Next::Family);
            } else if !scan.qualifiers.contains(cell.qualifier) {
                let from_here = KeyRange::new(cell.qualifier, None);
                let later = scan.qualifiers.overlapping(&from_here).first();
                return Ok(later.map_or(Next::Family, |it| Next::Qualifier(it.start.clone())));
            } else if since.is_some_and(|since| cell.timestamp < since) {
                return Ok(Next::Column);
            }
            work.bytes_received += (key.len() + cell.qualifier.len() + cell.value.len()) as u64;
            Ok(match collector.take(key, cell).map_err(FileError::Ours)? {
                false => Next::Stop,
                true if has_versions => (collector.start_in_column())
                    .map_or(Next::Version, |start| Next::Older(start.to_vec())),
                true => Next::Column,
            })
        };
        let mut has_ended = true;
        for keys in scan.keys.ranges() {
            has_ended = match &table {
                StoredTable::ByCell(table) => by_cell::visit_cells(table, keys, &mut visit)?,
                StoredTable::ByRow(table) => {
                    table.visit(keys, false, |key, cells| visit_row(key, cells, &mut visit))?
                }
            };
            if !has_ended {
                break;
            }
        }
        if has_ended {
            collector.reach_end();
        }
        if collector.room() == room {
            self.ensure_a_family(selection)?;
        }
        selection.progress.add(work);
        Ok(())
    }
}

/// As [`by_cell::visit_cells`], for one row of a table that is stored row by row.
fn visit_row(
    key: &[u8],
    cells: &[u8],
    mut visit: impl FnMut(&[u8], Cell<'_>) -> Result<Next, FileError>,
) -> Result<bool, FileError> {
    let cells = decode_cells(cells).ok_or_else(unreadable_row)?;
    let mut unread = &cells[..];
    while let Some((cell, rest)) = unread.split_first() {
        let passed = match visit(key, *cell)? {
            Next::Version | Next::Older(_) | Next::Column => 0,
            Next::Qualifier(next) => {
                rest.partition_point(|it| it.family == cell.family && *it.qualifier < *next)
            }
            Next::Family => rest.partition_point(|it| it.family == cell.family),
            Next::Stop => return Ok(false),
        };
        unread = &rest[passed..];
    }
    Ok(true)
}
