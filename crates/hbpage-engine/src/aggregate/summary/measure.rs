//! What one group keeps of one measured field.

use std::cmp::Ordering;
use std::fmt;

use hbpage_model::Value;

use super::total::ExactSum;

/// In the order of a group's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Function {
    Sum,
    Min,
    Max,
    Avg,
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Avg => "avg",
        })
    }
}

pub(super) enum Measure {
    Sum(ExactSum),
    Mean(ExactSum),
    /// The value so far, and how another must compare with it to replace it.
    Extreme(Value<'static>, Ordering),
}

impl Measure {
    pub fn new(function: Function) -> Self {
        match function {
            Function::Sum => Self::Sum(ExactSum::default()),
            Function::Avg => Self::Mean(ExactSum::default()),
            Function::Min => Self::Extreme(Value::Null, Ordering::Less),
            Function::Max => Self::Extreme(Value::Null, Ordering::Greater),
        }
    }

    /// Gives the bytes by which the measure grew.
    #[inline]
    pub fn add(&mut self, value: Value<'_>) -> isize {
        match self {
            _ if value.is_null() => {}
            Self::Sum(total) | Self::Mean(total) => total.add(&value),
            Self::Extreme(held, wanted) => {
                let is_nan = |value: &Value<'_>| value.as_f64().is_some_and(f64::is_nan);
                let order = value
                    .compare(held)
                    .unwrap_or_else(|| is_nan(&value).cmp(&is_nan(held)));
                if held.is_null() || order == *wanted || order.is_eq() && is_fuller(&value, held) {
                    let growth = heap_bytes(&value) - heap_bytes(held);
                    *held = value.into_owned();
                    return growth;
                }
            }
        }
        0
    }

    /// Takes in the same measure of other rows.
    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Sum(total) | Self::Mean(total), Self::Sum(more) | Self::Mean(more)) => {
                total.merge(more)
            }
            (extreme, other) => _ = extreme.add(other.finish()),
        }
    }

    pub fn finish(self) -> Value<'static> {
        match self {
            Self::Sum(total) => total.sum(),
            Self::Mean(total) => total.mean(),
            Self::Extreme(value, _) => value,
        }
    }
}

/// Which of two equal values is shown, whatever the order in which they arrive: `12.50` rather
/// than `12.5`, and `0` rather than `-0`.
#[inline]
pub(super) fn is_fuller(value: &Value<'_>, held: &Value<'_>) -> bool {
    match (value, held) {
        (Value::Decimal(value), Value::Decimal(held)) => value.scale() > held.scale(),
        (Value::Float(value), Value::Float(held)) => value.total_cmp(held).is_gt(),
        _ => false,
    }
}

pub(super) fn heap_bytes(value: &Value<'_>) -> isize {
    let bytes = match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Decimal(decimal) => decimal.as_str().len(),
        _ => 0,
    };
    bytes.cast_signed()
}
