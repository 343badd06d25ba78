//! Exact decimal numbers, kept as text since most are only read and printed.

mod arithmetic;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use super::quote;
use crate::Error;

/// An exact decimal number that keeps its scale: `12.50` prints as `12.50` and equals `12.5`.
///
/// One that is read or stored has at most 1,000 digits when written without an exponent. `+`, `-`
/// and `*` never round or overflow: a sum has the larger scale, and a product both scales together.
///
/// ```
/// use hbpage_model::Decimal;
///
/// let amounts: [Decimal; 2] = ["12.50".parse()?, "0.1".parse()?];
/// assert_eq!(amounts.iter().sum::<Decimal>().as_str(), "12.60");
/// assert!(amounts[0] > Decimal::from(9));
/// # Ok::<(), hbpage_model::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Decimal<'a>(
    /// Digits with no needless leading zero, perhaps a point and more digits, and a minus sign
    /// only before a number other than zero.
    Cow<'a, str>,
);

impl<'a> Decimal<'a> {
    pub(crate) const MAX_DIGITS: usize = 1000;

    /// Reads what Java's `BigDecimal` reads, borrowing the text if it is already plain.
    #[doc(hidden)]
    pub fn parse(text: &'a str) -> Result<Self, String> {
        if Self::is_plain(text.as_bytes()) {
            return Ok(Self(Cow::Borrowed(text)));
        }
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let digits =
            |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = digits(unsigned);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
        let exponent = match rest.strip_prefix(['e', 'E']) {
            Some(exponent) => exponent.parse::<i32>().ok(),
            None => rest.is_empty().then_some(0),
        };
        let Some(exponent) = exponent.filter(|_| whole.len() + fraction.len() > 0) else {
            return Err(format!("{} is not a decimal number", quote(text)));
        };
        let scale = fraction.len() as i64 - i64::from(exponent);
        Decimal::from_digits(negative, &[whole, fraction].concat(), scale)
    }

    /// Whether `text` is a number as [`Self::as_str`] spells it.
    #[inline]
    #[doc(hidden)]
    pub fn is_plain(text: &[u8]) -> bool {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let whole = unsigned.iter().take_while(|b| b.is_ascii_digit()).count();
        let fraction = match &unsigned[whole..] {
            [] => &[],
            [b'.', fraction @ ..] if !fraction.is_empty() => fraction,
            _ => return false,
        };
        (whole == 1 || (whole > 1 && unsigned[0] != b'0'))
            && fraction.iter().all(u8::is_ascii_digit)
            && whole + fraction.len() <= Self::MAX_DIGITS
            && (unsigned.len() == text.len() || unsigned.iter().any(|&digit| digit > b'0'))
    }

    /// The number `digits` divided by ten to the power of `scale`.
    pub(crate) fn from_digits(
        negative: bool,
        digits: &str,
        scale: i64,
    ) -> Result<Decimal<'static>, String> {
        let digits = digits.trim_start_matches('0');
        let scale = if digits.is_empty() {
            scale.max(0)
        } else {
            scale
        };
        let whole_digits = (digits.len() as i64 - scale).max(1);
        let length = (whole_digits + scale.max(0)) as usize;
        if length > Self::MAX_DIGITS {
            return Err(format!(
                "a decimal has at most {} digits, and this one has {length}",
                Self::MAX_DIGITS
            ));
        }
        let mut text = if scale > 0 {
            format!("{digits:0>length$}")
        } else {
            format!("{digits:0<length$}")
        };
        if scale > 0 {
            text.insert(whole_digits as usize, '.');
        }
        if negative && !digits.is_empty() {
            text.insert(0, '-');
        }
        Ok(Decimal(text.into()))
    }

    /// The number as plain text, such as `-12.50`. It never has an exponent.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// How many digits follow the point.
    pub fn scale(&self) -> usize {
        self.parts().2.len()
    }

    /// Whether it is negative, and the digits before and after the point.
    #[doc(hidden)]
    pub fn parts(&self) -> (bool, &str, &str) {
        let unsigned = self.0.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        (unsigned.len() < self.0.len(), whole, fraction)
    }

    #[doc(hidden)]
    pub fn to_big(&self) -> bigdecimal::BigDecimal {
        self.0.parse().unwrap_or_default()
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        self.0.parse().unwrap_or(f64::NAN)
    }

    /// The same number, no longer borrowed from its row.
    pub fn into_owned(self) -> Decimal<'static> {
        Decimal(self.0.into_owned().into())
    }

    pub(super) fn compare(&self, other: &Decimal<'_>) -> Ordering {
        fn magnitude<'t>(whole: &'t str, fraction: &'t str) -> impl Ord {
            (whole.len(), whole, fraction.trim_end_matches('0'))
        }
        let (negative, whole, fraction) = self.parts();
        let (other_negative, other_whole, other_fraction) = other.parts();
        let by_size = magnitude(whole, fraction).cmp(&magnitude(other_whole, other_fraction));
        let same_sign = if negative { by_size.reverse() } else { by_size };
        other_negative.cmp(&negative).then(same_sign)
    }
}

impl PartialEq for Decimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.compare(other).is_eq()
    }
}

impl Eq for Decimal<'_> {}

impl FromStr for Decimal<'static> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Decimal::parse(text)
            .map(Decimal::into_owned)
            .map_err(Error::request)
    }
}

impl fmt::Display for Decimal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// As with `==`, the scale plays no part.
impl Ord for Decimal<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.compare(other)
    }
}

impl PartialOrd for Decimal<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Decimal<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (negative, whole, fraction) = self.parts();
        (negative, whole, fraction.trim_end_matches('0')).hash(state);
    }
}

/// Zero.
impl Default for Decimal<'_> {
    fn default() -> Self {
        Self(Cow::Borrowed("0"))
    }
}

macro_rules! from_ints {
    ($($int:ty),*) => {$(
        impl From<$int> for Decimal<'_> {
            fn from(int: $int) -> Self {
                Self(int.to_string().into())
            }
        }
    )*};
}
from_ints!(i32, u32, i64, u64, i128);
