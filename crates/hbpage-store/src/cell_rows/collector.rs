//! Collects the cells of one read as rows, and tracks how far the read has got. No I/O.

use hbpage_model::raw::cell_key::{self, CellRow};
use hbpage_model::raw::{Cell, KeyRange, Projection, StoredRow};
use hbpage_model::value::quote_bytes;
use hbpage_model::{Error, ErrorKind, Result};

use super::CellScan;
use crate::backend::{Batch, Read, Selection};

pub(crate) struct Collector {
    selection: Selection,
    wants_values: bool,
    limit: usize,
    max_bytes: usize,
    rows: Vec<StoredRow>,
    bytes: usize,
    /// How many rows the store passed over before `rows`.
    pub skipped: u64,
    /// What is left of the read's window. `None` once all is read.
    unread: Option<KeyRange>,
    /// The cell keys that the current scan covers.
    covers: KeyRange,
    cell_key: Vec<u8>,
    /// Whether the last cell, `cell_key`, lay before the window.
    was_early: bool,
    buffer: Vec<u8>,
}

impl Collector {
    pub(super) fn new(selection: &Selection, read: &Read) -> Self {
        Self {
            selection: selection.clone(),
            wants_values: read.projection != Projection::Keys,
            limit: read.limit,
            max_bytes: read.max_bytes,
            rows: Vec::new(),
            bytes: 0,
            skipped: 0,
            unread: Some(read.window.clone()),
            covers: KeyRange::all(),
            cell_key: Vec::new(),
            was_early: false,
            buffer: Vec::new(),
        }
    }

    pub(super) fn begin(&mut self, scan: &CellScan) {
        self.covers = scan.covers.clone();
    }

    pub(super) fn rest(&self) -> Option<KeyRange> {
        self.unread.clone().filter(|unread| !unread.is_empty())
    }

    pub(super) fn into_batch(self) -> Batch {
        let is_selected = |rest: &KeyRange| !self.selection.ranges.overlapping(rest).is_empty();
        Batch {
            rest: self.rest().filter(is_selected),
            skipped: self.skipped,
            rows: self.rows,
        }
    }

    pub fn wants_values(&self) -> bool {
        self.wants_values
    }

    /// How many more rows fit within the read's limit.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.rows.len())
    }

    pub fn is_full(&self) -> bool {
        self.room() == 0 || self.bytes >= self.max_bytes
    }

    /// Whether the current scan has made any progress.
    pub fn has_advanced(&self) -> bool {
        (self.unread.as_ref()).is_none_or(|unread| unread.start > self.covers.start)
    }

    /// Takes the scan's next cell. Returns false if the scan should stop.
    #[inline]
    pub fn take(&mut self, key: &[u8], mut cell: Cell<'_>) -> Result<bool> {
        let (Some(cells), Some(unread)) = (&self.selection.cells, &mut self.unread) else {
            return Ok(false);
        };
        let cell_key = &mut self.cell_key;
        cell_key.clear();
        cells.format.write(key, &cell, cell_key);
        self.was_early = *cell_key < unread.start;
        if self.was_early {
            return Ok(true);
        } else if !self.covers.ends_after(cell_key) {
            self.reach_end();
            return Ok(false);
        }
        unread.start.clone_from(cell_key);
        unread.start.push(0);
        if self.selection.ranges.contains(cell_key)
            && cells.qualifiers.contains(cell.qualifier)
            && self.selection.filter.accepts_key(key)
        {
            if !self.wants_values {
                cell.value = &[];
            }
            let row = CellRow::pack(cell_key, key, cell, &mut self.buffer)
                .ok_or_else(|| too_long(key))?;
            self.bytes += row.size();
            self.rows.push(row);
        }
        Ok(!self.is_full())
    }

    /// What the current scan has yet to read.
    pub fn ahead(&self) -> Option<KeyRange> {
        (self.unread.as_ref()).map(|unread| unread.intersect(&self.covers))
    }

    /// If the last cell was too new a version of the column in which the window starts, returns
    /// where in that column it starts: an inverted timestamp, or a part of one.
    pub fn start_in_column(&self) -> Option<&[u8]> {
        let has_versions = self.selection.cells.as_ref()?.format.has_timestamp;
        let (column, _) =
            (self.cell_key.split_last_chunk::<8>()).filter(|_| self.was_early && has_versions)?;
        self.unread.as_ref()?.start.strip_prefix(column)
    }

    /// Notes that the scan has given all its cells in the rows before `key`.
    pub fn reach_row(&mut self, key: &[u8]) {
        self.reach(cell_key::bound_before(key));
    }

    /// Notes that the scan has given all its cells before the cell key `bound`.
    pub fn reach(&mut self, bound: Vec<u8>) {
        match &mut self.unread {
            _ if !self.covers.ends_after(&bound) => self.reach_end(),
            Some(unread) if bound > unread.start => unread.start = bound,
            _ => {}
        }
    }

    /// Notes that the scan has given all its cells.
    pub fn reach_end(&mut self) {
        self.unread = (self.unread.take()).and_then(|unread| unread.beyond(&self.covers, false));
    }
}

#[cold]
fn too_long(key: &[u8]) -> Error {
    let message = format!(
        "a cell of the row {} has a key and qualifier of over 32 KiB together, which cannot be paged; leave the row out by a condition on its key",
        quote_bytes(key)
    );
    Error::new(ErrorKind::Store, message)
}
