//! Tables that are stored row by row, with the newest version of each cell.

use std::collections::BTreeMap;

use hbpage_model::raw::{Cell, RowWrite};

use super::file::entries::{self, WriteTable};
use super::file::{FileError, unreadable_row};
use super::format::{decode_cells, encode_cells};

pub(super) fn write(
    table: &mut WriteTable<'_>,
    write: &RowWrite,
    now: i64,
) -> Result<(), FileError> {
    let old = match write.cells.is_empty() {
        true => Vec::new(),
        false => entries::get(table, &write.key)?,
    };
    let old = decode_cells(&old).ok_or_else(unreadable_row)?;
    let mut cells: BTreeMap<_, _> = (old.into_iter())
        .map(|cell| ((cell.family, cell.qualifier), cell))
        .collect();
    for (column, value) in &write.cells {
        let (family, qualifier) = (&*column.family, &*column.qualifier);
        let kept = cells.get(&(family, qualifier)).map(|cell| cell.timestamp);
        match (value, write.timestamp.zip(kept)) {
            // It names a version that is not the one kept.
            (Some(_), Some((given, kept))) if given < kept => {}
            (None, Some((given, kept))) if given < kept || (given > kept && write.spares_older) => {
            }
            (Some(value), _) => {
                let timestamp = write.timestamp.unwrap_or(now);
                let cell = Cell {
                    family,
                    qualifier,
                    timestamp,
                    value,
                };
                cells.insert((family, qualifier), cell);
            }
            (None, _) => drop(cells.remove(&(family, qualifier))),
        }
    }
    if cells.is_empty() {
        table.remove(write.key.as_slice())?;
    } else {
        entries::insert(table, &write.key, &encode_cells(cells.into_values()))?;
    }
    Ok(())
}
