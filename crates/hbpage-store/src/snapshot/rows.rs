//! One bounded read of a snapshot's rows.

use hbpage_hfile::{Scan, Scanner, Step};
use hbpage_model::raw::{Cell, CellTest, Filter, Projection, RowsBuilder, bare_row};
use hbpage_model::{Error, ErrorKind, Result};

use super::{Files, Meter, stored_bytes};
use crate::backend::{Batch, Read, Selection};

/// Stands in a row that has none of the wanted cells. It is in no family, so it matches no column.
const PLACEHOLDER: Cell = Cell {
    family: &[],
    qualifier: &[],
    timestamp: 0,
    value: &[],
};
/// Among more wanted columns than this, a cell's is found by halving.
const FEW_COLUMNS: usize = 8;

pub(super) fn read(files: &Files, selection: &Selection, read: &Read) -> Result<Batch> {
    let is_long = !read.cache_blocks && !read.reverse;
    let mut scanner = files.scanner(Scan {
        families: &selection.families,
        since: read.since,
        all_versions: false,
        keeps_blocks: !is_long,
        expected_bytes: if is_long {
            2 * stored_bytes(read).min(1 << 30)
        } else {
            0
        },
    })?;
    let (mut rows, mut meter) = (Rows::new(&selection.filter, read), Meter::new(read));
    let (mut ranges, mut rest) = (selection.ranges.overlapping(&read.window).iter(), None);
    'ranges: while let Some(range) = if read.reverse {
        ranges.next_back()
    } else {
        ranges.next()
    } {
        let mut range = range.intersect(&read.window);
        if !read.reverse {
            scanner.seek(&range.start, range.end.as_deref())?;
        }
        while match read.reverse {
            true => scanner.last_row(&range.start, range.end.as_deref())?,
            false => scanner.next_row()?,
        } {
            rows.take(&mut scanner)?;
            meter.rows += 1;
            if rows.is_full() || meter.is_over(&scanner) {
                rest = read.window.past(scanner.key(), read.reverse);
                break 'ranges;
            } else if read.reverse {
                range.end = Some(scanner.key().into());
            }
        }
    }
    meter.report(&scanner, selection);
    Ok(Batch {
        rest,
        ..rows.finish()
    })
}

/// Gathers the rows that pass a filter, with only the cells that are wanted or tested.
struct Rows<'a> {
    filter: &'a Filter,
    read: &'a Read,
    tests_keys: bool,
    /// `Keys` if no cell is looked at.
    needed: Projection,
    built: RowsBuilder,
    may_skip: u64,
    skipped: u64,
    last_skipped: Vec<u8>,
}

impl<'a> Rows<'a> {
    fn new(filter: &'a Filter, read: &'a Read) -> Self {
        let tested = filter.cells.leaves().map(|test| test.column().clone());
        let needed = read.projection.clone().union(&Projection::of(tested));
        Self {
            filter,
            read,
            tests_keys: filter.key_length.is_some() || !filter.key.is_true(),
            needed: match needed.columns() {
                Some([]) => Projection::Keys,
                _ => needed,
            },
            built: RowsBuilder::default(),
            may_skip: if read.projection == Projection::Keys {
                read.skip.into()
            } else {
                0
            },
            skipped: 0,
            last_skipped: Vec::new(),
        }
    }

    #[inline]
    fn take(&mut self, scanner: &mut Scanner) -> Result<()> {
        if self.tests_keys && !self.filter.accepts_key(scanner.key()) {
            return Ok(());
        }
        let exists = self.add_cells(scanner)?;
        let passes = |test: &CellTest| {
            let cell = self.built.cells().find(|cell| test.column().is_of(cell));
            test.accepts_value(cell.map(|cell| cell.value))
        };
        if !exists || !(self.filter.cells.is_true() || self.filter.cells.holds(&passes)) {
            self.built.drop_row();
        } else if self.skipped < self.may_skip {
            self.built.drop_row();
            self.skipped += 1;
            scanner.key().clone_into(&mut self.last_skipped);
        } else {
            if !self.built.has_cells() {
                (self.built.push(scanner.key(), PLACEHOLDER)).ok_or_else(too_long)?;
            }
            self.built.keep_row();
        }
        Ok(())
    }

    /// Adds the needed cells to the unfinished row. False if the row has no cells of any kind.
    #[inline]
    fn add_cells(&mut self, scanner: &mut Scanner) -> Result<bool> {
        let (columns, mut exists) = (self.needed.columns(), false);
        let mut missing = columns.map_or(usize::MAX, <[_]>::len);
        scanner.visit(|found| {
            let cell = found.without_value();
            let is_needed = match columns {
                None => true,
                Some(few) if few.len() <= FEW_COLUMNS => few.iter().any(|it| it.is_of(&cell)),
                Some(many) => (many.binary_search_by_key(&(cell.family, cell.qualifier), |it| {
                    (&it.family, &it.qualifier)
                }))
                .is_ok(),
            };
            if is_needed {
                (self.built.push(found.row, found.with_value()?)).ok_or_else(too_long)?;
                missing -= 1;
            }
            exists = true;
            Result::<_>::Ok(if missing == 0 { Step::Stop } else { Step::Next })
        })?;
        Ok(exists)
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.built.rows() >= self.read.limit || self.built.size() >= self.read.max_bytes
    }

    /// A batch that skips rows still has its last one, whose key tells where the count stands.
    fn finish(self) -> Batch {
        let (mut rows, mut skipped) = (self.built.finish(), self.skipped);
        if rows.is_empty() && skipped > 0 {
            rows.extend(bare_row(&self.last_skipped, 0));
            skipped -= rows.len() as u64;
        }
        Batch {
            skipped,
            rows,
            rest: None,
        }
    }
}

#[cold]
fn too_long() -> Error {
    let message = "a file of the snapshot is damaged: it has a longer key than HBase allows";
    Error::new(ErrorKind::Store, message)
}
