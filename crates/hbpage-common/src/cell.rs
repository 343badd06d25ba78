//! Cells in the form of HBase's `KeyValueCodec`.
//!
//! Each is, in big-endian: i32 length of the rest, i32 key length, i32 value length, u16 row
//! length, row, u8 family length, family, qualifier, i64 timestamp, u8 type, value.

/// One version of one column of a [`Row`](crate::Row).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    /// The column family.
    pub family: &'a [u8],
    /// The column's name within its family.
    pub qualifier: &'a [u8],
    /// When it was written, in milliseconds since 1970 unless the writer chose otherwise.
    pub timestamp: i64,
    /// The stored bytes.
    pub value: &'a [u8],
}

/// The longest row key that HBase stores or accepts as a scan bound.
pub const MAX_KEY: usize = i16::MAX as usize;

/// The bytes of a cell in which every part is empty.
pub const SMALLEST: usize = 24;

const ROW_OFFSET: usize = 14;
/// The row length, family length, timestamp and type.
const KEY_OVERHEAD: usize = 12;

/// What a cell that is written does.
#[derive(Clone, Copy)]
pub enum CellType {
    /// Stores a value.
    Put = 4,
    /// Hides the version of one column that has the same timestamp.
    DeleteVersion = 8,
    /// Hides every version of one column.
    DeleteColumn = 12,
}

/// Takes one cell off the front of `block` and gives its row key. After `None`, which means that no
/// whole cell was there, `block` is of no use.
#[inline]
pub fn check<'a>(block: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = block.split_first_chunk()?;
    let (body, following) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    let (key_length, body) = body.split_first_chunk()?;
    let (value_length, body) = body.split_first_chunk()?;
    let (full_key, value) = body.split_at_checked(u32::from_be_bytes(*key_length) as usize)?;
    let (row_length, rest) = full_key.split_first_chunk()?;
    let (key, rest) = rest.split_at_checked(u16::from_be_bytes(*row_length).into())?;
    let least_key_length = KEY_OVERHEAD + key.len() + usize::from(*rest.first()?);
    let is_whole = full_key.len() >= least_key_length
        && value.len() == u32::from_be_bytes(*value_length) as usize;
    *block = following;
    is_whole.then_some(key)
}

/// Takes one whole cell, still encoded, off the front of `block`.
pub fn split_first<'a>(block: &mut &'a [u8]) -> Option<&'a [u8]> {
    let whole = *block;
    check(block)?;
    Some(&whole[..whole.len() - block.len()])
}

/// The cells of a block that is known to hold whole cells of one row. Every value of an export
/// passes through here, so it does not repeat [`check`].
#[inline]
pub fn of_one_row(mut block: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    std::iter::from_fn(move || {
        let [length, _, value_length] = block.first_chunk::<12>()?.as_chunks().0 else {
            return None;
        };
        let cell;
        (cell, block) = block.split_at_checked(4 + u32::from_be_bytes(*length) as usize)?;
        let value_offset = cell.len() - u32::from_be_bytes(*value_length) as usize;
        let (full_key, value) = cell.split_at_checked(value_offset)?;
        let row_length = u16::from_be_bytes(*full_key.get(ROW_OFFSET - 2..)?.first_chunk()?);
        let column_offset = ROW_OFFSET + usize::from(row_length);
        let (column, [timestamp @ .., _cell_type]) =
            full_key.get(column_offset..)?.split_last_chunk::<9>()?;
        let (&family_length, column) = column.split_first()?;
        let (family, qualifier) = column.split_at_checked(family_length.into())?;
        Some(Cell {
            family,
            qualifier,
            timestamp: i64::from_be_bytes(*timestamp),
            value,
        })
    })
}

/// The row key of a block whose first cell is known to be whole.
#[inline]
pub fn first_key(block: &[u8]) -> &[u8] {
    let length = u16::from_be_bytes([block[ROW_OFFSET - 2], block[ROW_OFFSET - 1]]);
    &block[ROW_OFFSET..ROW_OFFSET + usize::from(length)]
}

/// Appends one cell, or gives `None` and appends nothing if a part is too long for the format.
#[inline]
pub fn write(block: &mut Vec<u8>, key: &[u8], cell: Cell, kind: CellType) -> Option<()> {
    let row_length = i16::try_from(key.len()).ok()?;
    let family_length = i8::try_from(cell.family.len()).ok()?;
    let key_length = KEY_OVERHEAD + key.len() + cell.family.len() + cell.qualifier.len();
    let length = i32::try_from(8 + key_length + cell.value.len()).ok()?;
    let mut head = [0; ROW_OFFSET];
    head[..4].copy_from_slice(&length.to_be_bytes());
    head[4..8].copy_from_slice(&(key_length as i32).to_be_bytes());
    head[8..12].copy_from_slice(&(cell.value.len() as i32).to_be_bytes());
    head[12..].copy_from_slice(&row_length.to_be_bytes());
    let mut tail = [kind as u8; 9];
    tail[..8].copy_from_slice(&cell.timestamp.to_be_bytes());
    block.reserve(4 + length as usize);
    block.extend_from_slice(&head);
    block.extend_from_slice(key);
    block.push(family_length as u8);
    block.extend_from_slice(cell.family);
    block.extend_from_slice(cell.qualifier);
    block.extend_from_slice(&tail);
    block.extend_from_slice(cell.value);
    Some(())
}
