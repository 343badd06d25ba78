//! Values as the integers of fixed width that Parquet and Arrow hold: exactly, or not at all.

use jiff::Timestamp;
use jiff::civil::Date;

use super::Value;

/// The most digits that Spark, Hive, DuckDB and Arrow's `decimal128` take.
pub const PRECISION: u32 = 38;

/// What a column can hold, where that is less than its field can.
#[derive(Clone, Copy)]
pub enum Limit {
    Scale(u32),
    Micros,
    Nanos,
}

impl Limit {
    #[cold]
    pub fn refusal(self, format: &str, field: &str, value: &Value<'_>) -> String {
        let (limit, remedy) = match self {
            Self::Scale(scale) => (
                format!("decimal({PRECISION}, {scale})"),
                "a `scale` that fits",
            ),
            Self::Nanos => ("years 1677 to 2262".into(), "another type"),
            Self::Micros => (
                "microseconds".into(),
                "a `unit` or `format` with nanoseconds, or the type text,",
            ),
        };
        format!(
            "the value {value} of field `{field}` does not fit the {format} column's {limit}, and \
             is never rounded; give the field {remedy} in the layout, or leave it out with <option:select>"
        )
    }
}

/// Days since 1970.
pub fn days(date: Date) -> i32 {
    (date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24) as i32
}

/// Microseconds since 1970, if they are whole.
pub fn micros(instant: Timestamp) -> Option<i64> {
    (instant.subsec_nanosecond() % 1000 == 0).then(|| instant.as_microsecond())
}

/// Nanoseconds since 1970, if they are few enough.
pub fn nanos(instant: Timestamp) -> Option<i64> {
    instant.as_nanosecond().try_into().ok()
}

/// `unscaled` divided by ten to the power of `scale`, with no zero at the end of its fraction.
#[derive(Clone, Copy)]
pub struct Scaled {
    unscaled: i128,
    scale: u32,
}

impl Scaled {
    /// Reads plain digits such as `-12.50`, if they are few enough for any scale.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim_start_matches('-');
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let whole = whole.trim_start_matches('0');
        let fraction = fraction.trim_end_matches('0');
        if whole.len() + fraction.len() > PRECISION as usize {
            return None;
        }
        let digits = whole.bytes().chain(fraction.bytes());
        let size = digits.fold(0, |size, digit| size * 10 + i128::from(digit - b'0'));
        Some(Self {
            unscaled: if text.starts_with('-') { -size } else { size },
            scale: fraction.len() as u32,
        })
    }

    /// The greatest scale at which the value has no more than [`PRECISION`] digits.
    fn max_scale(self) -> u32 {
        let log = self.unscaled.unsigned_abs().checked_ilog10();
        let digits = log.map_or(0, |log| log + 1);
        PRECISION - digits.saturating_sub(self.scale)
    }

    #[inline]
    pub fn at_scale(self, scale: u32) -> Option<i128> {
        let fits = (self.scale..=self.max_scale()).contains(&scale);
        fits.then(|| self.unscaled * 10_i128.pow(scale - self.scale))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_rescaled_exactly_or_not_at_all() {
        let [small, zero, wide] =
            ["-12.50", "0.000", &"9".repeat(38)].map(|text| Scaled::parse(text).unwrap());
        assert_eq!(small.at_scale(3), Some(-12_500));
        assert_eq!(small.at_scale(0), None);
        assert_eq!(small.at_scale(37), None);
        assert_eq!(zero.at_scale(38), Some(0));
        assert_eq!(wide.at_scale(0), Some(10_i128.pow(38) - 1));
        assert_eq!(wide.at_scale(1), None);
        assert!(Scaled::parse(&"9".repeat(39)).is_none());
    }
}
