//! The embedded store's file, formats 1 to 3: a redb database with these tables.
//!
//! | redb table | Key | Value |
//! |---|---|---|
//! | `hbpage` | `format`, `id` | the format's version; a random id of the file |
//! | `tables` | a table's name | a [`TableEntry`] as JSON |
//! | `rows/NAME` | a row's key | its cells, sorted by family and qualifier |
//! | `cells/NAME` | a [cell key](hbpage_model::raw::cell_key) with family and timestamp | the cell's value |
//!
//! A table has `rows/NAME` or, if it was made for a layout with `cells`, `cells/NAME`. That keeps
//! versions, and a wide row need not be read whole. Format 1 has no such table.
//!
//! In `rows/NAME`, a cell is a big-endian i64 timestamp, then family, qualifier and value, each behind its
//! big-endian u32 length.
//!
//! In format 3, each value of both ends in a big-endian CRC-32 of its key and the rest of it, which
//! starts from the key's length. A file of an earlier format gains them with its first write.

use hbpage_model::raw::Cell;
use redb::TableDefinition;
use serde::{Deserialize, Serialize};

pub(super) const FIRST_VERSION: u64 = 1;
pub(super) const VERSION: u64 = 3;
pub(super) const HEADER: TableDefinition<&str, u64> = TableDefinition::new("hbpage");
pub(super) const TABLES: TableDefinition<&str, &[u8]> = TableDefinition::new("tables");

pub(super) type RowTable<'n> = TableDefinition<'n, &'static [u8], &'static [u8]>;

pub(super) fn rows_name(table: &str) -> String {
    format!("rows/{table}")
}

pub(super) fn cells_name(table: &str) -> String {
    format!("cells/{table}")
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct TableEntry {
    /// Random, and drawn again at each write, so that not even a restored copy repeats another state's.
    pub state: u64,
    pub families: Vec<Vec<u8>>,
    pub splits: Vec<Vec<u8>>,
    /// How many versions it keeps, if it is stored cell by cell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub versions: Option<u32>,
}

pub(super) fn encode_cells<'c>(cells: impl IntoIterator<Item = Cell<'c>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for cell in cells {
        bytes.extend(cell.timestamp.to_be_bytes());
        for part in [cell.family, cell.qualifier, cell.value] {
            bytes.extend((part.len() as u32).to_be_bytes());
            bytes.extend(part);
        }
    }
    bytes
}

/// `None` if the bytes are damaged.
pub(super) fn decode_cells(bytes: &[u8]) -> Option<Vec<Cell<'_>>> {
    cells_of(bytes).collect()
}

/// Gives `None` in place of a damaged cell. What follows that means nothing.
#[inline]
pub(super) fn cells_of(mut bytes: &[u8]) -> impl Iterator<Item = Option<Cell<'_>>> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| take_cell(&mut bytes)))
}

#[inline]
fn take_cell<'c>(bytes: &mut &'c [u8]) -> Option<Cell<'c>> {
    let timestamp = i64::from_be_bytes(bytes.split_off(..8)?.try_into().ok()?);
    let mut part = || {
        let length = u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?);
        bytes.split_off(..length as usize)
    };
    Some(Cell {
        timestamp,
        family: part()?,
        qualifier: part()?,
        value: part()?,
    })
}
