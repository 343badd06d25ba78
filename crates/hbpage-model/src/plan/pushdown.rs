//! Divides the conditions that key ranges leave open between the server and the client.

use std::sync::Arc;

use super::check::{Check, Checks, Requirement};
use super::key_field::KeyField;
use crate::raw::{BytesTest, CellTest, Filter, KeyTest, Logic, Shape};

/// A server tries a filter's ranges one by one for every row, while the client uses binary search.
/// Beyond this many, sending the rows is faster.
const MAX_PUSHED_RANGES: usize = 256;
/// Java compiles a regex by recursion, which a longer bound could overflow.
const MAX_PUSHED_BOUND: usize = 256;

/// The filter that is pushed down to the store, and what remains for the client.
#[derive(Debug)]
pub struct Pushdown {
    pub filter: Arc<Filter>,
    /// The conditions that the filter decides or narrows. `explain` lists them.
    pub(super) pushed: Vec<Checks>,
    /// The conditions that the client must still test.
    pub(super) residual: Checks,
}

impl Pushdown {
    /// Whether every row in the ranges matches.
    pub fn is_empty(&self) -> bool {
        self.pushed.is_empty() && self.residual.is_true()
    }

    /// The checks that the key ranges leave open.
    pub(super) fn checks(&self) -> impl Iterator<Item = &Arc<Check>> {
        (self.pushed.iter().chain([&self.residual])).flat_map(Logic::leaves)
    }

    /// Whether rows are tested for one of the user's conditions, and not just for a well-formed key.
    pub(super) fn tests_a_condition(&self) -> bool {
        use Requirement::{InItsTable, Prefix, ValidKey};
        (self.checks()).any(|check| !matches!(check.requirement, ValidKey | Prefix(_) | InItsTable))
    }

    pub(super) fn new<'c>(
        conjuncts: impl IntoIterator<Item = &'c Checks>,
        key_fields: &[KeyField],
        mut filter: Filter,
    ) -> Self {
        let (mut keys, mut cells, mut pushed, mut residual) =
            (vec![filter.key], Vec::new(), Vec::new(), Vec::new());
        for conjunct in conjuncts {
            let on_key = push(conjunct, &|check| key_test(check, key_fields), |test| {
                std::slice::from_ref(&test.rest)
            });
            let on_cells = push(conjunct, &cell_test, |test| match test {
                CellTest::Value(_, tests) => tests,
                CellTest::Missing(_) => &[],
            });
            if !on_key.exact && !on_cells.exact {
                residual.push(conjunct.clone());
            }
            if !on_key.tests.is_true() || !on_cells.tests.is_true() {
                pushed.push(conjunct.clone());
            }
            keys.push(on_key.tests);
            cells.push(on_cells.tests);
        }
        (filter.key, filter.cells) = (Logic::all(keys), Logic::all(cells));
        Self {
            filter: Arc::new(filter),
            pushed,
            residual: Logic::all(residual),
        }
    }
}

struct Pushed<T> {
    /// Every row that meets the condition passes these. If `exact`, no other row does.
    tests: Logic<T>,
    exact: bool,
}

fn push<T>(
    checks: &Checks,
    translate: &impl Fn(&Check) -> Option<Logic<T>>,
    bytes_tests: impl Fn(&T) -> &[BytesTest],
) -> Pushed<T> {
    let exact = std::cell::Cell::new(true);
    let tests = checks.replace(&|check| {
        translate(check).unwrap_or_else(|| {
            exact.set(false);
            Logic::TRUE
        })
    });
    let weight = |test: &T| bytes_tests(test).iter().map(weight).sum::<usize>().max(1);
    let is_light = tests.leaves().map(weight).sum::<usize>() <= MAX_PUSHED_RANGES;
    Pushed {
        tests: if is_light { tests } else { Logic::TRUE },
        exact: is_light && exact.get(),
    }
}

fn weight(test: &BytesTest) -> usize {
    let ranges = test.ranges.ranges();
    let is_long = |bound: &Vec<u8>| bound.len() > MAX_PUSHED_BOUND;
    let mut bounds = (ranges.iter()).flat_map(|range| range.end.iter().chain([&range.start]));
    if bounds.any(is_long) || matches!(&test.shape, Shape::Contains(piece) if is_long(piece)) {
        MAX_PUSHED_RANGES + 1
    } else {
        ranges.len()
    }
}

fn key_test(check: &Check, key_fields: &[KeyField]) -> Option<Logic<KeyTest>> {
    match &check.requirement {
        Requirement::KeyField(index, set) if set.ranges().len() <= MAX_PUSHED_RANGES => {
            key_fields[*index].key_test(set)
        }
        Requirement::Key(set) => Some(Logic::Leaf(KeyTest {
            path: Vec::new(),
            rest: BytesTest::within(set.clone()),
        })),
        _ => None,
    }
}

fn cell_test(check: &Check) -> Option<Logic<CellTest>> {
    match &check.requirement {
        Requirement::Cell(test) => Some(Logic::Leaf(test.clone())),
        _ => None,
    }
}
