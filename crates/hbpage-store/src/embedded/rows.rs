//! Reads a window of rows.

use std::time::{Duration, Instant};

use hbpage_model::Stats;
use hbpage_model::raw::StoredRow;

use super::by_cell;
use super::file::entries::next_from;
use super::file::{File, FileError, StoredTable, unreadable_row};
use super::format::cells_of;
use crate::backend::{Batch, Read, Selection};
use crate::gather::Gatherer;

/// A read cannot be cancelled, so it gives up its thread after this long.
const LONGEST_READ: Duration = Duration::from_millis(100);

impl File {
    pub fn read(&self, selection: &Selection, read: &Read) -> Result<Batch, FileError> {
        let (table, give_up) = (self.stored_table(&selection.table)?, give_up_time(read));
        let (mut rows, mut rest, mut scanned) = (Gatherer::new(&selection.filter, read), None, 0);
        let mut visit = |key: &[u8], cells: &[u8]| {
            scanned += 1;
            if rows.accepts_key(key) {
                gather(selection, read, key, cells, &mut rows)?;
            }
            let stops = rows.is_full() || (scanned % 64 == 0 && Instant::now() >= give_up);
            if stops {
                rest = read.window.past(key, read.reverse);
            }
            Ok(!stops)
        };
        let mut ranges = selection.ranges.overlapping(&read.window).iter();
        while let Some(range) = next_from(&mut ranges, read.reverse) {
            let range = range.intersect(&read.window);
            let has_ended = match &table {
                StoredTable::ByRow(table) => table.visit(&range, read.reverse, &mut visit)?,
                StoredTable::ByCell(table) => {
                    by_cell::visit_rows(table, &range, read.reverse, &mut visit)?
                }
            };
            if !has_ended {
                break;
            }
        }
        let batch = rows.finish();
        if batch.rows.is_empty() {
            self.ensure_a_family(selection)?;
        }
        selection.progress.add(Stats {
            calls: 1,
            rows_scanned: scanned,
            bytes_received: batch.rows.iter().map(StoredRow::size).sum::<usize>() as u64,
        });
        Ok(Batch { rest, ..batch })
    }
}

/// When a read that starts now ends, once it has got anywhere.
pub(super) fn give_up_time(read: &Read) -> Instant {
    let soon = Instant::now() + LONGEST_READ;
    read.deadline.map_or(soon, |deadline| deadline.min(soon))
}

fn gather(
    selection: &Selection,
    read: &Read,
    key: &[u8],
    stored: &[u8],
    rows: &mut Gatherer<'_>,
) -> Result<(), FileError> {
    let families = &selection.families;
    for cell in cells_of(stored) {
        let cell = cell.ok_or_else(unreadable_row)?;
        if (families.is_empty() || families.iter().any(|family| family == cell.family))
            && read.since.is_none_or(|since| cell.timestamp >= since)
        {
            if rows.offer(&cell) {
                rows.add(key, cell).map_err(FileError::Ours)?;
            }
            if !rows.lacks_cells() {
                break;
            }
        }
    }
    rows.end_row(key).map_err(FileError::Ours)
}
