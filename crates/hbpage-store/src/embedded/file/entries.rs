//! One redb table's entries, each held against its checksum before it is used.

use std::ops::Bound::{Excluded, Included, Unbounded};

use hbpage_model::raw::KeyRange;
use redb::ReadableTable;

use super::{FileError, damaged};

type Bytes = &'static [u8];
pub(in crate::embedded) type WriteTable<'t> = redb::Table<'t, Bytes, Bytes>;

/// A table as it is at one moment.
pub(in crate::embedded) struct Entries {
    pub table: redb::ReadOnlyTable<Bytes, Bytes>,
    /// False in a file of an earlier format, which was verified whole when it was opened.
    pub has_checksums: bool,
}

impl Entries {
    /// Hands each key in `range` and its value to `visit`, until that gives false. So does this.
    ///
    /// A damaged key could mislead the search for either end, so the entries just outside the
    /// range are checked too.
    pub fn visit(
        &self,
        range: &KeyRange,
        reverse: bool,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool, FileError>,
    ) -> Result<bool, FileError> {
        let entrance = match reverse {
            true => range.end.as_deref(),
            false => Some(&range.start[..]),
        };
        let is_behind = |key: &[u8]| entrance.is_some_and(|entrance| (key < entrance) != reverse);
        let side = |is_above| match (entrance, is_above) {
            (Some(entrance), true) => self.table.range((Included(entrance), Unbounded)),
            (Some(entrance), false) => self.table.range((Unbounded, Excluded(entrance))),
            (None, _) => self.table.iter(),
        };
        if entrance.is_some()
            && let Some(entry) = next_from(&mut side(reverse)?, !reverse)
        {
            let (key, value) = entry?;
            self.open(key.value(), value.value())?;
            if !is_behind(key.value()) {
                return Err(out_of_order());
            }
        }
        let mut entries = side(!reverse)?;
        while let Some(entry) = next_from(&mut entries, reverse) {
            let (key, value) = entry?;
            let (key, value) = (key.value(), self.open(key.value(), value.value())?);
            if !range.contains(key) {
                return if is_behind(key) {
                    Err(out_of_order())
                } else {
                    Ok(true)
                };
            } else if !visit(key, value)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn open<'v>(&self, key: &[u8], stored: &'v [u8]) -> Result<&'v [u8], FileError> {
        match self.has_checksums {
            true => unseal(key, stored),
            false => Ok(stored),
        }
    }
}

pub(in crate::embedded) fn next_from<I: DoubleEndedIterator>(
    items: &mut I,
    reverse: bool,
) -> Option<I::Item> {
    if reverse {
        items.next_back()
    } else {
        items.next()
    }
}

/// The value of `key`, or no bytes if there is none.
pub(in crate::embedded) fn get(table: &WriteTable<'_>, key: &[u8]) -> Result<Vec<u8>, FileError> {
    match table.get(key)? {
        Some(stored) => Ok(unseal(key, stored.value())?.to_vec()),
        None => Ok(Vec::new()),
    }
}

pub(in crate::embedded) fn insert(
    table: &mut WriteTable<'_>,
    key: &[u8],
    value: &[u8],
) -> Result<(), FileError> {
    table.insert(key, [value, &checksum(key, value)].concat().as_slice())?;
    Ok(())
}

/// Gives a checksum to each entry of a table of an earlier format.
pub(in crate::embedded) fn add_checksums(table: &mut WriteTable<'_>) -> Result<(), FileError> {
    let mut from = Vec::new();
    loop {
        let Some(entry) = table.range(&from[..]..)?.next() else {
            return Ok(());
        };
        let (key, value) =
            entry.map(|(key, value)| (key.value().to_vec(), value.value().to_vec()))?;
        insert(table, &key, &value)?;
        from = hbpage_model::raw::successor(&key);
    }
}

fn unseal<'v>(key: &[u8], stored: &'v [u8]) -> Result<&'v [u8], FileError> {
    match stored.split_last_chunk() {
        Some((value, sum)) if *sum == checksum(key, value) => Ok(value),
        _ => Err(damaged("a row does not match its checksum")),
    }
}

fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    // Starting from the key's length tells where the key ends and the value begins.
    let mut hasher = crc32fast::Hasher::new_with_initial(key.len() as u32);
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().to_be_bytes()
}

fn out_of_order() -> FileError {
    damaged("its rows are out of order")
}
