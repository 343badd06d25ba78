//! Finds the key ranges that can hold matching rows.
//!
//! The key is walked field by field. The checks on a field cut its values into spans on which
//! they are all constant. A span of one value extends the prefix, and the walk goes on to the next
//! field; any wider span ends it with a range. A condition that came out true for every range is
//! *settled*, and needs no filter.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::check::{Check, Checks, Requirement, assume};
use super::key_field::{End, KeyField};
use crate::raw::{KeyRange, RangeSet};

/// Bounds the time and memory of planning. Past it, ranges are wider and filters do the rest.
const MAX_STEPS: usize = 600_000;
/// Each range copies its prefix, so prefix bytes beyond this many count toward `MAX_STEPS`.
const FREE_BYTES: usize = 64;
const BYTES_A_STEP: usize = 8;

/// Conditions that are not yet known to be true, each with its index among the conjuncts.
type Open = Vec<(usize, Checks)>;

pub(super) struct KeyRanges {
    pub ranges: RangeSet,
    /// For each conjunct, whether some range holds rows that fail it.
    pub unsettled: Vec<bool>,
    /// The length that a key must have for the ranges to be exact.
    pub key_length: Option<usize>,
    /// The first key field at which a range holds more than one value.
    pub first_open_field: usize,
}

/// Ranges over the part of the key from `key_fields[first]` on. `buckets` are the values of a salted
/// key's first field; no range spans two of them.
pub(super) fn find(
    key_fields: &[KeyField],
    first: usize,
    conjuncts: &[Checks],
    buckets: Option<&[Vec<u8>]>,
) -> KeyRanges {
    let mut walk = Walk {
        key_fields,
        buckets: buckets.map(|values| values.iter().map(Vec::as_slice).collect()),
        ranges: Vec::new(),
        unsettled: vec![false; conjuncts.len()],
        lengths: BTreeSet::new(),
        first_open_field: key_fields.len(),
        steps: 0,
    };
    if let Some(open) = narrowed(&conjuncts.iter().cloned().enumerate().collect(), &|_| None) {
        walk.enter(first, &KeyStart::default(), &open);
    }
    // If undelimited ids differ in length, one id's range may hold another's keys, so test them.
    if walk.lengths.len() > 1 {
        let undelimited = key_fields
            .iter()
            .position(|key_field| matches!(key_field.end, End::AllButLast(_)));
        for (unsettled, conjunct) in walk.unsettled.iter_mut().zip(conjuncts) {
            *unsettled |= conjunct
                .leaves()
                .any(|check| check.key_field() >= undelimited);
        }
    }
    let key_length = walk.lengths.first().filter(|_| walk.lengths.len() == 1);
    KeyRanges {
        key_length: key_length.copied().flatten(),
        ranges: walk.ranges.into_iter().collect(),
        unsettled: walk.unsettled,
        first_open_field: walk.first_open_field,
    }
}

/// The bytes that the fields walked so far have fixed.
#[derive(Clone, Default)]
struct KeyStart {
    bytes: Vec<u8>,
    /// Set once the prefix has passed an id with no delimiter.
    key_length: Option<usize>,
}

struct Walk<'p> {
    key_fields: &'p [KeyField],
    buckets: Option<BTreeSet<&'p [u8]>>,
    ranges: Vec<KeyRange>,
    unsettled: Vec<bool>,
    lengths: BTreeSet<Option<usize>>,
    first_open_field: usize,
    steps: usize,
}

impl<'p> Walk<'p> {
    fn buckets_at(&self, index: usize) -> Option<&BTreeSet<&'p [u8]>> {
        self.buckets.as_ref().filter(|_| index == 0)
    }

    fn enter(&mut self, index: usize, prefix: &KeyStart, open: &Open) {
        let needs_more_key = || {
            open.iter()
                .any(|(_, checks)| !checks.holds(&|check| check.key_field().is_none()))
        };
        if self.buckets_at(index).is_none() && (self.steps > MAX_STEPS || !needs_more_key()) {
            return self.emit(index, prefix, &RangeSet::all(), open);
        }
        let key_field = &self.key_fields[index];
        let prefix = KeyStart {
            bytes: [prefix.bytes.as_slice(), &key_field.lead].concat(),
            ..*prefix
        };
        let buckets = self.buckets_at(index).into_iter().flatten();
        let bucket_sets: Vec<_> = buckets
            .map(|value| key_field.normalized(KeyRange::point(value).into()))
            .collect();
        let check_sets = open
            .iter()
            .flat_map(|(_, checks)| checks.leaves())
            .filter_map(|check| match &check.requirement {
                Requirement::KeyField(at, set) if *at == index => Some(set),
                _ => None,
            });
        let bounds = check_sets
            .chain(&bucket_sets)
            .flat_map(RangeSet::ranges)
            .flat_map(|range| [Some(range.start.as_slice()), range.end.as_deref()]);
        let mut cuts: Vec<&[u8]> = bounds.flatten().chain([&[][..]]).collect();
        self.steps += cuts.len() / 8;
        cuts.sort_unstable();
        cuts.dedup();
        self.divide(index, &prefix, open, open, &cuts, None);
    }

    /// Walks the values from `cuts[0]` up to `end`. Halving keeps long lists at n log n.
    fn divide(
        &mut self,
        index: usize,
        prefix: &KeyStart,
        entered: &Open,
        open: &Open,
        cuts: &[&[u8]],
        end: Option<&[u8]>,
    ) {
        self.steps += 1;
        let key_field = &self.key_fields[index];
        let span = KeyRange::new(cuts[0], end.map(<[u8]>::to_vec));
        let on_span = |requirement: &Requirement| match requirement {
            Requirement::KeyField(at, set) if *at == index && set.covers(&span) => Some(true),
            Requirement::KeyField(at, set) if *at == index && set.overlapping(&span).is_empty() => {
                Some(false)
            }
            _ => None,
        };
        let Some(open) = narrowed(open, &on_span) else {
            return;
        };
        let tests_here = |checks: &Checks| checks.leaves().any(|it| it.key_field() == Some(index));
        let buckets = self.buckets_at(index);
        let undecided =
            self.steps <= MAX_STEPS && open.iter().any(|(_, checks)| tests_here(checks));
        if cuts.len() > 1 && (undecided || buckets.is_some()) {
            let (low, high) = cuts.split_at(cuts.len() / 2);
            self.divide(index, prefix, entered, &open, low, Some(high[0]));
            return self.divide(index, prefix, entered, &open, high, end);
        }
        let value = key_field.single_value(&span);
        if buckets.is_some_and(|buckets| !value.is_some_and(|value| buckets.contains(value))) {
            return;
        }
        match value {
            Some(value) if key_field.end != End::Rest => {
                let Some(closed) = key_field.closed(value) else {
                    return;
                };
                let bytes = [prefix.bytes.as_slice(), &closed].concat();
                let key_length = match key_field.end {
                    End::AllButLast(width) => Some(prefix.bytes.len() + value.len() + width),
                    _ => prefix.key_length,
                };
                self.enter(index + 1, &KeyStart { bytes, key_length }, &open);
            }
            _ => {
                // The range also holds keys that lack the field's delimiter, so its conditions stay open.
                if matches!(key_field.end, End::Delimiter(_) | End::AllButLast(_)) {
                    for (id, checks) in entered {
                        self.unsettled[*id] = self.unsettled[*id] || tests_here(checks);
                    }
                }
                self.emit(index, prefix, &key_field.rests(&span), &open);
            }
        }
    }

    fn emit(&mut self, index: usize, prefix: &KeyStart, rests: &RangeSet, open: &Open) {
        let for_length = prefix.bytes.len().saturating_sub(FREE_BYTES) / BYTES_A_STEP;
        self.steps += rests.ranges().len() * (1 + for_length);
        self.ranges
            .extend(rests.ranges().iter().map(|rest| rest.behind(&prefix.bytes)));
        self.lengths.insert(prefix.key_length);
        self.first_open_field = self.first_open_field.min(index);
        for (id, _) in open {
            self.unsettled[*id] = true;
        }
    }
}

/// What stays open once `decide` has answered what it can, or `None` if a condition turns out false.
fn narrowed(open: &Open, decide: &impl Fn(&Requirement) -> Option<bool>) -> Option<Open> {
    let mut narrowed = Vec::new();
    for (id, checks) in open {
        match assume(checks, &|check| decide(&check.requirement)) {
            checks if checks.is_false() => return None,
            checks if checks.is_true() => {}
            checks => narrowed.push((*id, checks)),
        }
    }
    Some(narrowed)
}

/// The keys that conditions on `_key` allow.
pub(super) fn whole_keys(checks: &Checks) -> RangeSet {
    let leaf = |check: &Arc<Check>| match &check.requirement {
        Requirement::Key(set) => set.clone(),
        _ => RangeSet::all(),
    };
    let all = |sets: Vec<RangeSet>| {
        sets.iter()
            .fold(RangeSet::all(), |kept, set| set.intersect(&kept))
    };
    checks.fold(&leaf, &all, &|sets| RangeSet::union_of(&sets))
}
