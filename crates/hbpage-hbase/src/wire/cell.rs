//! Cells in the form of HBase's `KeyValueCodec`.
//!
//! Each is, in big-endian: i32 length of the rest, i32 key length, i32 value length, u16 row
//! length, row, u8 family length, family, qualifier, i64 timestamp, u8 type, value.

use crate::Cell;

/// The longest row key that HBase stores or accepts as a scan bound.
pub(crate) const MAX_KEY: usize = i16::MAX as usize;

const ROW_OFFSET: usize = 14;
/// The row length, family length, timestamp and type.
const KEY_OVERHEAD: usize = 12;

#[derive(Clone, Copy)]
pub(crate) enum CellType {
    Put = 4,
    /// Hides every version of one column.
    DeleteColumn = 12,
}

/// A cell with its row key.
pub(crate) struct KeyValue<'a> {
    pub key: &'a [u8],
    pub cell: Cell<'a>,
}

impl<'a> KeyValue<'a> {
    /// Takes one cell off the front of `block`, or gives `None` if no whole cell is there.
    #[inline]
    pub fn read(block: &mut &'a [u8]) -> Option<Self> {
        let (length, rest) = block.split_first_chunk()?;
        let (body, following) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        let (key_length, body) = body.split_first_chunk()?;
        let (value_length, body) = body.split_first_chunk()?;
        let (full_key, value) = body.split_at_checked(u32::from_be_bytes(*key_length) as usize)?;
        if value.len() != u32::from_be_bytes(*value_length) as usize {
            return None;
        }
        let (row_length, rest) = full_key.split_first_chunk()?;
        let (key, rest) = rest.split_at_checked(u16::from_be_bytes(*row_length).into())?;
        let (&family_length, rest) = rest.split_first()?;
        let (family, rest) = rest.split_at_checked(family_length.into())?;
        let (_cell_type, rest) = rest.split_last()?;
        let (qualifier, timestamp) = rest.split_last_chunk()?;
        *block = following;
        let cell = Cell {
            family,
            qualifier,
            timestamp: i64::from_be_bytes(*timestamp),
            value,
        };
        Some(KeyValue { key, cell })
    }
}

/// The row key of a block whose first cell is known to be whole.
#[inline]
pub(crate) fn first_key(block: &[u8]) -> &[u8] {
    let length = u16::from_be_bytes([block[ROW_OFFSET - 2], block[ROW_OFFSET - 1]]);
    &block[ROW_OFFSET..ROW_OFFSET + usize::from(length)]
}

/// Appends one cell, or gives `None` and appends nothing if a part is too long for the format.
pub(crate) fn write(block: &mut Vec<u8>, key: &[u8], cell: Cell, kind: CellType) -> Option<()> {
    let row_length = i16::try_from(key.len()).ok()?;
    let family_length = i8::try_from(cell.family.len()).ok()?;
    let key_length = KEY_OVERHEAD + key.len() + cell.family.len() + cell.qualifier.len();
    let length = i32::try_from(8 + key_length + cell.value.len()).ok()?;
    block.reserve(4 + length as usize);
    block.extend_from_slice(&length.to_be_bytes());
    block.extend_from_slice(&(key_length as i32).to_be_bytes());
    block.extend_from_slice(&(cell.value.len() as i32).to_be_bytes());
    block.extend_from_slice(&row_length.to_be_bytes());
    block.extend_from_slice(key);
    block.extend_from_slice(&family_length.to_be_bytes());
    block.extend_from_slice(cell.family);
    block.extend_from_slice(cell.qualifier);
    block.extend_from_slice(&cell.timestamp.to_be_bytes());
    block.push(kind as u8);
    block.extend_from_slice(cell.value);
    Some(())
}
