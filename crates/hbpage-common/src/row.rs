//! Rows and cells, held as HBase sends them.

use std::fmt;

use bytes::Bytes;

use crate::Malformed;
use crate::cell::{self, Cell, CellType};

/// A row key with at least one cell.
///
/// A scanned row shares the buffer of the reply that brought it, so cloning is cheap and keeping
/// one row keeps that whole reply in memory.
#[derive(Clone, PartialEq, Eq)]
pub struct Row {
    /// One or more whole cells with the same key, in `KeyValueCodec` form.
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

    /// The row with all its cells but the first, or `None` if it has no other. Nothing is copied.
    pub fn without_first_cell(&self) -> Option<Row> {
        let mut others = &self.cells[..];
        cell::check(&mut others)?;
        (!others.is_empty()).then(|| Row::from_checked(self.cells.slice_ref(others)))
    }

    /// The row's size on the wire and in memory, in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.cells.len()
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
