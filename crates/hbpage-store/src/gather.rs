//! Makes a batch of the rows that a store finds in its own files, where no server filters them.

use hbpage_model::raw::{Cell, CellTest, Filter, KeyTest, Projection, RowsBuilder, placeholder};
use hbpage_model::{Error, ErrorKind, Result};

use crate::backend::{Batch, Read};

/// Among more wanted columns than this, a cell's is found by halving.
const FEW_COLUMNS: usize = 8;

/// Gathers the rows that pass a filter, with only the cells that are wanted or tested.
///
/// For each row whose key it accepts, offer it the cells while it lacks some, and then end the row.
pub(crate) struct Gatherer<'a> {
    filter: &'a Filter,
    read: &'a Read,
    tests_keys: bool,
    needed: Projection,
    built: RowsBuilder,
    /// The timestamp of the present row's first cell, and how many of its cells were added.
    first_timestamp: Option<i64>,
    added: usize,
    may_skip: u64,
    skipped: u64,
    last_skipped: Vec<u8>,
}

impl<'a> Gatherer<'a> {
    pub fn new(filter: &'a Filter, read: &'a Read) -> Self {
        let tested = filter.cells.leaves().map(|test| test.column().clone());
        let wants_only_keys = read.projection == Projection::Keys;
        Self {
            filter,
            read,
            tests_keys: filter.key_length.is_some() || !filter.key.is_true(),
            needed: read.projection.clone().union(&Projection::of(tested)),
            built: RowsBuilder::default(),
            first_timestamp: None,
            added: 0,
            may_skip: if wants_only_keys { read.skip.into() } else { 0 },
            skipped: 0,
            last_skipped: Vec::new(),
        }
    }

    #[inline]
    pub fn accepts_key(&mut self, key: &[u8]) -> bool {
        let is_accepted = !self.tests_keys || self.filter.accepts_key(key);
        let ends_skipping = |test: &KeyTest| self.skipped < self.may_skip && test.accepts(key);
        if is_accepted && self.read.skip_until.as_ref().is_some_and(ends_skipping) {
            self.may_skip = 0;
            self.send_last_skipped();
        }
        is_accepted
    }

    /// A batch that skips rows still has a row, whose key tells where the count stands.
    fn send_last_skipped(&mut self) {
        if self.skipped > 0 && (self.built.push(&self.last_skipped, placeholder(0))).is_some() {
            self.built.keep_row();
            self.skipped -= 1;
        }
    }

    /// Notes that the row has this cell, and says whether to [`add`](Self::add) it.
    #[inline]
    pub fn offer(&mut self, cell: &Cell<'_>) -> bool {
        self.first_timestamp.get_or_insert(cell.timestamp);
        let name = (cell.family, cell.qualifier);
        match self.needed.columns() {
            None => true,
            Some(few) if few.len() <= FEW_COLUMNS => few.iter().any(|it| it.is_of(cell)),
            Some(many) => {
                (many.binary_search_by_key(&name, |it| (&it.family, &it.qualifier))).is_ok()
            }
        }
    }

    #[inline]
    pub fn add(&mut self, key: &[u8], cell: Cell<'_>) -> Result<()> {
        self.added += 1;
        self.built.push(key, cell).ok_or_else(too_long)
    }

    /// Whether more of the row's cells could matter, once one has been offered.
    #[inline]
    pub fn lacks_cells(&self) -> bool {
        self.needed
            .columns()
            .is_none_or(|columns| self.added < columns.len())
    }

    /// Keeps the row, if it was offered a cell and passes the filter.
    #[inline]
    pub fn end_row(&mut self, key: &[u8]) -> Result<()> {
        self.added = 0;
        let passes = |test: &CellTest| {
            let cell = self.built.cells().find(|cell| test.column().is_of(cell));
            test.accepts_value(cell.map(|cell| cell.value))
        };
        let is_kept = |_: &i64| self.filter.cells.is_true() || self.filter.cells.holds(&passes);
        match self.first_timestamp.take().filter(is_kept) {
            None => self.built.drop_row(),
            Some(_) if self.skipped < self.may_skip => {
                self.built.drop_row();
                self.skipped += 1;
                key.clone_into(&mut self.last_skipped);
            }
            Some(timestamp) => {
                if !self.built.has_cells() {
                    self.built
                        .push(key, placeholder(timestamp))
                        .ok_or_else(too_long)?;
                }
                self.built.keep_row();
            }
        }
        Ok(())
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.built.rows() >= self.read.limit || self.built.size() >= self.read.max_bytes
    }

    pub fn finish(mut self) -> Batch {
        if self.built.rows() == 0 {
            self.send_last_skipped();
        }
        Batch {
            skipped: self.skipped,
            rows: self.built.finish(),
            rest: None,
        }
    }
}

#[cold]
fn too_long() -> Error {
    let message = "a file of the store is damaged: it has a longer key than HBase allows";
    Error::new(ErrorKind::Store, message)
}
