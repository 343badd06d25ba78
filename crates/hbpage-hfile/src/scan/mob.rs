//! Fetches the large values that a MOB family keeps in files of their own.

use hbpage_common::{Cell, Result};

use super::cursor::Cursor;
use super::path::IndexPath;
use super::{Reading, successor};
use crate::file::cells::Place;
use crate::input::Fault;
use crate::manifest::mob_path;
use crate::snapshot::Snapshot;

/// A cell that a read shows. Its value is fetched only if it is asked for.
pub struct Found<'a, 's> {
    /// The key of its row.
    pub row: &'a [u8],
    pub(super) stored: Cell<'a>,
    /// If the stored value is only a reference: what fetches the real one, and the table that wrote it.
    pub(super) mob: Option<(&'a mut Mobs<'s>, &'a [u8])>,
}

impl<'a> Found<'a, '_> {
    /// The cell with an empty value.
    #[inline]
    pub fn without_value(&self) -> Cell<'a> {
        Cell {
            value: &[],
            ..self.stored
        }
    }

    /// The whole cell.
    #[inline]
    pub fn with_value(self) -> Result<Cell<'a>> {
        let value = match self.mob {
            None => self.stored.value,
            Some((mobs, table)) => mobs.value(table, self.row, self.stored)?,
        };
        Ok(Cell {
            value,
            ..self.stored
        })
    }
}

pub(super) struct Mobs<'s> {
    snapshot: &'s Snapshot,
    /// In the file of the last value.
    cursor: Option<Cursor<'s>>,
    pub reading: Reading,
}

impl<'s> Mobs<'s> {
    pub fn new(snapshot: &'s Snapshot) -> Self {
        Self {
            snapshot,
            cursor: None,
            // Neighbouring rows take turns among the files, so each file's last block must stay.
            reading: Reading {
                keeps_blocks: true,
                ..Reading::default()
            },
        }
    }

    /// A reference is the value's length, in 4 bytes, and the name of a file that has it under the
    /// same key.
    fn value(&mut self, table: &[u8], row: &[u8], reference: Cell) -> Result<&[u8]> {
        let manifest = &self.snapshot.manifest;
        let (length, name) = reference
            .value
            .split_first_chunk()
            .unwrap_or((&[0; 4], &[]));
        let path = mob_path(table, reference.family, name).ok_or_else(|| {
            let fault = Fault::Damaged("a cell's reference to a MOB file cannot be read");
            fault.in_file(&format!("the snapshot `{}`", manifest.info.name))
        })?;
        let (id, file) = self.snapshot.mob_file(&path)?;
        let cursor = (self.cursor.take().filter(|it| it.path.id == id))
            .unwrap_or_else(|| Cursor::new(IndexPath::unlisted(self.snapshot, id, file)));
        let cursor = self.cursor.insert(cursor);
        let place = Place::new(row, reference.qualifier, reference.timestamp);
        cursor.begin_at(place, Some(&successor(row)), &mut self.reading)?;
        if cursor.row() == Some(row)
            && let (qualifier, cell) = cursor.cell()
            && Place::new(row, qualifier, cell.timestamp) == place
            && cell.value.len() == u32::from_be_bytes(*length) as usize
        {
            return Ok(cell.value.of(&cursor.block.bytes));
        }
        Err((cursor.path.file).error(Fault::Damaged("it lacks a value that a cell refers to")))
    }
}
