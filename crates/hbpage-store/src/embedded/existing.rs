//! Writes that must not make a row.

use hbpage_model::raw::{Column, RowWrite};
use redb::ReadableTable;

use super::file::entries::{self, WriteTable};
use super::file::{File, FileError, save_entry, stored_name, unreadable_row};
use super::format::{RowTable, TABLES, decode_cells};
use super::{by_cell, by_row};

impl File {
    /// See [`Writes::write_existing`](crate::write::Writes::write_existing).
    pub fn write_existing(
        &self,
        table: &str,
        rows: &[(RowWrite, Column)],
    ) -> Result<Vec<bool>, FileError> {
        self.change(|transaction| {
            let entry = self.entry_in(&transaction.open_table(TABLES)?, table)?;
            let mut stored = transaction.open_table(RowTable::new(&stored_name(table, &entry)))?;
            let (now, mut written) = (jiff::Timestamp::now().as_millisecond(), Vec::new());
            for (write, witness) in rows {
                let exists = has_cell(&stored, entry.versions.is_some(), &write.key, witness)?;
                written.push(exists);
                match entry.versions {
                    _ if !exists => continue,
                    Some(versions) => by_cell::write(&mut stored, write, now, versions)?,
                    None => by_row::write(&mut stored, write, now)?,
                }
            }
            save_entry(transaction, table, entry).map(|()| written)
        })
    }
}

fn has_cell(
    stored: &WriteTable<'_>,
    is_by_cell: bool,
    key: &[u8],
    column: &Column,
) -> Result<bool, FileError> {
    if is_by_cell {
        let versions = by_cell::starting_with(&[key, &column.family, &column.qualifier]);
        return Ok(stored.range(by_cell::bounds(&versions))?.next().is_some());
    }
    let row = entries::get(stored, key)?;
    let cells = decode_cells(&row).ok_or_else(unreadable_row)?;
    Ok(cells.iter().any(|cell| column.is_of(cell)))
}
