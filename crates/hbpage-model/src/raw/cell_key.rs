//! Cells as rows of their own, for histories that are kept in columns or versions.
//!
//! Each cell is given a *cell key* that sorts as HBase sorts cells: the row key, perhaps the family,
//! and the qualifier, each escaped and closed, then perhaps the timestamp, inverted. To everything
//! that pages, counts and sorts, such a cell is a row like any other.
//!
//! Escaping writes a zero byte as `00 FF`, and `00 01` closes a part. So a part sorts before every
//! longer one, and the escaped prefix of a key is a prefix of the escaped key. Cursors and the
//! embedded store hold cell keys, so this must never change.

use super::{Cell, KeyRange, RangeSet, StoredRow, successor};

const CLOSE: [u8; 2] = [0, 1];

/// Which of the optional parts a table's cell keys have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellKeyFormat {
    /// False if only one family is read.
    pub has_family: bool,
    /// False if only the newest version is read. A cell then keeps its key when it is overwritten.
    pub has_timestamp: bool,
}

/// The cells of the selected rows that a query is about.
#[derive(Debug)]
pub struct CellSelection {
    pub format: CellKeyFormat,
    pub qualifiers: RangeSet,
    /// Only cells of this timestamp or later.
    pub since: Option<i64>,
    /// Whether timestamps are data, so that a new write or delete may have an old one.
    pub is_backdated: bool,
}

impl CellKeyFormat {
    /// Appends the prefix that the cell keys of all versions of this column share.
    #[inline]
    pub fn write_column(self, key: &[u8], cell: &Cell<'_>, out: &mut Vec<u8>) {
        write_part(key, out);
        if self.has_family {
            write_part(cell.family, out);
        }
        write_part(cell.qualifier, out);
    }

    /// Appends the cell's key.
    #[inline]
    pub fn write(self, key: &[u8], cell: &Cell<'_>, out: &mut Vec<u8>) {
        self.write_column(key, cell, out);
        if self.has_timestamp {
            out.extend(newest_first(cell.timestamp).to_be_bytes());
        }
    }
}

/// Turns a timestamp into a number whose bytes sort the newest first, and back.
pub fn newest_first(timestamp: i64) -> i64 {
    timestamp ^ i64::MAX
}

#[inline]
fn escape(bytes: &[u8], out: &mut Vec<u8>) {
    let mut pieces = bytes.split(|&byte| byte == 0);
    out.extend_from_slice(pieces.next().unwrap_or_default());
    for piece in pieces {
        out.extend([0, 0xFF]);
        out.extend_from_slice(piece);
    }
}

/// Appends one whole part of a cell key.
#[inline]
pub fn write_part(part: &[u8], out: &mut Vec<u8>) {
    escape(part, out);
    out.extend(CLOSE);
}

/// A bound just before the cells of row `key`, and a prefix of those of all rows that begin with `key`.
pub fn bound_before(key: &[u8]) -> Vec<u8> {
    let mut bound = Vec::with_capacity(key.len());
    escape(key, &mut bound);
    bound
}

/// The cell keys of the rows in `keys`.
pub fn of_rows(keys: &KeyRange) -> KeyRange {
    KeyRange::new(
        bound_before(&keys.start),
        keys.end.as_deref().map(bound_before),
    )
}

/// The keys of the rows that can have a cell in `cell_keys`.
pub fn rows_of(cell_keys: &KeyRange) -> KeyRange {
    KeyRange::new(
        split(&cell_keys.start).0,
        cell_keys.end.as_deref().map(end_of_part),
    )
}

/// The lowest first part whose cell keys all lie at or after `bound`.
pub fn end_of_part(bound: &[u8]) -> Vec<u8> {
    match split(bound) {
        (part, Some([_, ..])) => successor(&part),
        (part, _) => part,
    }
}

/// The first part of a cell key, and what follows it.
///
/// A range may be cut anywhere, so `bound` can be any bytes. If they do not close a part, the bound
/// lies just before all cell keys that have the returned part, and the rest is `None`.
pub fn split(mut bound: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let mut part = Vec::with_capacity(bound.len());
    loop {
        let plain;
        (plain, bound) = bound.split_at(memchr::memchr(0, bound).unwrap_or(bound.len()));
        part.extend_from_slice(plain);
        match bound {
            [] | [_] | [_, 0, ..] => return (part, None),
            [_, 1, rest @ ..] => return (part, Some(rest)),
            [_, 0xFF, rest @ ..] => {
                part.push(0);
                bound = rest;
            }
            _ => return (successor(&part), None),
        }
    }
}

/// What a [`StoredRow`] that stands for one cell holds.
///
/// That row's key is the cell key. Its one cell's value is the timestamp, the length of the real
/// row key, that key, and the real value, so that all of them can be borrowed as they are.
#[derive(Clone, Copy, Default)]
pub struct CellRow<'a> {
    pub key: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    /// As a big-endian `i64`.
    pub timestamp: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> CellRow<'a> {
    /// `None` if the cell key is longer than a row key can be. `buffer` is only for reuse.
    #[inline]
    pub fn pack(
        cell_key: &[u8],
        key: &[u8],
        cell: Cell<'_>,
        buffer: &mut Vec<u8>,
    ) -> Option<StoredRow> {
        buffer.clear();
        buffer.extend(cell.timestamp.to_be_bytes());
        buffer.extend(u16::try_from(key.len()).ok()?.to_be_bytes());
        buffer.extend_from_slice(key);
        buffer.extend_from_slice(cell.value);
        let value = buffer.as_slice();
        StoredRow::from_cells(cell_key, [Cell { value, ..cell }])
    }

    /// Unpacks `row`. Every part is empty if the row was read for its key alone.
    #[inline]
    pub fn of(row: &'a StoredRow) -> Self {
        let unpack = |cell: Cell<'a>| {
            let (timestamp, rest) = cell.value.split_at_checked(8)?;
            let (length, rest) = rest.split_first_chunk()?;
            let (key, value) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
            let (family, qualifier) = (cell.family, cell.qualifier);
            Some(Self {
                key,
                family,
                qualifier,
                timestamp,
                value,
            })
        };
        row.cells().next().and_then(unpack).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every string of up to `length` of the bytes that escaping treats differently.
    fn strings(length: usize) -> Vec<Vec<u8>> {
        let mut all = vec![Vec::new()];
        for index in 0.. {
            if all[index].len() == length {
                break;
            }
            all.extend([0, 1, 2, 0xFF].map(|byte| [&all[index][..], &[byte]].concat()));
        }
        all.sort();
        all
    }

    #[test]
    fn cell_keys_sort_as_hbase_sorts_cells() {
        let format = CellKeyFormat {
            has_family: true,
            has_timestamp: true,
        };
        let (parts, mut keys) = (strings(2), Vec::new());
        for key in &parts {
            for (family, qualifier) in parts.iter().flat_map(|a| parts.iter().map(move |b| (a, b)))
            {
                for timestamp in [i64::MAX, 256, 1, 0, -1] {
                    let (value, mut out) = (&[][..], Vec::new());
                    format.write(
                        key,
                        &Cell {
                            family,
                            qualifier,
                            timestamp,
                            value,
                        },
                        &mut out,
                    );
                    keys.push(out);
                }
            }
        }
        assert!(keys.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn any_bound_is_split_where_it_lies() {
        for bound in strings(5) {
            let (part, rest) = split(&bound);
            for key in strings(3) {
                let mut cell_key = Vec::new();
                write_part(&key, &mut cell_key);
                cell_key.push(2);
                let is_past = (&key, &[2][..]) >= (&part, rest.unwrap_or_default());
                assert_eq!(cell_key >= bound, is_past, "{bound:?} {key:?}");
            }
        }
    }
}
