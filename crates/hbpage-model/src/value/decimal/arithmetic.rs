//! Exact sums, differences and products of decimals.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::{BigInt, Sign};

use super::Decimal;

impl Decimal<'_> {
    /// `number` with `scale` digits after the point, which must be enough for it.
    #[doc(hidden)]
    pub fn from_big(number: &BigDecimal, scale: usize) -> Decimal<'static> {
        let (unscaled, _) = number.with_scale(scale as i64).into_bigint_and_exponent();
        scaled(&unscaled, scale)
    }

    /// The number times ten to the power of `scale`, which must not be less than its own.
    fn unscaled(&self, scale: usize) -> BigInt {
        let (negative, whole, fraction) = self.parts();
        let sign = if negative { "-" } else { "" };
        let zeros = "0".repeat(scale - fraction.len());
        let digits = [sign, whole, fraction, &zeros].concat();
        digits.parse().expect("a decimal consists of digits")
    }
}

/// The number `unscaled` divided by ten to the power of `scale`.
fn scaled(unscaled: &BigInt, scale: usize) -> Decimal<'static> {
    let mut text = unscaled.magnitude().to_string();
    text.insert_str(0, &"0".repeat((scale + 1).saturating_sub(text.len())));
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if unscaled.sign() == Sign::Minus {
        text.insert(0, '-');
    }
    Decimal(text.into())
}

fn sum(a: &Decimal<'_>, b: &Decimal<'_>) -> Decimal<'static> {
    let scale = a.scale().max(b.scale());
    scaled(&(a.unscaled(scale) + b.unscaled(scale)), scale)
}

fn difference(a: &Decimal<'_>, b: &Decimal<'_>) -> Decimal<'static> {
    sum(a, &-b)
}

fn product(a: &Decimal<'_>, b: &Decimal<'_>) -> Decimal<'static> {
    let unscaled = a.unscaled(a.scale()) * b.unscaled(b.scale());
    scaled(&unscaled, a.scale() + b.scale())
}

/// Implements an operator for values and references on either side.
macro_rules! operator {
    ($name:ident, $method:ident, $function:ident) => {
        operator!($name, $method, $function, Decimal<'_>, Decimal<'_>);
        operator!($name, $method, $function, Decimal<'_>, &Decimal<'_>);
        operator!($name, $method, $function, &Decimal<'_>, Decimal<'_>);
        operator!($name, $method, $function, &Decimal<'_>, &Decimal<'_>);
    };
    ($name:ident, $method:ident, $function:ident, $left:ty, $right:ty) => {
        impl $name<$right> for $left {
            type Output = Decimal<'static>;

            fn $method(self, other: $right) -> Decimal<'static> {
                $function(&self, &other)
            }
        }
    };
}
operator!(Add, add, sum);
operator!(Sub, sub, difference);
operator!(Mul, mul, product);

impl AddAssign<&Decimal<'_>> for Decimal<'_> {
    fn add_assign(&mut self, other: &Decimal<'_>) {
        *self = sum(self, other);
    }
}

impl AddAssign<Decimal<'_>> for Decimal<'_> {
    fn add_assign(&mut self, other: Decimal<'_>) {
        *self += &other;
    }
}

impl Neg for &Decimal<'_> {
    type Output = Decimal<'static>;

    fn neg(self) -> Decimal<'static> {
        scaled(&-self.unscaled(self.scale()), self.scale())
    }
}

impl Neg for Decimal<'_> {
    type Output = Decimal<'static>;

    fn neg(self) -> Decimal<'static> {
        -&self
    }
}

impl<'a> Sum<Decimal<'a>> for Decimal<'_> {
    fn sum<I: Iterator<Item = Decimal<'a>>>(terms: I) -> Self {
        terms.fold(Self::default(), |total, term| sum(&total, &term))
    }
}

impl<'r, 'a> Sum<&'r Decimal<'a>> for Decimal<'_> {
    fn sum<I: Iterator<Item = &'r Decimal<'a>>>(terms: I) -> Self {
        terms.fold(Self::default(), |total, term| sum(&total, term))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn decimal(text: &str) -> Decimal<'static> {
        text.parse().unwrap()
    }

    #[test]
    fn results_are_exact_and_keep_their_scale() {
        for (a, b, expected) in [
            ("0.1", "0.20", ["0.30", "-0.10", "0.020"]),
            ("-1.5", "1.5", ["0.0", "-3.0", "-2.25"]),
            ("0.00", "-7", ["-7.00", "7.00", "0.00"]),
        ] {
            let (a, b) = (decimal(a), decimal(b));
            let results = [&a + &b, &a - &b, a * b];
            assert_eq!(results.map(|result| result.to_string()), expected);
        }
        let largest = decimal(&"9".repeat(Decimal::MAX_DIGITS));
        let past_it = largest + Decimal::from(1);
        assert_eq!(past_it.as_str(), format!("1{}", "0".repeat(1000)));
    }

    #[test]
    fn order_and_hash_go_by_value() {
        let mut numbers = ["10", "-2", "9.50", "-10.1", "0", "9.5"].map(decimal);
        numbers.sort();
        let sorted = numbers.each_ref().map(Decimal::as_str);
        assert_eq!(sorted, ["-10.1", "-2", "0", "9.50", "9.5", "10"]);
        assert_eq!(HashSet::from(numbers).len(), 5);
    }
}
