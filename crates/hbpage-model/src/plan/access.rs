//! How the rows in a lane's ranges are found.

use std::sync::Arc;

use super::check::{Check, Checks, Requirement, assume};
use super::key_field::{End, KeyField};
use super::ranges;
use crate::query::{Rule, Subject};
use crate::raw::{KeyRange, RangeSet, Step};
use crate::{Layout, Value};

/// Every path gives the same rows. Those other than `Scan` just read less to find them.
#[derive(Debug)]
pub enum AccessPath {
    Scan,
    Seek(Seek),
    /// Every matching row has a cell of this timestamp or later, so only such rows are read.
    WrittenSince(i64),
}

impl AccessPath {
    pub(super) fn choose(
        layout: &Layout,
        key_fields: &[KeyField],
        checks: &Checks,
        first_open_field: usize,
    ) -> Self {
        if layout.cell_rows().is_some() {
            return Self::Scan;
        }
        let seek = || Seek::find(layout, key_fields, checks, first_open_field).map(Self::Seek);
        (written_since(layout, checks)
            .map(Self::WrittenSince)
            .or_else(seek))
        .unwrap_or(Self::Scan)
    }
}

/// A skip scan, for a query that leaves the first key fields open and bounds a later one. After
/// each value of the open fields, the matching keys continue with one of the ranges in `tails`.
#[derive(Debug)]
pub struct Seek {
    /// The steps from the start of a key to the end of its free fields.
    pub path: Vec<Step>,
    pub tails: RangeSet,
    pub(super) first_bound_field: usize,
}

impl Seek {
    fn find(
        layout: &Layout,
        key_fields: &[KeyField],
        checks: &Checks,
        first_open_field: usize,
    ) -> Option<Self> {
        for next in first_open_field + 1..key_fields.len() {
            // Never seek over a time, which has too many values, or over an id with no delimiter,
            // whose keys are mixed with those of other ids.
            let passed = &key_fields[next - 1];
            let is_time = layout.fields()[passed.field].kind().is_time();
            if is_time || matches!(passed.end, End::AllButLast(_)) {
                return None;
            }
            let later = assume(checks, &|check| {
                let is_passed = check.key_field().is_none_or(|key_field| key_field < next);
                is_passed.then_some(true)
            });
            let tails = ranges::find(key_fields, next, later.conjuncts(), None).ranges;
            let key_field = &key_fields[next];
            if !tails.covers(&KeyRange::prefix(&key_field.lead)) {
                let path = key_field.path
                    [..key_field.path.len() - usize::from(!key_field.lead.is_empty())]
                    .to_vec();
                return Some(Self {
                    path,
                    tails,
                    first_bound_field: key_field.field,
                });
            }
        }
        None
    }
}

/// A timestamp such that every matching row has a cell at least that new, if the checks imply one.
pub(super) fn written_since(layout: &Layout, checks: &Checks) -> Option<i64> {
    let leaf = |check: &Arc<Check>| {
        let Requirement::Decoded(predicate) = &check.requirement else {
            return None;
        };
        let Rule::Within(intervals) = &predicate.rule else {
            return None;
        };
        let first = intervals.first()?.clone();
        let first = match (predicate.negated, first.low_value()) {
            (false, _) => first,
            (true, None) => first.after(),
            (true, Some(_)) => return None,
        };
        let since = match (predicate.subject, first.low_value()?) {
            (Subject::Written, Value::Timestamp(time)) => layout.stamps().of_time(*time),
            (Subject::Field(index), value) => layout.fields()[index].cell_timestamp(value)?,
            _ => return None,
        };
        (since > 0).then_some(since)
    };
    checks.fold(
        &leaf,
        &|parts| parts.into_iter().max().flatten(),
        &|parts| parts.into_iter().min().flatten(),
    )
}
