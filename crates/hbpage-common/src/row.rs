//! Rows and cells, held as HBase sends them.

use std::fmt;

use bytes::Bytes;

use crate::Malformed;
use crate::cell::{self, Cell, CellType};

/// A row key with at least one cell.
///
/// A scanned row shares the buffer of the reply that brought it, so cloning is cheap and keeping
/// one row keeps that whole reply in memory.
#[derive(Clone, Eq)]
pub struct Row {
    /// One or more whole cells in `KeyValueCodec` form. All but the first may have an empty key.
    cells: Bytes,
}

impl Row {
    /// Builds a row from cells, which keep their order.
    ///
    /// Gives `None` if there is no cell, or if the key (32,767 bytes), a family (127 bytes) or a
    /// cell (2 GiB) is longer than HBase allows.
    pub fn from_cells<'a>(key: &[u8], cells: impl IntoIterator<Item = Cell<'a>>) -> Option<Row> {
        let mut block = Vec::new();
        for cell in cells {
            cell::write(&mut block, key, cell, CellType::Put)?;
        }
        (!block.is_empty()).then(|| Row::from_checked(block.into()))
    }

    /// Takes a row of `count` cells off the front of `rest`, which lies within `block`.
    #[inline]
    #[doc(hidden)]
    pub fn take(block: &Bytes, rest: &mut &[u8], count: u32) -> Result<Row, Malformed> {
        let from_here = *rest;
        let mut next_key = || cell::check(rest);
        let key = next_key().filter(|_| count > 0).ok_or("a damaged cell")?;
        if !(1..count).all(|_| next_key() == Some(key)) {
            return Err("a damaged cell");
        }
        let cells = &from_here[..from_here.len() - rest.len()];
        Ok(Row::from_checked(block.slice_ref(cells)))
    }

    /// The caller has checked that `cells` holds one or more whole cells with the same key.
    #[doc(hidden)]
    pub fn from_checked(cells: Bytes) -> Row {
        Row { cells }
    }

    /// The cells as they came, for joining the pieces of a row.
    #[doc(hidden)]
    pub fn encoded(&self) -> &[u8] {
        &self.cells
    }

    /// The row key.
    #[inline]
    pub fn key(&self) -> &[u8] {
        cell::first_key(&self.cells)
    }

    /// The cells. Those of a scanned row are ordered by family, then qualifier.
    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        cell::of_one_row(&self.cells)
    }

    /// The row with all its cells but the first, or `None` if it has no other.
    pub fn without_first_cell(&self) -> Option<Row> {
        let mut others = &self.cells[..];
        cell::check(&mut others)?;
        match cell::check(&mut { others })? {
            [] => Row::from_cells(self.key(), self.cells().skip(1)),
            _ => Some(Row::from_checked(self.cells.slice_ref(others))),
        }
    }

    /// The row's size on the wire and in memory, in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.cells.len()
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.cells == other.cells || (self.key() == other.key() && self.cells().eq(other.cells()))
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row({}", self.key().escape_ascii())?;
        for cell in self.cells() {
            write!(
                f,
                ", {}:{}@{}={}",
                cell.family.escape_ascii(),
                cell.qualifier.escape_ascii(),
                cell.timestamp,
                cell.value.escape_ascii()
            )?;
        }
        f.write_str(")")
    }
}

/// Builds rows that share one buffer, and spell their keys only once.
#[derive(Default)]
pub struct RowsBuilder {
    buffer: Vec<u8>,
    /// Where each finished row ends.
    ends: Vec<usize>,
    /// Where the unfinished row begins.
    start: usize,
}

impl RowsBuilder {
    /// With room for rows of this many bytes in all.
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            buffer: Vec::with_capacity(bytes),
            ..Self::default()
        }
    }

    /// Adds and finishes a row with the cells of `row`. `None` if the key is longer than HBase allows.
    #[inline]
    pub fn push_row(&mut self, key: &[u8], row: &Row) -> Option<()> {
        row.cells().try_for_each(|cell| self.push(key, cell))?;
        self.keep_row();
        Some(())
    }

    /// Adds a cell to the unfinished row. `None` if a part is longer than HBase allows.
    #[inline]
    pub fn push(&mut self, key: &[u8], cell: Cell) -> Option<()> {
        let key = if self.has_cells() { &[] } else { key };
        cell::write(&mut self.buffer, key, cell, CellType::Put)
    }

    /// Whether the unfinished row has a cell.
    #[inline]
    pub fn has_cells(&self) -> bool {
        self.buffer.len() > self.start
    }

    /// The cells of the unfinished row.
    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        cell::of_one_row(&self.buffer[self.start..])
    }

    /// Finishes the row, if it has a cell.
    #[inline]
    pub fn keep_row(&mut self) {
        if self.has_cells() {
            self.start = self.buffer.len();
            self.ends.push(self.start);
        }
    }

    /// Forgets the unfinished row.
    #[inline]
    pub fn drop_row(&mut self) {
        self.buffer.truncate(self.start);
    }

    /// How many rows are finished.
    #[inline]
    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    /// Their size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.start
    }

    /// The finished rows.
    pub fn finish(self) -> Vec<Row> {
        let (buffer, mut start) = (Bytes::from(self.buffer), 0);
        let row = |end| Row::from_checked(buffer.slice(std::mem::replace(&mut start, end)..end));
        self.ends.into_iter().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_spells_its_key_once_is_like_any_other() {
        let cells = [b"a", b"b", b"c"].map(|name| Cell {
            family: b"d",
            qualifier: name,
            timestamp: 7,
            value: name,
        });
        let mut builder = RowsBuilder::default();
        for key in [b"k1", b"k2", b"k3"] {
            cells
                .iter()
                .for_each(|cell| builder.push(key, *cell).unwrap());
            match key {
                b"k2" => builder.drop_row(),
                _ => builder.keep_row(),
            }
        }
        let (built, plain) = (builder.finish(), |key| Row::from_cells(key, cells).unwrap());
        assert_eq!(built, [plain(b"k1"), plain(b"k3")]);
        assert!(built[0].size() < plain(b"k1").size());
        assert_eq!(
            built[1].without_first_cell(),
            plain(b"k3").without_first_cell()
        );
    }
}
