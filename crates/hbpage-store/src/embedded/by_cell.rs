//! Tables that are stored cell by cell, with their versions.

use std::ops::Bound;

use hbpage_model::raw::cell_key::{self, CellKeyFormat};
use hbpage_model::raw::{Cell, KeyRange, RowWrite};
use redb::ReadableTable;

use super::file::entries::{self, Entries, WriteTable};
use super::file::{FileError, unreadable_row};
use super::format::encode_cells;
use crate::backend::ALL_VERSIONS;

const FORMAT: CellKeyFormat = CellKeyFormat {
    has_family: true,
    has_timestamp: true,
};

/// A stored key, taken apart.
struct Address {
    key: Vec<u8>,
    family: Vec<u8>,
    qualifier: Vec<u8>,
    timestamp: i64,
}

impl Address {
    fn parse(stored: &[u8]) -> Result<Self, FileError> {
        let parse = || {
            let (key, rest) = cell_key::split(stored);
            let (family, rest) = cell_key::split(rest?);
            let (qualifier, rest) = cell_key::split(rest?);
            let timestamp = cell_key::newest_first(i64::from_be_bytes(rest?.try_into().ok()?));
            Some(Self {
                key,
                family,
                qualifier,
                timestamp,
            })
        };
        parse().ok_or_else(unreadable_row)
    }

    fn cell<'c>(&'c self, value: &'c [u8]) -> Cell<'c> {
        Cell {
            family: &self.family,
            qualifier: &self.qualifier,
            timestamp: self.timestamp,
            value,
        }
    }
}

/// The stored keys that start with these whole parts.
pub(super) fn starting_with(parts: &[&[u8]]) -> KeyRange {
    let mut prefix = Vec::new();
    parts
        .iter()
        .for_each(|part| cell_key::write_part(part, &mut prefix));
    KeyRange::prefix(&prefix)
}

/// Where a walk over cells goes on.
pub(super) enum Next {
    Version,
    /// At an older version, whose stored key goes on with these bytes after the column's.
    Older(Vec<u8>),
    Column,
    /// At this later qualifier of the same family.
    Qualifier(Vec<u8>),
    Family,
    Stop,
}

/// Hands the cells of the rows in `keys` to `visit`. False if that stopped the walk.
pub(super) fn visit_cells(
    table: &Entries,
    keys: &KeyRange,
    mut visit: impl FnMut(&[u8], Cell<'_>) -> Result<Next, FileError>,
) -> Result<bool, FileError> {
    let (mut unread, mut is_stopped) = (cell_key::of_rows(keys), false);
    while !is_stopped && !unread.is_empty() {
        // Stepping to the next cell is cheaper than a seek, and mostly gets as far.
        let has_ended = table.visit(&unread.clone(), false, |stored, value| {
            if stored < unread.start.as_slice() {
                return Ok(false);
            }
            let at = Address::parse(stored)?;
            let column = || starting_with(&[&at.key, &at.family, &at.qualifier]);
            let start = match visit(&at.key, at.cell(value))? {
                Next::Version => return Ok(true),
                Next::Older(version) => Some([column().start, version].concat()),
                Next::Column => column().end,
                Next::Qualifier(next) => Some(starting_with(&[&at.key, &at.family, &next]).start),
                Next::Family => starting_with(&[&at.key, &at.family]).end,
                Next::Stop => {
                    is_stopped = true;
                    return Ok(false);
                }
            };
            // A closed part ends in a byte that can be raised, so its range has an end.
            unread.start = start.unwrap_or_default();
            Ok(true)
        })?;
        if has_ended {
            break;
        }
    }
    Ok(!is_stopped)
}

/// As [`Entries::visit`] does for a table of rows, with the newest version of each cell.
pub(super) fn visit_rows(
    table: &Entries,
    range: &KeyRange,
    reverse: bool,
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool, FileError>,
) -> Result<bool, FileError> {
    let mut unread = Some(range.clone());
    while let Some(keys) = unread {
        let (mut key, mut cells) = (Vec::new(), Vec::new());
        let is_empty = table.visit(&cell_key::of_rows(&keys), reverse, |stored, _| {
            key = cell_key::split(stored).0;
            Ok(false)
        })?;
        if is_empty {
            break;
        }
        visit_cells(table, &KeyRange::point(&key), |_, cell| {
            cells.extend(encode_cells([cell]));
            Ok(Next::Column)
        })?;
        if !visit(&key, &cells)? {
            return Ok(false);
        }
        unread = keys.past(&key, reverse);
    }
    Ok(true)
}

pub(super) fn write(
    table: &mut WriteTable<'_>,
    write: &RowWrite,
    now: i64,
    versions: u32,
) -> Result<(), FileError> {
    if write.cells.is_empty() {
        return keep_first(table, &starting_with(&[&write.key]), 0);
    }
    let mut stored = Vec::new();
    for (column, value) in &write.cells {
        let cell = Cell {
            family: &column.family,
            qualifier: &column.qualifier,
            timestamp: write.timestamp.unwrap_or(now),
            value: &[],
        };
        stored.clear();
        FORMAT.write(&write.key, &cell, &mut stored);
        let all_versions = || starting_with(&[&write.key, cell.family, cell.qualifier]);
        match (value, write.timestamp) {
            (Some(value), _) => {
                entries::insert(table, &stored, value)?;
                if versions < ALL_VERSIONS {
                    keep_first(table, &all_versions(), versions)?;
                }
            }
            (None, Some(_)) if write.spares_older => drop(table.remove(stored.as_slice())?),
            (None, Some(_)) => {
                keep_first(table, &KeyRange::new(stored.clone(), all_versions().end), 0)?
            }
            (None, None) => keep_first(table, &all_versions(), 0)?,
        }
    }
    Ok(())
}

/// Removes all but the first `count` entries of `range`.
fn keep_first(table: &mut WriteTable<'_>, range: &KeyRange, count: u32) -> Result<(), FileError> {
    let Some(entry) = table.range(bounds(range))?.nth(count as usize) else {
        return Ok(());
    };
    let surplus = KeyRange::new(entry?.0.value(), range.end.clone());
    Ok(table.retain_in(bounds(&surplus), |_, _| false)?)
}

pub(super) fn bounds(range: &KeyRange) -> (Bound<&[u8]>, Bound<&[u8]>) {
    let end = range.end.as_deref();
    (
        Bound::Included(&range.start),
        end.map_or(Bound::Unbounded, Bound::Excluded),
    )
}
