//! The blocks of a file's index.
//!
//! An entry's key lies above all of the previous block's cells, and not above its own block's first.
//! It is seldom the key of a real cell.

use super::cells::Place;
use crate::input::{BAD_LENGTH, Fault, Input, Key, Parsed};

/// With several levels, the root ends in the place of the file's middle key.
const MIDDLE_KEY_BYTES: usize = 16;

/// Where a block is in its file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Extent {
    pub offset: u64,
    pub size: usize,
}

impl Extent {
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size as u64)
    }

    fn read(input: &mut Input) -> Parsed<Self> {
        let (offset, size) = (input.i64()? as u64, input.u32()?);
        Ok(Self { offset, size })
    }
}

/// Only the root of an empty file has no entries.
pub(crate) struct IndexBlock {
    bytes: Vec<u8>,
    entries: Vec<(Key, Extent)>,
}

impl IndexBlock {
    /// `count` and `levels` come from the trailer, which has no checksum, so they must fit exactly.
    pub fn root(bytes: Vec<u8>, start: usize, count: u32, levels: usize) -> Parsed<Self> {
        let (mut input, mut entries) = (Input::new(&bytes, start), Vec::new());
        for _ in 0..count {
            let extent = Extent::read(&mut input)?;
            let length = input.hadoop_varint()? as usize;
            entries.push((Key::parse(&bytes, input.span(length)?)?, extent));
        }
        match input.left() == if levels > 1 { MIDDLE_KEY_BYTES } else { 0 } {
            true => Ok(Self { bytes, entries }),
            false => Err(Fault::Damaged("its index does not fit its trailer")),
        }
    }

    pub fn below_root(bytes: Vec<u8>, start: usize) -> Parsed<Self> {
        let (mut input, mut entries) = (Input::new(&bytes, start), Vec::new());
        let count = input.u32()?;
        let mut offsets = Input::new(input.bytes((count + 1).saturating_mul(4))?, 0);
        let mut offset = offsets.u32()?;
        for _ in 0..count {
            let next = offsets.u32()?;
            let length = next.checked_sub(offset + 12).ok_or(BAD_LENGTH)?;
            let extent = Extent::read(&mut input)?;
            entries.push((Key::parse(&bytes, input.span(length)?)?, extent));
            offset = next;
        }
        match count > 0 && input.left() == 0 {
            true => Ok(Self { bytes, entries }),
            false => Err(BAD_LENGTH),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn row(&self, entry: usize) -> &[u8] {
        self.entries[entry].0.row.of(&self.bytes)
    }

    pub fn extent(&self, entry: usize) -> Extent {
        self.entries[entry].1
    }

    /// The first entry whose block may have cells after `place`.
    pub fn entry_for(&self, place: Place) -> usize {
        let is_before = |(key, _): &(Key, Extent)| {
            let row = key.row.of(&self.bytes);
            match key.has_family {
                true => Place::new(row, key.qualifier.of(&self.bytes), key.timestamp) < place,
                false => row <= place.row,
            }
        };
        self.entries.partition_point(is_before).saturating_sub(1)
    }

    /// The last entry whose block may have rows before `end`.
    pub fn entry_before(&self, end: Option<&[u8]>) -> usize {
        let is_before = |(key, _): &(Key, _)| end.is_none_or(|end| key.row.of(&self.bytes) < end);
        self.entries.partition_point(is_before).saturating_sub(1)
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.entries.capacity() * size_of::<(Key, Extent)>()
    }
}
