//! What a store is asked to write.

use bytes::Bytes;

/// A column's address within a row. Columns sort as HBase sorts them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Column {
    pub family: Bytes,
    pub qualifier: Bytes,
}

impl Column {
    #[inline]
    pub fn is_of(&self, cell: &super::Cell<'_>) -> bool {
        self.qualifier == cell.qualifier && self.family == cell.family
    }
}

/// New values for some columns of one row. `None` deletes every version of its column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowWrite {
    pub key: Vec<u8>,
    pub cells: Vec<(Column, Option<Vec<u8>>)>,
    /// If set, the values get this timestamp, and `None` deletes the versions up to it.
    pub timestamp: Option<i64>,
    /// Whether `None` deletes only the version that has `timestamp`, and no older one.
    pub spares_older: bool,
}

impl RowWrite {
    /// Whether it deletes a cell or, by having no cells, its row.
    pub fn deletes(&self) -> bool {
        self.cells.is_empty() || self.cells.iter().any(|(_, value)| value.is_none())
    }
}
