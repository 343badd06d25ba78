//! One comparison, with typed operands, and what it says of a value.

use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::pattern::Pattern;
use crate::Value;

/// What a predicate is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// A field of the layout, by index.
    Field(usize),
    Key,
    Written,
    Table,
}

/// Values from `low` to `high`. A single value, a whole day and a month are all intervals.
#[derive(Clone, Debug)]
pub struct Interval {
    pub low: Bound<Value<'static>>,
    pub high: Bound<Value<'static>>,
}

impl Interval {
    pub fn point(value: Value<'static>) -> Self {
        Self {
            low: Included(value.clone()),
            high: Included(value),
        }
    }

    pub fn as_point(&self) -> Option<&Value<'static>> {
        match (&self.low, &self.high) {
            (Included(low), Included(high)) if low.compare(high) == Some(Ordering::Equal) => {
                Some(low)
            }
            _ => None,
        }
    }

    /// Everything below this interval.
    pub fn before(self) -> Self {
        Self {
            low: Unbounded,
            high: flip(self.low),
        }
    }

    /// Everything above this interval.
    pub fn after(self) -> Self {
        Self {
            low: flip(self.high),
            high: Unbounded,
        }
    }

    /// Whether all of the interval lies below `value`.
    pub fn is_below(&self, value: &Value<'_>) -> bool {
        outside(&self.high, value, Ordering::Greater)
    }

    fn is_above(&self, value: &Value<'_>) -> bool {
        outside(&self.low, value, Ordering::Less)
    }

    pub fn low_value(&self) -> Option<&Value<'static>> {
        match &self.low {
            Included(value) | Excluded(value) => Some(value),
            Unbounded => None,
        }
    }

    pub fn high_value(&self) -> Option<&Value<'static>> {
        match &self.high {
            Included(value) | Excluded(value) => Some(value),
            Unbounded => None,
        }
    }
}

fn flip<T>(bound: Bound<T>) -> Bound<T> {
    match bound {
        Included(value) => Excluded(value),
        Excluded(value) => Included(value),
        Unbounded => Unbounded,
    }
}

fn outside(bound: &Bound<Value<'_>>, value: &Value<'_>, side: Ordering) -> bool {
    match bound {
        Included(edge) => value.compare(edge) == Some(side),
        Excluded(edge) => value.compare(edge) != Some(side.reverse()),
        Unbounded => false,
    }
}

/// What a predicate asks of its subject's value.
#[derive(Clone, Debug)]
pub enum Rule {
    /// Sorted and disjoint.
    Within(Vec<Interval>),
    Pattern(Pattern),
    IsNull,
    /// No value meets it, but only a field that cannot be read.
    IsUnreadable,
}

impl Rule {
    /// Any of some intervals, each of which includes its low end.
    pub fn one_of(mut intervals: Vec<Interval>) -> Self {
        intervals.sort_by(|a, b| {
            let by_start = a
                .low_value()
                .zip(b.low_value())
                .and_then(|(a, b)| a.compare(b));
            by_start.unwrap_or(Ordering::Equal)
        });
        intervals.dedup_by(|next, kept| {
            let overlaps = next.low_value().is_some_and(|start| !kept.is_below(start));
            if overlaps && next.high_value().is_none_or(|end| kept.is_below(end)) {
                kept.high = next.high.clone();
            }
            overlaps
        });
        Self::Within(intervals)
    }
}

/// One comparison of a query, checked against the layout.
#[derive(Clone, Debug)]
pub struct Predicate {
    pub subject: Subject,
    pub rule: Rule,
    pub negated: bool,
    /// The comparison in the language of `--where`.
    pub text: String,
}

impl Predicate {
    /// Whether the predicate is true of `value`. As in SQL, a null or NaN meets neither a comparison
    /// nor its negation.
    pub fn holds(&self, value: &Value<'_>) -> bool {
        let met = match (&self.rule, value) {
            (Rule::IsNull, value) => matches!(value, Value::Null),
            (Rule::IsUnreadable, _) => false,
            (Rule::Pattern(pattern), Value::Text(text)) => pattern.is_match(text.as_bytes()),
            (Rule::Pattern(pattern), Value::Bytes(bytes)) => pattern.is_match(bytes),
            (Rule::Pattern(_), _) | (_, Value::Null) => return false,
            (_, Value::Float(number)) if number.is_nan() => return false,
            (Rule::Within(intervals), value) => {
                let index = intervals.partition_point(|interval| interval.is_below(value));
                intervals
                    .get(index)
                    .is_some_and(|interval| !interval.is_above(value))
            }
        };
        met != self.negated
    }

    /// The values, if the predicate is an equality or a list of them.
    pub fn points(&self) -> Option<Vec<&Value<'static>>> {
        match &self.rule {
            Rule::Within(intervals) if !self.negated => {
                intervals.iter().map(Interval::as_point).collect()
            }
            _ => None,
        }
    }
}
