//! What the unit tests of several crates share.

use super::Layout;
use crate::raw::{Cell, RowWrite, StoredRow};

/// One of the repository's example layouts.
pub fn example(name: &str) -> Layout {
    Layout::load(format!(
        "{}/../../layouts/{name}.toml",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// The row that a write makes.
pub fn stored(write: &RowWrite) -> StoredRow {
    let cells = write.cells.iter().filter_map(|(column, value)| {
        Some(Cell {
            family: &column.family,
            qualifier: &column.qualifier,
            timestamp: 1,
            value: value.as_ref()?,
        })
    });
    StoredRow::from_cells(&write.key, cells).unwrap()
}
