//! A data block once it is decoded, whatever its encoding was.

use std::cmp::Reverse;
use std::ops::Range;

use super::tags::Tagged;
use crate::input::Span;

/// The types of cell. Among cells with one timestamp, the greater type comes first.
pub(crate) const PUT: u8 = 4;
pub(crate) const DELETE_VERSION: u8 = 8;
pub(crate) const DELETE_FAMILY_VERSION: u8 = 10;
pub(crate) const DELETE_COLUMN: u8 = 12;
pub(crate) const DELETE_FAMILY: u8 = 14;

/// A place among the cells of a family, just before all that have this key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place<'a> {
    pub row: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: Reverse<i64>,
}

impl<'a> Place<'a> {
    pub fn new(row: &'a [u8], qualifier: &'a [u8], timestamp: i64) -> Self {
        Self {
            row,
            qualifier,
            timestamp: Reverse(timestamp),
        }
    }

    pub fn before(row: &'a [u8]) -> Self {
        Self::new(row, &[], i64::MAX)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct StoredCell {
    pub qualifier: Span,
    pub value: Span,
    pub timestamp: i64,
    pub sequence: i64,
    pub kind: u8,
    pub tags: Tagged,
}

/// As much of a row as lies in this block.
#[derive(Clone, Copy)]
pub(crate) struct StoredRow {
    pub key: Span,
    pub first_cell: u32,
    /// All its cells here are puts that have not expired, and hold their own values.
    pub is_plain: bool,
}

/// Once decoded it has a row, its rows ascend, and each has a cell.
#[derive(Default)]
pub(crate) struct DataBlock {
    /// The block's body, followed by the keys and qualifiers that it spells only in parts.
    pub bytes: Vec<u8>,
    pub rows: Vec<StoredRow>,
    pub cells: Vec<StoredCell>,
    /// The tables that its MOB references name.
    pub mob_tables: Vec<Vec<u8>>,
}

impl DataBlock {
    #[inline]
    pub fn key(&self, row: usize) -> &[u8] {
        self.rows[row].key.of(&self.bytes)
    }

    /// Where the cells of a row are in `cells`.
    #[inline]
    pub fn cells_of(&self, row: usize) -> Range<usize> {
        let next = self.rows.get(row + 1);
        self.rows[row].first_cell as usize
            ..next.map_or(self.cells.len(), |it| it.first_cell as usize)
    }

    /// How many rows come before `end`.
    pub fn rows_before(&self, end: Option<&[u8]>) -> usize {
        end.map_or(self.rows.len(), |end| {
            (self.rows).partition_point(|row| row.key.of(&self.bytes) < end)
        })
    }

    /// The row and the cell that follow `place`. The row is past the last if there is no such cell.
    pub fn find(&self, place: Place) -> (usize, usize) {
        let row = self.rows_before(Some(place.row));
        if row == self.rows.len() {
            return (row, self.cells.len());
        }
        let (key, cells) = (self.key(row), self.cells_of(row));
        let passed = self.cells[cells.clone()].partition_point(|cell| {
            Place::new(key, cell.qualifier.of(&self.bytes), cell.timestamp) < place
        });
        (
            row + usize::from(passed == cells.len()),
            cells.start + passed,
        )
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity()
            + self.rows.capacity() * size_of::<StoredRow>()
            + self.cells.capacity() * size_of::<StoredCell>()
    }
}
