//! Steps through the cells of one file, markers and old versions too.

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use hbpage_common::Result;

use super::path::IndexPath;
use super::{Reading, successor};
use crate::file::Buffers;
use crate::file::cells::{DataBlock, Place, StoredCell};
use crate::file::encoding::OUT_OF_ORDER;

pub(super) struct Cursor<'s> {
    pub path: IndexPath<'s>,
    pub block: Arc<DataBlock>,
    /// Where `block` is in the file.
    offset: Option<u64>,
    buffers: Buffers,
    /// How many blocks in a row were read, which tells how far to read ahead.
    streak: u64,
    /// The cursor is done at this row.
    end: Option<Vec<u8>>,
    /// How many of the block's rows come before `end`.
    rows_before_end: usize,
    row: usize,
    cell: usize,
    /// Whether it stands in the row that the scanner is at.
    pub is_on_row: bool,
}

impl<'s> Cursor<'s> {
    pub fn new(path: IndexPath<'s>) -> Self {
        Self {
            path,
            block: Arc::default(),
            offset: None,
            buffers: Buffers::default(),
            streak: 0,
            end: None,
            rows_before_end: 0,
            row: 0,
            cell: 0,
            is_on_row: false,
        }
    }

    /// `None` once the cursor is done.
    #[inline]
    pub fn row(&self) -> Option<&[u8]> {
        (self.row < self.rows_before_end).then(|| self.block.key(self.row))
    }

    /// The cursor must not be done.
    #[inline]
    pub fn cell(&self) -> (&[u8], &StoredCell) {
        let cell = &self.block.cells[self.cell];
        (cell.qualifier.of(&self.block.bytes), cell)
    }

    /// Sorts the cells of a row as HBase does.
    #[inline]
    pub fn order(&self) -> (&[u8], Reverse<(i64, u8, i64)>) {
        let (qualifier, cell) = self.cell();
        let sequence = self.path.file.cells_sequence.unwrap_or(cell.sequence);
        (qualifier, Reverse((cell.timestamp, cell.kind, sequence)))
    }

    /// All the cells of the row that the cursor has just entered, if they are plain puts in one block.
    #[inline]
    pub fn plain_row(&self) -> Option<&[StoredCell]> {
        let block = &*self.block;
        let next = block.rows.get(self.row + 1)?;
        (block.rows[self.row].is_plain).then(|| &block.cells[self.cell..next.first_cell as usize])
    }

    /// Goes to the first row from `start` on, and will be done at `end`.
    pub fn begin(&mut self, start: &[u8], end: Option<&[u8]>, reading: &mut Reading) -> Result<()> {
        let (start, end) = (self.path.entry).map_or((start, end), |it| it.clip(start, end));
        self.begin_at(Place::before(start), end, reading)
    }

    pub fn begin_at(
        &mut self,
        place: Place,
        end: Option<&[u8]>,
        reading: &mut Reading,
    ) -> Result<()> {
        (self.rows_before_end, self.streak, self.is_on_row) = (0, 0, false);
        if !self.path.file.overlaps(place.row, end) {
            return Ok(());
        }
        self.end = end.map(Vec::from);
        self.seek(place, reading)
    }

    /// Goes to the first cell after `place`.
    pub fn seek(&mut self, place: Place, reading: &mut Reading) -> Result<()> {
        self.path.seek(|block| block.entry_for(place))?;
        while self.enter_block(reading)? {
            (self.row, self.cell) = self.block.find(place);
            if self.row < self.block.rows.len() || !self.path.step(false)? {
                break;
            }
        }
        self.is_on_row &= self.row() == Some(place.row);
        Ok(())
    }

    /// Goes to the next cell. The cursor stands in the row `key`.
    #[inline]
    pub fn next_cell(&mut self, key: &[u8], reading: &mut Reading) -> Result<()> {
        self.cell += 1;
        if self.cell == self.block.cells.len() {
            return self.next_block(key, reading);
        } else if self.cell == self.block.cells_of(self.row).end {
            (self.row, self.is_on_row) = (self.row + 1, false);
        }
        Ok(())
    }

    /// Passes what is left of the row `key`, in which the cursor stands.
    #[inline]
    pub fn next_row(&mut self, key: &[u8], reading: &mut Reading) -> Result<()> {
        match self.block.rows.get(self.row + 1) {
            Some(next) => {
                (self.row, self.cell) = (self.row + 1, next.first_cell as usize);
                self.is_on_row = false;
                Ok(())
            }
            None => self.leave_last_row(key, reading),
        }
    }

    /// The block's last row may go on through any number of blocks, which the index passes over.
    #[cold]
    fn leave_last_row(&mut self, key: &[u8], reading: &mut Reading) -> Result<()> {
        self.seek(Place::before(&successor(key)), reading)?;
        self.is_on_row = false;
        Ok(())
    }

    fn next_block(&mut self, key: &[u8], reading: &mut Reading) -> Result<()> {
        self.rows_before_end = 0;
        if self.path.step(false)? {
            self.enter_block(reading)?;
        }
        match self.row().map(|row| row.cmp(key)) {
            Some(Ordering::Less) => return Err(self.path.file.error(OUT_OF_ORDER)),
            order => self.is_on_row = order == Some(Ordering::Equal),
        }
        Ok(())
    }

    /// Goes to the first cell of the block that the path leads to. False if that lies past the end.
    fn enter_block(&mut self, reading: &mut Reading) -> Result<bool> {
        (self.row, self.cell, self.rows_before_end) = (0, 0, 0);
        if (self.end.as_deref()).is_some_and(|end| self.path.row() >= end) {
            return Ok(false);
        }
        self.load(reading)?;
        self.rows_before_end = self.block.rows_before(self.end.as_deref());
        Ok(true)
    }

    /// The file's last row from `start` to `end`. The cursor must begin afresh afterward.
    pub fn last_row(
        &mut self,
        start: &[u8],
        end: Option<&[u8]>,
        reading: &mut Reading,
    ) -> Result<Option<&[u8]>> {
        let (start, end) = (self.path.entry).map_or((start, end), |it| it.clip(start, end));
        if !self.path.file.overlaps(start, end) {
            return Ok(None);
        }
        self.path.seek(|block| block.entry_before(end))?;
        loop {
            self.streak = 0;
            self.load(reading)?;
            if let Some(row) = self.block.rows_before(end).checked_sub(1) {
                return Ok(Some(self.block.key(row)).filter(|key| *key >= start));
            } else if !self.path.step(true)? {
                return Ok(None);
            }
        }
    }

    fn load(&mut self, reading: &mut Reading) -> Result<()> {
        let Self { path, buffers, .. } = self;
        let extent = path.extent();
        if self.offset.take() != Some(extent.offset) {
            let ahead = || {
                let expected = (reading.expected_bytes as f64 / path.file.expansion) as u64;
                let more = expected.max(2 * self.streak * extent.size as u64);
                let ahead = extent.end().saturating_add(more.min(reading.most_ahead));
                ahead.min(path.offset_after(self.end.as_deref()))
            };
            let rules = path.snapshot.tag_rules;
            let mut read = |mut block| {
                (path.file).data_block(extent, rules, &mut block, buffers, ahead)?;
                Ok(block)
            };
            self.block = if reading.keeps_blocks {
                let id = (path.id, extent.offset);
                (path.snapshot.caches.data_blocks).get_or(id, || read(DataBlock::default()))?
            } else {
                let spare = Arc::get_mut(&mut self.block).map(std::mem::take);
                Arc::new(read(spare.unwrap_or_default())?)
            };
            self.streak += 1;
            reading.work.stored_bytes += extent.size as u64;
            reading.work.decoded_bytes += self.block.bytes.len() as u64;
        }
        self.offset = Some(extent.offset);
        Ok(())
    }
}
