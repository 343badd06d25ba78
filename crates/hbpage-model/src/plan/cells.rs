//! Comparisons on a cell, as tests of its bytes that a store can run.

use super::lower::{equal_bytes, exact_bytes, pattern_of, starting_with};
use crate::Field;
use crate::layout::CellForm;
use crate::query::{Predicate, Rule};
use crate::raw::{BytesTest, CellTest, Column, KeyRange, Logic, RangeSet, Shape};

/// The tightest tests on a cell's bytes that every match passes, and whether only matches do.
pub(super) fn cell_tests(
    field: &Field,
    column: &Column,
    predicate: &Predicate,
) -> (Logic<CellTest>, bool) {
    let (present, exact) = tests_if_present(field, column, predicate);
    match (predicate.holds(&field.missing()), field.pointer()) {
        (false, _) => (present, exact),
        (true, Some(_)) => (Logic::TRUE, false),
        (true, None) => (
            Logic::any([Logic::Leaf(CellTest::Missing(column.clone())), present]),
            exact,
        ),
    }
}

/// Like [`cell_tests`], for a row that has the cell.
fn tests_if_present(
    field: &Field,
    column: &Column,
    predicate: &Predicate,
) -> (Logic<CellTest>, bool) {
    let value = |tests| Logic::Leaf(CellTest::Value(column.clone(), tests));
    let present = || value(vec![BytesTest::shaped(Shape::Any)]);
    if field.is_derived() {
        // A cell can spell one member in many ways, so only the client can tell.
        return (present(), false);
    }
    let nulls = field.stored_nulls();
    if matches!(predicate.rule, Rule::IsNull) && !predicate.negated {
        let spelled = (!nulls.is_empty()).then(|| value(vec![BytesTest::within(nulls)]));
        return (Logic::any(spelled), true);
    }
    let Some((mut tests, exact)) = value_tests(field, predicate) else {
        return (present(), false);
    };
    // Exclude the stored spellings of null, which meet no comparison. An empty one fails anyway.
    if !field.nulls().is_empty() || matches!(predicate.rule, Rule::IsNull) {
        for test in &mut tests {
            test.ranges = test.ranges.minus(&nulls);
        }
    }
    (value(tests), exact)
}

/// Like [`cell_tests`], for a cell that is not null. Returns `None` if its bytes cannot be tested.
fn value_tests(field: &Field, predicate: &Predicate) -> Option<(Vec<BytesTest>, bool)> {
    if let Rule::IsNull = predicate.rule {
        return Some((vec![BytesTest::shaped(Shape::Any)], true));
    }
    if let Some(set) = equal_bytes(field, predicate) {
        return Some((vec![BytesTest::within(set)], true));
    }
    let forms = field.cell_forms()?;
    let exact = forms.iter().map(|form| {
        let (shape, length) = match *form {
            CellForm::Length(length) => (Shape::Length(length), Some(length)),
            CellForm::OneByteOf(_) => (Shape::Length(1), Some(1)),
            CellForm::Utf8 => (Shape::Utf8, None),
            CellForm::Any => (Shape::Any, None),
        };
        let mut ranges = exact_bytes(field, predicate, length)?;
        if let CellForm::OneByteOf(bytes) = *form {
            ranges = ranges.intersect(&bytes.chunks(1).map(KeyRange::point).collect());
        }
        Some(BytesTest { shape, ranges })
    });
    match (exact.collect(), pattern_of(predicate), forms.as_slice()) {
        (Some(tests), ..) => Some((tests, true)),
        (None, Some(pattern), [CellForm::Utf8 | CellForm::Any])
            if !pattern.substring.is_empty() =>
        {
            let shape = Shape::Contains(pattern.substring.clone());
            let ranges = starting_with(field, pattern).unwrap_or_else(RangeSet::all);
            Some((vec![BytesTest { shape, ranges }], false))
        }
        _ => None,
    }
}
