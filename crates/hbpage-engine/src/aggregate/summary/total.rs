//! Exact sums. Rows arrive in no fixed order, so even floats are added without rounding.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode};
use hbpage_model::{Decimal, Value};

/// How many more digits than their sum a mean of ints or decimals may have.
const MEAN_DIGITS: i64 = 12;

/// A sum of numbers of one kind.
#[derive(Default)]
pub(super) struct ExactSum {
    terms: u64,
    is_float: bool,
    /// Most sums fit here, which needs no allocation.
    near: Scaled,
    /// What did not fit `near`.
    far: Option<Box<BigDecimal>>,
    /// The most digits that a decimal term had after its point.
    scale: u16,
    /// The sum of the infinities and NaNs, or 0.
    beyond: f64,
}

/// `units` divided by a power of the radix, which is 2 for floats and otherwise 10.
#[derive(Clone, Copy, Default)]
struct Scaled {
    units: i128,
    power: i32,
}

impl ExactSum {
    #[inline]
    pub fn add(&mut self, number: &Value<'_>) {
        self.terms += 1;
        match number {
            Value::Int(int) => self.add_scaled(Scaled {
                units: (*int).into(),
                power: 0,
            }),
            Value::Decimal(decimal) => {
                let (is_negative, whole, fraction) = decimal.parts();
                self.scale = self.scale.max(fraction.len() as u16);
                if whole.len() + fraction.len() > i128::MAX.ilog10() as usize {
                    return self.add_far(decimal.to_big());
                }
                let digits = whole.bytes().chain(fraction.bytes());
                let units = digits.fold(0, |units, digit| units * 10 + i128::from(digit - b'0'));
                self.add_scaled(Scaled {
                    units: if is_negative { -units } else { units },
                    power: fraction.len() as i32,
                });
            }
            Value::Float(float) => {
                self.is_float = true;
                match float.is_finite() {
                    true if *float == 0.0 => {}
                    true => self.add_scaled(Scaled::of_float(*float)),
                    false => self.beyond += float,
                }
            }
            _ => {}
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.terms += other.terms;
        self.is_float |= other.is_float;
        self.scale = self.scale.max(other.scale);
        self.beyond += other.beyond;
        self.add_scaled(other.near);
        other.far.into_iter().for_each(|far| self.add_far(*far));
    }

    #[inline]
    fn add_scaled(&mut self, term: Scaled) {
        let radix = if self.is_float { 2 } else { 10 };
        let power = self.near.power.max(term.power);
        let aligned = |scaled: Scaled| match power - scaled.power {
            0 => Some(scaled.units),
            shift => scaled
                .units
                .checked_mul(i128::checked_pow(radix, shift as u32)?),
        };
        let both = aligned(self.near).zip(aligned(term));
        match both.and_then(|(sum, term)| sum.checked_add(term)) {
            Some(units) => self.near = Scaled { units, power },
            None => {
                self.add_far(self.near.to_big(self.is_float));
                self.near = term;
            }
        }
    }

    #[cold]
    fn add_far(&mut self, term: BigDecimal) {
        **self.far.get_or_insert_default() += term;
    }

    fn exact(&self) -> BigDecimal {
        let near = self.near.to_big(self.is_float);
        match &self.far {
            Some(far) => near + &**far,
            None => near,
        }
    }

    pub fn sum(&self) -> Value<'static> {
        match self.terms {
            0 => Value::Null,
            _ if self.is_float => self.float(&self.exact()),
            _ => Value::Decimal(Decimal::from_big(&self.exact(), self.scale.into())),
        }
    }

    pub fn mean(&self) -> Value<'static> {
        if self.terms == 0 {
            return Value::Null;
        }
        // Twice the digits of any count, so that rounding the quotient again cannot go wrong.
        const GUARD_DIGITS: i64 = 40;
        let sum = self.exact();
        let scale =
            sum.fractional_digit_count().max(self.scale.into()) + MEAN_DIGITS + GUARD_DIGITS;
        let (units, _) = sum.with_scale(scale).into_bigint_and_exponent();
        let mean = BigDecimal::new(units / self.terms, scale);
        if self.is_float {
            return self.float(&mean);
        }
        let least = i64::from(self.scale);
        let mean =
            (mean.with_scale_round(least + MEAN_DIGITS, RoundingMode::HalfEven)).normalized();
        let scale = mean.fractional_digit_count().max(least);
        Value::Decimal(Decimal::from_big(&mean, scale as usize))
    }

    /// By way of text, since Rust's parser rounds correctly.
    fn float(&self, exact: &BigDecimal) -> Value<'static> {
        let (units, scale) = exact.as_bigint_and_exponent();
        Value::Float(match self.beyond.is_finite() {
            true => format!("{units}e{}", -scale).parse().unwrap_or(f64::NAN),
            false => self.beyond,
        })
    }
}

impl Scaled {
    /// `float` is finite and not zero.
    #[inline]
    fn of_float(float: f64) -> Self {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        const SMALLEST_POWER: i32 = 1074;
        let bits = float.abs().to_bits();
        // A subnormal number has no leading 1, and the exponent of the smallest normal one.
        let shift = (bits >> FRACTION_BITS).saturating_sub(1);
        let mantissa = bits - (shift << FRACTION_BITS);
        let zeros = mantissa.trailing_zeros();
        Self {
            units: i128::from(mantissa >> zeros) * float.signum() as i128,
            power: SMALLEST_POWER - shift as i32 - zeros as i32,
        }
    }

    fn to_big(self, is_binary: bool) -> BigDecimal {
        let (units, power) = (BigInt::from(self.units), self.power.unsigned_abs());
        match (is_binary, self.power < 0) {
            (false, _) => BigDecimal::new(units, power.into()),
            (true, true) => BigDecimal::new(units << power, 0),
            (true, false) => BigDecimal::new(units * BigInt::from(5).pow(power), power.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sum and the mean, which must be the same in either order, however two workers share them.
    fn total(numbers: &[Value<'_>]) -> [String; 2] {
        let of = |numbers: &mut dyn Iterator<Item = &Value<'_>>, share| {
            let (mut total, mut other) = (ExactSum::default(), ExactSum::default());
            numbers.take(share).for_each(|number| total.add(number));
            numbers.for_each(|number| other.add(number));
            total.merge(other);
            [total.sum(), total.mean()].map(|value| match value {
                Value::Float(float) => format!("{float:e}"),
                value => value.to_string(),
            })
        };
        let forward = of(&mut numbers.iter(), numbers.len());
        for share in 0..=numbers.len() {
            assert_eq!(forward, of(&mut numbers.iter().rev(), share));
        }
        forward
    }

    #[test]
    fn ints_and_decimals_are_exact_at_any_size() {
        let ints = [i64::MAX, i64::MAX, 2].map(Value::Int);
        assert_eq!(
            total(&ints),
            ["18446744073709551616", "6148914691236517205.333333333333"]
        );
        let nines = "9".repeat(38);
        let tiny = format!("0.{}1", "0".repeat(59));
        for (terms, sum, mean) in [
            (vec!["12.5", "25.00"], "37.50".into(), "18.75".into()),
            (vec!["-1.50", "1.5"], "0.00".into(), "0.00".into()),
            (vec!["100", "300"], "400".into(), "200".into()),
            (vec!["-1", "-1", "0"], "-2".into(), "-0.666666666667".into()),
            (
                vec![&nines, &nines, "0.0"],
                format!("1{}8.0", "9".repeat(37)),
                format!("{}.0", "6".repeat(38)),
            ),
            (
                vec![&tiny, "1"],
                format!("1{}", &tiny[1..]),
                format!("0.5{}5", "0".repeat(59)),
            ),
        ] {
            let terms = terms
                .iter()
                .map(|text| Value::Decimal(text.parse().unwrap()));
            assert_eq!(total(&Vec::from_iter(terms)), [sum, mean]);
        }
        assert_eq!(total(&[]), ["", ""]);
    }

    #[test]
    fn floats_are_rounded_once() {
        let (max, infinity) = (f64::MAX, f64::INFINITY);
        for (terms, expected) in [
            (&[0.1; 10][..], ["1e0", "1e-1"]),
            (&[1e300, 1.0, -1e300, -0.0], ["1e0", "2.5e-1"]),
            (&[5e-324, 1e-323, -5e-324, 1e-323], ["2e-323", "5e-324"]),
            (&[max, max], ["inf", "1.7976931348623157e308"]),
            (&[1.0, -infinity], ["-inf", "-inf"]),
            (&[infinity, 1.0, -infinity], ["NaN", "NaN"]),
            (&[0.0], ["0e0", "0e0"]),
        ] {
            let terms = Vec::from_iter(terms.iter().copied().map(Value::Float));
            assert_eq!(total(&terms), expected);
        }
    }
}
