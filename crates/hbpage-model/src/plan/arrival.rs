//! Decides from a row's new cells alone whether it may have entered the index range that is wanted.

use super::SortTerm;
use super::cells::cell_tests;
use crate::Layout;
use crate::layout::FieldSource;
use crate::query::{Predicate, Rule, Subject};
use crate::raw::{CellTest, Logic, RangeSet, StoredRow};
use crate::value::ordered;

/// Longer tests cost the store more than they save.
const MAX_CONDITION_BYTES: usize = 256;
const MAX_RANGES: usize = 64;

/// A test on new cells. A row that has entered the wanted range has a new cell that passes it.
#[derive(Debug)]
pub struct Arrival {
    /// The part that a store can test. It may pass more, as for numbers that are stored as text.
    pub tests: Logic<CellTest>,
    /// Each indexed cell, with its wanted values, encoded.
    values: Vec<(SortTerm, RangeSet)>,
}

impl Arrival {
    /// Passes every changed row.
    pub const ANY: Self = Self {
        tests: Logic::TRUE,
        values: Vec::new(),
    };

    /// `wanted` has the allowed values of the leading `terms`, as far as `predicates` bound them.
    /// Returns [`Self::ANY`] unless every indexed cell has a test: a write to an untested cell
    /// could move a matching row's entry.
    pub(super) fn new(
        layout: &Layout,
        terms: Vec<SortTerm>,
        wanted: Vec<RangeSet>,
        predicates: &[&Predicate],
    ) -> Self {
        let tests_of = |term: &SortTerm| {
            let Subject::Field(index) = term.subject else {
                return None;
            };
            let field = &layout.fields()[index];
            let FieldSource::Cell(column) = field.source() else {
                return None;
            };
            let tests = (predicates.iter())
                .filter(|it| it.subject == term.subject && matches!(it.rule, Rule::Within(_)))
                .map(|predicate| cell_tests(field, column, predicate).0);
            Some(Logic::all(tests))
        };
        // A row can take on a default with no new cell at all.
        let has_default = |term: &SortTerm| matches!(term.subject, Subject::Field(index) if layout.fields()[index].has_default());
        if terms.iter().any(has_default) {
            return Self::ANY;
        }
        let (mut wanted, mut tests, mut values) = (wanted.into_iter(), Vec::new(), Vec::new());
        for term in terms {
            let wanted = wanted.next();
            if let Some(of_cell) = tests_of(&term) {
                tests.push(of_cell);
                values.extend(wanted.map(|wanted| (term, wanted)));
            }
        }
        let tests = Logic::any(tests);
        let weight = |test: &CellTest| match test {
            CellTest::Value(_, tests) => tests.iter().map(|it| it.ranges.ranges().len()).sum(),
            CellTest::Missing(_) => 0,
        };
        if tests.is_false()
            || (predicates.iter()).any(|predicate| predicate.text.len() > MAX_CONDITION_BYTES)
            || tests.leaves().map(weight).sum::<usize>() > MAX_RANGES
        {
            return Self::ANY;
        }
        Self { tests, values }
    }

    /// Whether the row may have entered the range. `row` holds only its new cells.
    pub fn admits(&self, row: &StoredRow, layout: &Layout) -> bool {
        let is_wanted = |(term, wanted): &(SortTerm, RangeSet)| {
            let mut encoded = Vec::new();
            ordered::write(&term.value(row, layout), term.descending, &mut encoded);
            wanted.contains(&encoded)
        };
        self.tests.is_true() || self.values.iter().any(is_wanted)
    }
}
