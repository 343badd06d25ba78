//! From one row's cells in all of a family's files to those that a scan shows.
//!
//! The rules are those of HBase's `NormalUserScanQueryMatcher`. `KEEP_DELETED_CELLS` plays no part,
//! since it only matters to a scan that ends at some time.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use hbpage_common::{Cell, Error, Result};

use super::cursor::Cursor;
use super::mob::{Found, Mobs};
use super::{Reading, Step, successor};
use crate::file::cells::{
    DELETE_COLUMN, DELETE_FAMILY, DELETE_FAMILY_VERSION, DELETE_VERSION, Place, StoredCell,
};
use crate::file::encoding::OUT_OF_ORDER;
use crate::snapshot::Snapshot;

/// After this many unwanted versions, the rest of a column is passed by the index.
const STEPS_BEFORE_SEEK: usize = 64;
const VERSIONS_A_DEPTH: i64 = 512;
const DEPTHS_BYTES: usize = 4 << 20;

/// Which of a family's cells one scan shows.
pub(super) struct Rules<'s> {
    pub family: usize,
    pub name: &'s [u8],
    pub first_qualifier: Vec<u8>,
    pub versions: i64,
    pub min_versions: i64,
    /// Older cells have expired, unless they are among a column's first `min_versions`.
    pub oldest: i64,
    /// No older cell is shown.
    pub floor: i64,
}

/// What has been seen of a row so far. It is kept from row to row only for its memory.
#[derive(Default)]
pub(super) struct Seen {
    /// A marker hides all the family's cells up to this timestamp.
    hidden_until: Option<i64>,
    /// Markers hide the family's cells of these timestamps. They descend.
    hidden_times: Vec<i64>,
    qualifier: Vec<u8>,
    column: Column,
}

#[derive(Default)]
struct Column {
    versions: i64,
    /// A cell of this timestamp was shown or deleted, which hides any other.
    taken: Option<i64>,
    /// No older version will be shown.
    is_closed: bool,
    steps_since_closed: usize,
}

impl Seen {
    /// Whether the next cell of the present column is shown.
    #[inline]
    fn shows(&mut self, cell: &StoredCell, rules: &Rules) -> bool {
        let (column, timestamp) = (&mut self.column, cell.timestamp);
        column.steps_since_closed += usize::from(column.is_closed);
        match cell.kind {
            _ if cell.tags.is_expired => {}
            DELETE_FAMILY => self.hidden_until = self.hidden_until.max(Some(timestamp)),
            DELETE_FAMILY_VERSION => self.hidden_times.push(timestamp),
            DELETE_COLUMN => column.is_closed = true,
            DELETE_VERSION => column.taken = Some(timestamp),
            _ if column.is_closed || column.taken == Some(timestamp) => {}
            _ if (self.hidden_times)
                .binary_search_by(|it| timestamp.cmp(it))
                .is_ok() => {}
            _ if Some(timestamp) <= self.hidden_until
                || timestamp < rules.floor
                || (timestamp < rules.oldest && column.versions >= rules.min_versions) =>
            {
                column.is_closed = true;
            }
            _ => {
                (column.versions, column.taken) = (column.versions + 1, Some(timestamp));
                column.is_closed = column.versions >= rules.versions;
                return true;
            }
        }
        false
    }
}

/// One row of one family.
pub(super) struct Merge<'a, 's> {
    pub snapshot: &'s Snapshot,
    pub row: &'a [u8],
    pub rules: &'a Rules<'s>,
    /// The latest file first.
    pub cursors: &'a mut [Cursor<'s>],
    pub seen: &'a mut Seen,
    pub mobs: &'a mut Mobs<'s>,
    pub reading: &'a mut Reading,
}

impl<'s> Merge<'_, 's> {
    /// Hands over the cells that are shown. False if `visit` stopped the row.
    pub fn run<E: From<Error>>(
        mut self,
        visit: &mut impl FnMut(Found<'_, 's>) -> Result<Step, E>,
    ) -> Result<bool, E> {
        self.seen.hidden_until = None;
        self.seen.hidden_times.clear();
        self.enter_column(&[]);
        while let Some(next) = self.next_cursor() {
            let cursor = &self.cursors[next];
            let (qualifier, cell) = cursor.cell();
            if qualifier != self.seen.qualifier {
                if qualifier < &self.seen.qualifier[..] {
                    return Err(cursor.path.file.error(OUT_OF_ORDER).into());
                }
                // With AVX-512, comparing with an empty vector is very slow.
                let first = &self.rules.first_qualifier[..];
                if !first.is_empty() && qualifier < first {
                    self.enter_column(first);
                    self.seek(i64::MAX)?;
                    continue;
                }
                qualifier.clone_into(&mut self.seen.qualifier);
                self.seen.column = Column::default();
            }
            let (mut step, timestamp) = (Step::Next, cell.timestamp);
            if self.seen.shows(cell, self.rules) {
                let stored = Cell {
                    family: self.rules.name,
                    qualifier,
                    timestamp,
                    value: cell.value.of(&cursor.block.bytes),
                };
                let table = cell
                    .tags
                    .mob_table
                    .map(|it| &cursor.block.mob_tables[usize::from(it)][..]);
                let mob =
                    (cell.tags.is_mob).then_some((&mut *self.mobs, table.unwrap_or_default()));
                let row = self.row;
                step = visit(Found { row, stored, mob })?;
                if self.seen.column.versions % VERSIONS_A_DEPTH == 0 {
                    (self.snapshot.depths).note(self.version(timestamp), self.seen.column.versions);
                }
            } else if self.seen.column.steps_since_closed > STEPS_BEFORE_SEEK {
                step = Step::Qualifier(successor(qualifier));
            }
            match step {
                Step::Stop => return Ok(false),
                Step::Family => return Ok(true),
                // The family's markers are in the empty qualifier, so none of that is skipped.
                Step::Qualifier(next) if !qualifier.is_empty() && qualifier < &next[..] => {
                    self.enter_column(&next);
                    self.seek(i64::MAX)?;
                }
                Step::Older(wanted)
                    if !qualifier.is_empty()
                        && let Some((known, depth)) =
                            self.snapshot.depths.near(self.version(wanted))
                        && depth > self.seen.column.versions
                        && known < timestamp =>
                {
                    self.seen.column.versions = depth - 1;
                    self.seek(known)?;
                }
                _ => self.cursors[next].next_cell(self.row, self.reading)?,
            }
        }
        Ok(true)
    }

    #[inline]
    fn next_cursor(&self) -> Option<usize> {
        let on_row = self
            .cursors
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is_on_row);
        let first = on_row.reduce(|best, it| {
            if it.1.order() < best.1.order() {
                it
            } else {
                best
            }
        });
        first.map(|(number, _)| number)
    }

    fn enter_column(&mut self, qualifier: &[u8]) {
        qualifier.clone_into(&mut self.seen.qualifier);
        self.seen.column = Column::default();
    }

    /// Goes on at `timestamp` in the present column.
    fn seek(&mut self, timestamp: i64) -> Result<()> {
        let place = Place::new(self.row, &self.seen.qualifier, timestamp);
        for cursor in self.cursors.iter_mut().filter(|cursor| cursor.is_on_row) {
            let (qualifier, cell) = cursor.cell();
            if Place::new(self.row, qualifier, cell.timestamp) < place {
                cursor.seek(place, self.reading)?;
            }
        }
        Ok(())
    }

    fn version(&self, timestamp: i64) -> Version {
        let column = (
            self.rules.family,
            self.row.into(),
            self.seen.qualifier.clone(),
        );
        (column, timestamp)
    }
}

/// A family's number, a row and a qualifier; and a timestamp.
type Version = ((usize, Vec<u8>, Vec<u8>), i64);

/// For some versions in long columns, how many are shown up to them. Whether a version is shown
/// depends on all the newer ones, so only at these can a later read begin.
#[derive(Default)]
pub(crate) struct Depths(Mutex<BTreeMap<Version, i64>>);

impl Depths {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Version, i64>> {
        hbpage_common::lock(&self.0)
    }

    fn note(&self, version: Version, depth: i64) {
        let ((_, row, qualifier), _) = &version;
        let mut depths = self.lock();
        if depths.len() * (128 + row.len() + qualifier.len()) > DEPTHS_BYTES {
            depths.clear();
        }
        depths.insert(version, depth);
    }

    /// The timestamp and depth of the oldest known version that is not older than `version`.
    fn near(&self, version: Version) -> Option<(i64, i64)> {
        let depths = self.lock();
        let ((column, timestamp), depth) = depths.range(&version..).next()?;
        (*column == version.0).then_some((*timestamp, *depth))
    }
}
