//! Times that are the high bits of an id, as in a snowflake id.

use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::Field;
use super::codec::{Codec, Form};
use crate::query::Interval;
use crate::value::Value;

/// The time is `(id >> shift) + epoch`, in its field's unit.
#[derive(Clone, Debug)]
pub(super) struct Within {
    /// The id's index among the layout's fields.
    pub index: usize,
    pub id: Field,
    pub shift: u32,
    pub epoch: i64,
}

impl Within {
    pub fn time_of(&self, id: &Value<'_>, time: &Codec) -> Result<Value<'static>, String> {
        let (Value::Int(id), Form::Number(count)) = (id, &time.form) else {
            return Ok(Value::Null);
        };
        let time = count.value(i128::from(id >> self.shift) + i128::from(self.epoch), time);
        time.map_err(|cause| format!("the id {id} {cause}"))
    }

    /// The ids whose times lie in `times`. `None` if there are none.
    pub fn ids(&self, times: &Interval, time: &Codec) -> Option<Interval> {
        let Form::Number(count) = &time.form else {
            return None;
        };
        // The first id whose time is past `value`, or equal to it if that `counts`.
        let first = |value: &Value<'_>, counts: bool| {
            let (ordinal, side) = count.ordinal(value, time)?;
            let is_past = side == Ordering::Greater || (side == Ordering::Equal && !counts);
            let ticks = ordinal + i128::from(is_past) - i128::from(self.epoch);
            Some(ticks.saturating_mul(1 << self.shift))
        };
        let edge = |bound: &Bound<Value<'_>>, is_low: bool| match bound {
            Included(value) => first(value, is_low),
            Excluded(value) => first(value, !is_low),
            Unbounded => None,
        };
        let low = edge(&times.low, true)
            .unwrap_or(i128::MIN)
            .max(i64::MIN.into());
        let high = edge(&times.high, false)
            .unwrap_or(i128::MAX)
            .saturating_sub(1);
        let [low, high] = [low, high.min(i64::MAX.into())].map(i64::try_from);
        let (low, high) = low.ok().zip(high.ok()).filter(|(low, high)| low <= high)?;
        Some(Interval {
            low: Included(Value::Int(low)),
            high: Included(Value::Int(high)),
        })
    }
}
