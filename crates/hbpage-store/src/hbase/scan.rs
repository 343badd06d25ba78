//! Turns a read into a scan with HBase's stock filters.
//!
//! Naming columns hides the rows that lack them, so a scan does that only if such rows cannot
//! match. It can also bring deleted cells back: after a cell with the empty qualifier, HBase misses
//! the family's delete marker, as it does under a filter that seeks to a column. So the scan also
//! names the empty qualifier, and is repeated with whole families if it meets one.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hbpage_hbase::{Abilities, Filter, Scan, ValueTest};
use hbpage_model::raw::{
    BytesTest, CellTest, Column, KeyRange, KeyTest, Logic, Projection, Shape, StoredRow, bare_row,
};

use super::pattern::{key_regex, value_regex};
use super::settings::may_be_mob;
use super::transfer::Values;
use crate::backend::{Read, Selection};

/// Servers weigh a reply by its size on their heap, which is a few times that on the wire.
const HEAP_PER_WIRE_BYTE: usize = 4;
const MAX_REPLY_BYTES: usize = 64 << 20;
/// Limits a reply to about this much for each row, while trying whether whole rows are cheaper.
const TRIAL_ROW_BYTES: usize = 4 << 10;
const LEAST_TRIAL_BYTES: usize = 256 << 10;
/// A server tries the wanted columns one by one for every cell, so past this many, whole rows are
/// tried first.
const FEW_COLUMNS: usize = 32;
/// Leaving columns out while keeping every row costs a server twice as much as sending narrow rows
/// whole. So a request that has read this many rows tries whole ones.
const LONG_READ_ROWS: u64 = 100_000;
/// One reply can hold this many rows even if each has a 10 MB value, HBase's default maximum.
const FEW_ROWS: usize = 24;
/// With a shorter timeout, calls would often fail over a mere garbage collection.
const LEAST_REPLY_TIME: Duration = Duration::from_millis(100);

/// Which of a selection's key tests the server runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyTests {
    All,
    /// The client tests the key's length: a few extra rows are cheaper than a regex on every row.
    AllButLength,
    None,
}

/// Which of a selection's cell tests the server runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CellTests {
    All,
    /// All, but values that may be MOB references pass, and the client tests again.
    Loosely,
    None,
}

/// How one scan divides a read's work between server and client.
pub(super) struct Tactic {
    pub key_tests: KeyTests,
    pub cell_tests: CellTests,
    pub values: Values,
    /// The only qualifiers to send, sorted. With `None` every cell is sent.
    qualifiers: Option<Vec<Bytes>>,
    /// The columns that the scan names, which costs a server less than a filter by `qualifiers`.
    named: Vec<Column>,
    /// A row may have none of `qualifiers`, so its first cell is sent too.
    pub sends_first_cell: bool,
    /// That cell is sent without its value, unless it is a wanted one.
    empties_first_cell: bool,
    /// Whole rows are sent though only some columns are wanted, to see how much else they hold.
    pub is_trial: bool,
}

impl Tactic {
    /// `key_values` says what to send for values if none is needed.
    pub fn new(
        selection: &Selection,
        read: &Read,
        abilities: &Abilities,
        has_labels: bool,
        key_values: Values,
    ) -> Self {
        let tests = &selection.filter.cells;
        let (long_key_tests, long_cell_tests) = too_long(selection, abilities);
        let cell_tests = if (has_labels && !tests.is_true()) || long_cell_tests {
            CellTests::None
        } else if tests.leaves().any(|test| may_meet_mob(selection, test)) {
            CellTests::Loosely
        } else {
            CellTests::All
        };
        let tested = || qualifiers_of(tests.leaves().map(CellTest::column));
        let is_trial = is_trial(selection, read);
        let mut wanted = (read.projection.columns())
            .filter(|_| !is_trial)
            .map(qualifiers_of);
        let needs_values = wanted.as_ref().is_none_or(|wanted| !wanted.is_empty());
        let has_a_tested_cell = !tests.holds(&|test| matches!(test, CellTest::Missing(_)));
        if let Some(wanted) = &mut wanted
            && (cell_tests != CellTests::All || has_a_tested_cell)
        {
            wanted.extend(tested());
            wanted.sort();
            wanted.dedup();
        }
        let values = if needs_values || cell_tests != CellTests::All {
            Values::Whole
        } else if read.projection == Projection::Keys && tests.is_true() && !has_labels {
            key_values
        } else {
            Values::Empty
        };
        let qualifiers = wanted.filter(|_| !has_labels);
        let may_name = qualifiers.is_some() && has_a_tested_cell && abilities.cell_transforms;
        Self {
            named: (may_name.then(|| columns_to_name(selection, read)).flatten())
                .unwrap_or_default(),
            key_tests: match long_key_tests {
                true => KeyTests::None,
                false => KeyTests::AllButLength,
            },
            empties_first_cell: abilities.cell_transforms,
            cell_tests,
            values,
            sends_first_cell: qualifiers.is_some() && !has_a_tested_cell,
            qualifiers,
            is_trial,
        }
    }

    /// Whether the server tests or drops cells, which it must not do under visibility labels.
    pub fn filters_cells(&self, selection: &Selection) -> bool {
        self.qualifiers.is_some() || !selection.filter.cells.is_true()
    }

    /// Whether naming columns may have brought deleted cells back into these rows.
    pub fn may_have_revived(&self, rows: &[StoredRow]) -> bool {
        let has_empty = |row: &StoredRow| row.cells().any(|cell| cell.qualifier.is_empty());
        !self.named.is_empty() && rows.iter().any(has_empty)
    }

    /// Does the client's part of the work.
    pub fn finish(&self, selection: &Selection, read: &Read, rows: &mut Vec<StoredRow>) {
        let filter = &selection.filter;
        match self.key_tests {
            KeyTests::All => {}
            KeyTests::AllButLength => rows.retain(|row| filter.accepts_length(row.key())),
            KeyTests::None => rows.retain(|row| filter.accepts_key(row.key())),
        }
        if self.cell_tests != CellTests::All {
            rows.retain(|row| filter.accepts_cells(row));
        }
        if read.projection == Projection::Keys {
            return;
        }
        // Remove cells whose value the server stripped, so that they are not taken for empty values.
        let kept = self.qualifiers.as_deref().unwrap_or_default();
        if self.values != Values::Whole {
            rows.iter_mut().for_each(make_bare);
        } else if self.sends_first_cell {
            for row in rows {
                let is_kept = |qualifier| kept.iter().any(|kept| kept == qualifier);
                if !row.cells().take(1).all(|first| is_kept(first.qualifier)) {
                    match row.without_first_cell() {
                        Some(others) => *row = others,
                        None => make_bare(row),
                    }
                }
            }
        }
    }

    /// Scans `ranges`, which must not be empty, within the read's window.
    pub fn scan(&self, selection: &Selection, read: &Read, ranges: &[KeyRange]) -> Scan {
        let hull = KeyRange::new(&*ranges[0].start, ranges[ranges.len() - 1].end.clone());
        let mut scan = scan_for(selection, read, hull.intersect(&read.window));
        (scan.reversed, scan.limit, scan.since) = (read.reverse, Some(read.limit), read.since);
        if self.named.is_empty() {
            scan.families = selection.families.to_vec();
        }
        for Column { family, qualifier } in &self.named {
            let qualifiers = [Bytes::new(), qualifier.clone()];
            (scan.columns).extend(qualifiers.map(|qualifier| (family.clone(), qualifier)));
        }
        if self.is_trial {
            let most_bytes = (read.limit * TRIAL_ROW_BYTES).max(LEAST_TRIAL_BYTES);
            scan.max_reply_bytes = scan.max_reply_bytes.min(most_bytes);
        }
        scan.single_scanner = read.skip > 0;
        scan.filter = all_of(self.filters(selection, read, ranges));
        scan
    }

    /// The order matters: filters that test a row must run before any that drop or empty its cells.
    fn filters(&self, selection: &Selection, read: &Read, ranges: &[KeyRange]) -> Vec<Filter> {
        let filter = &selection.filter;
        let mut filters = Vec::new();
        if ranges.len() > 1 {
            filters.push(Filter::KeyRanges(bounds(ranges)));
        }
        if self.key_tests != KeyTests::None {
            filters.extend(
                key_pattern(selection, self.key_tests == KeyTests::All).map(Filter::KeyRegex),
            );
        }
        // The tested cells are among those sent, so the others can be dropped before the tests.
        if !self.sends_first_cell && self.named.is_empty() {
            filters.extend(self.only_wanted_cells(selection).into_iter().flatten());
        }
        let judges_cells = self.cell_tests != CellTests::None
            && !filter.cells.is_true()
            && !self.passes_by_being_named(&filter.cells);
        if judges_cells {
            let leaf = |test: &CellTest| {
                let is_loose = self.cell_tests == CellTests::Loosely;
                column_filter(test, is_loose && may_meet_mob(selection, test))
            };
            let tests = filter.cells.conjuncts().iter();
            filters.extend(tests.map(|tests| tests.fold(&leaf, &Filter::All, &Filter::Any)));
        }
        filters.extend(filter.custom.iter().map(|custom| Filter::Custom {
            class: custom.class.clone(),
            bytes: custom.bytes.clone(),
        }));
        // A filter on whole rows makes the server count MOB values toward the reply's size limit.
        let has_values = self.values == Values::Whole;
        if !judges_cells && has_values && read.limit > FEW_ROWS && may_be_mob(selection, None) {
            filters.push(Filter::ColumnMissing {
                family: Bytes::from_static(b":"),
                qualifier: Bytes::new(),
            });
        }
        if self.sends_first_cell {
            filters.push(self.first_and_wanted_cells(selection));
        }
        filters.extend(match self.values {
            Values::Whole => None,
            Values::Lengths => Some(Filter::KeyAndLength),
            Values::Empty => Some(Filter::KeyOnly),
        });
        filters.extend((read.skip > 0).then_some(Filter::SkipRows(read.skip)));
        filters
    }

    /// Whether having any one of the named columns is enough to pass the tests.
    fn passes_by_being_named(&self, tests: &Logic<CellTest>) -> bool {
        let suffices = |named: &Column| {
            tests.holds(&|test| {
                matches!(test, CellTest::Value(column, tests) if column == named && accepts_any(tests))
            })
        };
        !self.named.is_empty() && self.named.iter().all(suffices)
    }

    /// `None` if every cell is wanted, or no cell is either wanted or tested.
    fn only_wanted_cells(&self, selection: &Selection) -> Option<[Filter; 2]> {
        let wanted = self.qualifiers.as_ref()?;
        let tested = (selection.filter.cells.leaves()).map(|test| &test.column().qualifier);
        let last = wanted.iter().chain(tested).max()?;
        Some([
            Filter::QualifiersUpTo(last.clone()),
            Filter::Qualifiers(wanted.clone()),
        ])
    }

    fn first_and_wanted_cells(&self, selection: &Selection) -> Filter {
        let (Some(kept), Some(wanted)) = (&self.qualifiers, self.only_wanted_cells(selection))
        else {
            return Filter::FirstKeyOnly;
        };
        if !self.empties_first_cell {
            return Filter::Any(vec![Filter::FirstKeyOnly, Filter::All(wanted.into())]);
        }
        let first = vec![
            Filter::FirstKeyOnly,
            Filter::OtherQualifiers(kept.clone()),
            Filter::KeyOnly,
        ];
        Filter::Any(vec![Filter::All(first), Filter::All(wanted.into())])
    }
}

/// Whether the key tests, and the cell tests, have a regex too long for the servers.
fn too_long(selection: &Selection, abilities: &Abilities) -> (bool, bool) {
    if abilities.max_pattern == usize::MAX {
        return (false, false);
    }
    let exceeds = |pattern: String| pattern.len() > abilities.max_pattern;
    let of_cells = selection.filter.cells.leaves().any(|test| match test {
        CellTest::Value(_, tests) => exceeds(value_regex(tests, false)),
        CellTest::Missing(_) => false,
    });
    (key_pattern(selection, true).is_some_and(exceeds), of_cells)
}

/// A scan of `keys` with the read's size, deadline and use of the cache.
pub(super) fn scan_for(selection: &Selection, read: &Read, keys: KeyRange) -> Scan {
    let mut scan = Scan::new(&*selection.table);
    (scan.start, scan.end, scan.cache_blocks) = (keys.start, keys.end, read.cache_blocks);
    scan.max_reply_bytes = (read.max_bytes.saturating_mul(HEAP_PER_WIRE_BYTE)).min(MAX_REPLY_BYTES);
    let time_left = |end: Instant| end.saturating_duration_since(Instant::now());
    scan.reply_within = (read.deadline).map(|end| time_left(end).max(LEAST_REPLY_TIME));
    scan
}

pub(super) fn all_of(mut filters: Vec<Filter>) -> Option<Filter> {
    match filters.len() {
        2.. => Some(Filter::All(filters)),
        _ => filters.pop(),
    }
}

pub(super) fn bounds(ranges: &[KeyRange]) -> Vec<(Vec<u8>, Option<Vec<u8>>)> {
    Vec::from_iter(ranges.iter().map(|it| (it.start.clone(), it.end.clone())))
}

/// `None` if there is nothing to test.
fn key_pattern(selection: &Selection, tests_length: bool) -> Option<String> {
    let filter = &selection.filter;
    let length = filter
        .key_length
        .filter(|_| tests_length)
        .map(KeyTest::of_length);
    let key = Logic::all(length.into_iter().chain([filter.key.clone()]));
    (!key.is_true()).then(|| key_regex(&key))
}

/// The wanted and the tested columns. Returns `None` if naming them is likely to bring a deleted
/// cell back, or could do so unnoticed, in a row that then fails a test or is skipped.
fn columns_to_name(selection: &Selection, read: &Read) -> Option<Vec<Column>> {
    let filter = &selection.filter;
    let mut tests = filter.cells.leaves();
    if tests.any(|test| matches!(test, CellTest::Missing(_)))
        || read.skip > 0
        || !filter.custom.is_empty()
        || selection.notes.has_empty_qualifiers.load(Relaxed)
    {
        return None;
    }
    let tested = filter.cells.leaves().map(CellTest::column);
    let columns = Vec::from_iter(read.projection.columns()?.iter().chain(tested).cloned());
    (columns.iter().all(|column| !column.qualifier.is_empty())).then_some(columns)
}

fn is_trial(selection: &Selection, read: &Read) -> bool {
    let is_worth_trying = match &read.projection {
        Projection::Columns(columns) => {
            let is_long = selection.progress.stats().rows_scanned >= LONG_READ_ROWS;
            columns.len() > FEW_COLUMNS || (is_long && selection.filter.cells.is_true())
        }
        projection => matches!(projection, Projection::AtLeast(_)),
    };
    is_worth_trying && !selection.notes.has_unwanted_cells.load(Relaxed)
}

fn qualifiers_of<'c>(columns: impl IntoIterator<Item = &'c Column>) -> Vec<Bytes> {
    let mut qualifiers = Vec::from_iter(columns.into_iter().map(|it| it.qualifier.clone()));
    qualifiers.sort();
    qualifiers.dedup();
    qualifiers
}

fn make_bare(row: &mut StoredRow) {
    let timestamp = row.cells().next().map_or(0, |cell| cell.timestamp);
    if let Some(bare) = bare_row(row.key(), timestamp) {
        *row = bare;
    }
}

/// Whether the server might test a MOB reference in place of the value.
fn may_meet_mob(selection: &Selection, test: &CellTest) -> bool {
    matches!(test, CellTest::Value(column, tests)
        if !accepts_any(tests) && may_be_mob(selection, Some(&column.family)))
}

fn accepts_any(tests: &[BytesTest]) -> bool {
    matches!(tests, [BytesTest { shape: Shape::Any, ranges }] if ranges.is_all())
}

fn column_filter(test: &CellTest, passes_references: bool) -> Filter {
    let Column { family, qualifier } = test.column().clone();
    let CellTest::Value(_, tests) = test else {
        return Filter::ColumnMissing { family, qualifier };
    };
    let test = match tests.as_slice() {
        tests if passes_references => ValueTest::Regex(value_regex(tests, true)),
        tests if accepts_any(tests) => ValueTest::Present,
        [
            BytesTest {
                shape: Shape::Any,
                ranges,
            },
        ] if let [only] = ranges.ranges()
            && let Some(value) = only.as_point() =>
        {
            ValueTest::Equal(value.to_vec())
        }
        tests => ValueTest::Regex(value_regex(tests, false)),
    };
    Filter::Column {
        family,
        qualifier,
        test,
    }
}
