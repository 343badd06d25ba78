//! Chooses among a layout's indexes by rule: the most leading equalities, then a range or the sort.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::sync::Arc;

use super::{Arrival, Lane, Plan, Sort, SortTerm};
use crate::layout::Index;
use crate::query::{Interval, Predicate, Rule, Subject};
use crate::raw::{KeyRange, Logic, RangeSet, prefix_end};
use crate::value::ordered;
use crate::{Kind, Layout, Query, Result, Value};

/// Lists on several fields multiply into many ranges. Beyond this size, later fields are tested on
/// each row instead.
const MAX_COMBINED_BYTES: usize = 1 << 20;

type Conditions = Logic<Arc<Predicate>>;

/// The indexes that a query may use, if they prove to be built.
#[derive(Debug, Default)]
pub struct IndexChoice {
    /// An index that lists the keys that can match.
    pub for_keys: Option<Arc<IndexUse>>,
    /// An index whose entries come in the query's order.
    pub for_order: Option<Arc<IndexUse>>,
}

/// What one index can do for a query.
#[derive(Debug)]
pub struct IndexUse {
    pub index: Index,
    /// Ranges of encoded index values that include those of every matching row.
    pub values: RangeSet,
    /// If entries come in the query's order: the encoded values that all of them start with.
    pub shared_prefix: Option<Vec<u8>>,
    /// Whether `values` alone decides which rows match.
    pub decides: bool,
    /// Whether the query's key ranges leave out rows that the index does not.
    pub has_other_ranges: bool,
    pub arrival: Arrival,
    /// Whether the index tests a condition that the key ranges leave open.
    narrows: bool,
    equalities: usize,
    has_range: bool,
}

impl Sort {
    /// The order of an index on these fields.
    pub fn of_index(layout: &Layout, on: &[(usize, bool)]) -> Self {
        let term = |&(field, descending): &(usize, bool)| SortTerm {
            name: layout.fields()[field].name().to_owned(),
            subject: Subject::Field(field),
            kind: layout.fields()[field].kind(),
            descending,
        };
        let terms = on.iter().map(term).collect();
        Self { terms }
    }
}

/// The encoded values that the conditions allow for one field.
struct Allowed<'c> {
    values: RangeSet,
    predicates: Vec<&'c Predicate>,
    /// The values one by one, if a condition lists them.
    points: Option<Vec<Vec<u8>>>,
}

impl Plan {
    /// What the keys of each lane start with, by its number. Keys in no bucket are not among them.
    pub fn bucket_prefixes(layout: &Layout) -> Vec<Vec<u8>> {
        let own = Self::own_prefixes(layout);
        match layout.table_set() {
            Some(set) => super::tables::prefixes(set, &own),
            None => own,
        }
    }

    /// Whether the rows come in several lanes, which are merged: buckets, or shards.
    pub fn has_buckets(layout: &Layout) -> bool {
        layout.buckets().is_some() || layout.table_set().is_some_and(|set| !set.is_by_time())
    }

    /// What the keys of each bucket start with in one table.
    pub(crate) fn own_prefixes(layout: &Layout) -> Vec<Vec<u8>> {
        super::bucket_prefixes(layout, &super::KeyField::all_in(layout.key_parts()))
    }

    /// Every row with these stored keys, in stored order even if the table is salted.
    pub fn of_keys(layout: &Layout, keys: RangeSet) -> Result<Self> {
        let mut plan = Self::new(layout, &Query::new())?;
        plan.lanes.truncate(1);
        for lane in &mut plan.lanes {
            (lane.prefix, lane.ranges) = (Vec::new(), Arc::new(keys.clone()));
        }
        Ok(plan)
    }

    /// Every row whose key, without its bucket, lies in `keys`.
    pub fn of_unsalted_keys(layout: &Layout, keys: &RangeSet) -> Result<Self> {
        let mut plan = Self::new(layout, &Query::new())?;
        for lane in &mut plan.lanes {
            lane.ranges = Arc::new(lane.ranges.intersect(&keys.behind(&lane.prefix)));
        }
        Ok(plan)
    }

    /// `Some` if the key ranges alone decide which well-formed keys match, with any length they need.
    pub fn regular_key_length(&self) -> Option<Option<usize>> {
        let is_met = |lane: &Lane| !lane.pushdown.tests_a_condition();
        (self.is_repeatable
            && self.layout.cell_rows().is_none()
            && self.lanes.first().is_some_and(is_met))
        .then_some(self.key_length)
    }

    pub(super) fn choose_indexes(&self, conditions: &Conditions) -> IndexChoice {
        let indexes = self.layout.indexes().iter().rev();
        let uses: Vec<_> = (indexes.filter(|_| !self.lanes.is_empty()))
            .map(|index| Arc::new(self.use_of(index, conditions)))
            .collect();
        let merit = |it: &&Arc<IndexUse>| (it.equalities, it.has_range, it.decides);
        let for_keys = uses.iter().filter(|it| it.narrows).max_by_key(merit);
        let for_order = (uses.iter().filter(|it| it.shared_prefix.is_some()))
            .filter(|it| self.sort.is_some() || it.narrows && !it.has_other_ranges)
            .filter(|it| for_keys.is_none_or(|other| other.equalities <= it.equalities))
            .max_by_key(merit);
        IndexChoice {
            for_keys: for_keys.cloned(),
            for_order: for_order.cloned(),
        }
    }

    fn use_of(&self, index: &Index, conditions: &Conditions) -> IndexUse {
        let (mut prefixes, mut last) = (vec![Vec::new()], RangeSet::all());
        let (mut used, mut equalities, mut has_range) = (Vec::new(), 0, false);
        // The values of the leading fields, for as long as each has only one.
        let mut fixed = vec![Vec::new()];
        let mut wanted = Vec::new();
        for &(field, descending) in &index.on {
            let allowed = self.allowed(field, descending, conditions);
            let is_too_much =
                equalities > 0 && combined_bytes(&prefixes, &allowed.values) > MAX_COMBINED_BYTES;
            if allowed.predicates.is_empty() || is_too_much {
                break;
            }
            used.extend(allowed.predicates);
            wanted.push(allowed.values.clone());
            let Some(points) = allowed.points else {
                (last, has_range) = (allowed.values, true);
                break;
            };
            let longer = |prefix: &Vec<u8>| {
                Vec::from_iter(points.iter().map(|point| [&prefix[..], point].concat()))
            };
            (prefixes, equalities) = (prefixes.iter().flat_map(longer).collect(), equalities + 1);
            if let [only] = &prefixes[..] {
                fixed.push(only.clone());
            }
        }

        let sort = self.sort.iter().flat_map(|sort| &sort.terms);
        let sort: Vec<_> = sort.map(|term| (term.subject, term.descending)).collect();
        let shared_prefix = index.on.len().checked_sub(sort.len()).and_then(|before| {
            let rest = index.on[before..].iter();
            let rest = rest.map(|&(field, descending)| (Subject::Field(field), descending));
            fixed.get(before).filter(|_| rest.eq(sort)).cloned()
        });
        let is_used = |predicate: &Predicate| used.iter().any(|it| std::ptr::eq(*it, predicate));
        let unused = || conditions.leaves().filter(|predicate| !is_used(predicate));
        // A condition on a hashed cell also tests the key's prefix or the row's table, which the index
        // cannot do.
        let picking = self
            .layout
            .table_set()
            .into_iter()
            .flat_map(|set| set.inputs());
        let mut hashed = self
            .layout
            .hashes()
            .iter()
            .flat_map(|hash| &hash.inputs)
            .chain(picking);
        let hashes_a_cell = hashed.any(|input| self.layout.fields()[*input].column().is_some());
        let ranges = prefixes.iter().map(|prefix| last.behind(prefix));
        let terms = Sort::of_index(&self.layout, &index.on).terms;
        IndexUse {
            index: index.clone(),
            values: RangeSet::union_of(&Vec::from_iter(ranges)),
            shared_prefix,
            decides: self.is_repeatable && !hashes_a_cell && unused().next().is_none(),
            has_other_ranges: unused().any(|predicate| !self.leaves_open(predicate)),
            arrival: Arrival::new(&self.layout, terms, wanted, &used),
            narrows: used.iter().any(|predicate| self.leaves_open(predicate)),
            equalities,
            has_range,
        }
    }

    /// Whether the key ranges hold rows that fail this condition.
    fn leaves_open(&self, predicate: &Predicate) -> bool {
        let mut open = (self.lanes.iter().take(1)).flat_map(|lane| lane.pushdown.checks());
        open.any(|check| *check.text == *predicate.text)
    }

    fn allowed<'c>(&self, field: usize, descending: bool, all: &'c Conditions) -> Allowed<'c> {
        let kind = self.layout.fields()[field].kind();
        let encode = |value: &Value<'_>| {
            let mut encoded = Vec::new();
            ordered::write(value, descending, &mut encoded);
            encoded
        };
        // The index holds instants, so it cannot serve a local time in the hour that clocks repeat.
        let is_in_repeated_hour = |interval: &Interval| {
            let zone = self.layout.timezone();
            let is_repeat = |value: &Value<'_>| {
                matches!(value, Value::Timestamp(at)
                if zone.to_ambiguous_timestamp(zone.to_datetime(*at)).is_ambiguous())
            };
            let bounds = [interval.low_value(), interval.high_value()];
            self.layout.fields()[field].is_wall_clock()
                && bounds.into_iter().flatten().any(is_repeat)
        };
        let mut allowed = Allowed {
            values: RangeSet::all(),
            predicates: Vec::new(),
            points: None,
        };
        for conjunct in all.conjuncts() {
            let Logic::Leaf(predicate) = conjunct else {
                continue;
            };
            let (values, points) = match (&predicate.rule, predicate.negated) {
                _ if predicate.subject != Subject::Field(field) => continue,
                (Rule::IsNull, false) => {
                    let null = encode(&Value::Null);
                    (KeyRange::prefix(&null).into(), Some(vec![null]))
                }
                (Rule::IsNull, true) => (KeyRange::below(encode(&Value::Null)).into(), None),
                (Rule::Within(intervals), false) if intervals.iter().any(is_in_repeated_hour) => {
                    continue;
                }
                (Rule::Within(intervals), false) => {
                    let range = |interval| encoded_range(interval, kind, descending, &encode);
                    let points = predicate.points();
                    let points = points.map(|values| values.into_iter().map(encode).collect());
                    (intervals.iter().map(range).collect::<RangeSet>(), points)
                }
                _ => continue,
            };
            allowed.values = allowed.values.intersect(&values);
            allowed.points = allowed.points.or(points);
            allowed.predicates.push(predicate);
        }
        if let Some(points) = &mut allowed.points {
            points.retain(|point| allowed.values.contains(point));
        }
        allowed
    }

    /// The line for `[indexes]` that would serve the query, if any would.
    pub(super) fn index_advice(&self, conditions: &Conditions) -> Option<String> {
        let fields = self.layout.fields();
        let tested = (0..fields.len())
            .filter(|field| fields[*field].is_shown())
            .map(|field| (field, self.allowed(field, false, conditions)))
            .filter(|(_, allowed)| !allowed.predicates.is_empty());
        let (equal, ranged): (Vec<_>, Vec<_>) = tested.partition(|(_, it)| it.points.is_some());
        // A field with several values cannot lead a sort's index: entries would be out of order.
        let leads = |it: &Allowed<'_>| {
            self.sort.is_none() || it.points.as_ref().is_some_and(|points| points.len() == 1)
        };
        let equal = equal.iter().filter(|(_, allowed)| leads(allowed));
        let mut on: Vec<_> = equal.map(|(field, _)| (*field, false)).collect();
        match &self.sort {
            None => on.extend(ranged.first().map(|(field, _)| (*field, false))),
            Some(sort) => {
                for term in &sort.terms {
                    let Subject::Field(field) = term.subject else {
                        return None;
                    };
                    on.retain(|(earlier, _)| *earlier != field);
                    on.push((field, term.descending));
                }
            }
        }
        let indexes = self.layout.indexes();
        if indexes.iter().any(|index| index.on == on) {
            return None;
        }
        let last = fields[on.last()?.0].name();
        let name = "by_".to_owned() + &last.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let mut names = [name.clone()].into_iter().chain(numbered);
        let name = names.find(|name| indexes.iter().all(|index| index.name != *name))?;
        let spell = |&(field, descending): &(usize, bool)| {
            let direction = if descending { ":desc" } else { "" };
            format!("\"{}{direction}\"", fields[field].name())
        };
        let on = Vec::from_iter(on.iter().map(spell)).join(", ");
        Some(format!("{name} = {{ on = [{on}] }}"))
    }
}

/// Estimates the memory for appending `values` to each of `prefixes`.
fn combined_bytes(prefixes: &[Vec<u8>], values: &RangeSet) -> usize {
    let ranges = values.ranges();
    let of_range = |range: &KeyRange| {
        size_of::<KeyRange>() + range.start.len() + range.end.as_ref().map_or(0, Vec::len)
    };
    let of_prefixes: usize = prefixes.iter().map(|prefix| 2 * prefix.len()).sum();
    let of_ranges: usize = ranges.iter().map(of_range).sum();
    of_prefixes * ranges.len() + of_ranges * prefixes.len()
}

fn encoded_range(
    interval: &Interval,
    kind: Kind,
    descending: bool,
    encode: &impl Fn(&Value<'_>) -> Vec<u8>,
) -> KeyRange {
    // NaN is encoded above infinity, and meets no comparison.
    let infinity = Included(Value::Float(f64::INFINITY));
    let high = match &interval.high {
        Unbounded if kind == Kind::Float => &infinity,
        high => high,
    };
    let (first, last) = match descending {
        true => (high, &interval.low),
        false => (&interval.low, high),
    };
    let null = encode(&Value::Null);
    let edge = |bound: &Bound<Value<'_>>, is_end: bool| match bound {
        Unbounded if is_end => null.clone(),
        Unbounded => Vec::new(),
        Included(value) | Excluded(value) if matches!(bound, Included(_)) == is_end => {
            prefix_end(&encode(value)).unwrap_or_else(|| null.clone())
        }
        Included(value) | Excluded(value) => encode(value),
    };
    KeyRange::new(edge(first, false), Some(edge(last, true)))
}
