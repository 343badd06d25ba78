//! HBase's `OrderedBytes`, in which a type byte comes before each value.

use super::Encoding;
use crate::value::{Decimal, quote_bytes};

pub(in crate::layout) const NULL: u8 = 0x05;
const ZERO: u8 = 0x15;
/// The type bytes of numbers lie this far above [`ZERO`], or below it if they are negative.
const SMALL: u8 = 1;
const LARGE: u8 = 13;
/// A number of up to this many base-100 digits before its point has their count in its type byte.
const MOST_MEDIUM_DIGITS: i64 = 10;
/// Those of the other widths follow it, in their order.
const INT8: u8 = 0x29;
const FLOAT32: u8 = 0x30;
const FLOAT64: u8 = 0x31;
const TEXT: u8 = 0x34;
const BLOB_VAR: u8 = 0x37;
const BLOB_COPY: u8 = 0x38;

/// Says what the bytes are, if their type byte tells.
#[cold]
pub(super) fn misfit(bytes: &[u8], expected: &str) -> String {
    let found = match bytes.first() {
        Some(&NULL) => "; it is a null",
        Some(0x08..=0x22) => "; its type byte is that of a decimal",
        Some(0x29..=0x2C) => "; its type byte is that of an int",
        Some(&FLOAT32 | &FLOAT64) => "; its type byte is that of a float",
        Some(&TEXT) => "; its type byte is that of text",
        Some(&BLOB_VAR) => r#"; its type byte is that of bytes with encoding = "ordered""#,
        Some(&BLOB_COPY) => r#"; its type byte is that of bytes with encoding = "ordered-copy""#,
        Some(0xC7..) => "; check `descending`",
        _ => "",
    };
    format!(
        "{} is not {expected} in OrderedBytes{found}",
        quote_bytes(bytes)
    )
}

pub(super) fn int_type(width: usize) -> u8 {
    INT8 + width.ilog2() as u8
}

/// An int's bytes, without the type byte.
#[inline]
pub(super) fn int_body(bytes: &[u8]) -> Option<&[u8]> {
    let (&first, body) = bytes.split_first()?;
    (matches!(body.len(), 1 | 2 | 4 | 8) && first == int_type(body.len())).then_some(body)
}

pub(super) fn float_type(is_single: bool) -> u8 {
    if is_single { FLOAT32 } else { FLOAT64 }
}

pub(super) fn float_body(bytes: &[u8]) -> Result<&[u8], String> {
    match (bytes.split_first(), bytes.len()) {
        (Some((&FLOAT32, body)), 5) | (Some((&FLOAT64, body)), 9) => Ok(body),
        _ => Err(misfit(bytes, "a float")),
    }
}

/// How text or bytes are framed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::layout) enum Frame {
    /// `OrderedString`.
    Text,
    /// `OrderedBlobVar`: seven bits to a byte, and the high bit set in all but the last.
    Sevens,
    /// `OrderedBlob`: the bytes as they are.
    Copy,
}

impl Frame {
    pub fn of(is_text: bool, encoding: Encoding) -> Self {
        match encoding {
            _ if is_text => Self::Text,
            Encoding::OrderedCopy => Self::Copy,
            _ => Self::Sevens,
        }
    }

    /// Whether a zero byte ends each value, and so is in none.
    pub fn is_closed(self, descending: bool) -> bool {
        self == Self::Text || (self == Self::Copy && descending)
    }

    /// The type byte and the body, without what closes them.
    pub fn write(self, value: &[u8]) -> Vec<u8> {
        let mut bytes = vec![self.type_byte()];
        if self != Self::Sevens {
            bytes.extend_from_slice(value);
            return bytes;
        }
        let groups = (8 * value.len()).div_ceil(7).max(1);
        let byte = |at: usize| u16::from(value.get(at).copied().unwrap_or(0));
        bytes.extend((0..groups).map(|group| {
            let (at, offset) = (7 * group / 8, 7 * group % 8);
            let bits = ((byte(at) << 8 | byte(at + 1)) >> (9 - offset)) as u8 & 0x7F;
            bits | u8::from(group + 1 < groups) << 7
        }));
        bytes
    }

    /// The reverse of [`Self::write`].
    pub(super) fn read(self, bytes: &[u8]) -> Option<Vec<u8>> {
        let body = bytes.strip_prefix(&[self.type_byte()])?;
        if self != Self::Sevens {
            return Some(body.to_vec());
        }
        let group = |at: usize| u16::from(body.get(at).copied().unwrap_or(0) & 0x7F);
        let value = Vec::from_iter((0..7 * body.len() / 8).map(|byte| {
            let (at, offset) = (8 * byte / 7, 8 * byte % 7);
            ((group(at) << 7 | group(at + 1)) >> (6 - offset)) as u8
        }));
        (self.write(&value) == bytes).then_some(value)
    }

    fn type_byte(self) -> u8 {
        match self {
            Self::Text => TEXT,
            Self::Sevens => BLOB_VAR,
            Self::Copy => BLOB_COPY,
        }
    }
}

/// `OrderedNumeric`: a power of 100, and then each base-100 digit doubled, plus one unless it is the
/// last. A negative number has all that inverted.
pub(super) fn write_decimal(decimal: &Decimal<'_>) -> Vec<u8> {
    let (negative, pairs, power) = super::fraction::base_100(decimal);
    let (distance, mut body) = match power {
        _ if pairs.is_empty() => return vec![ZERO],
        ..=0 => (
            SMALL,
            write_count(-power).iter().map(|byte| !byte).collect(),
        ),
        1..=MOST_MEDIUM_DIGITS => (2 + power as u8, Vec::new()),
        _ => (LARGE, write_count(power)),
    };
    let digits = pairs.iter().zip(1..);
    body.extend(digits.map(|(pair, nth)| 2 * pair + u8::from(nth < pairs.len())));
    match negative {
        true => [ZERO - distance]
            .into_iter()
            .chain(body.iter().map(|byte| !byte))
            .collect(),
        false => [vec![ZERO + distance], body].concat(),
    }
}

pub(super) fn read_decimal(bytes: &[u8]) -> Result<Decimal<'static>, String> {
    let parts = || {
        let (&first, body) = bytes.split_first()?;
        let negative = first < ZERO;
        let mut body = body.iter().map(|&byte| if negative { !byte } else { byte });
        let power = match first.abs_diff(ZERO) {
            0 => return body.next().is_none().then(Default::default),
            SMALL => -read_count(&mut body.by_ref().map(|byte| !byte))?,
            distance @ ..LARGE => i64::from(distance) - 2,
            LARGE => read_count(&mut body)?,
            _ => return None,
        };
        let body = Vec::from_iter(body);
        let (last, others) = body.split_last()?;
        let is_whole = last % 2 == 0 && others.iter().all(|byte| byte % 2 == 1);
        let pairs = Vec::from_iter(body.iter().map(|byte| byte / 2));
        (is_whole && pairs.iter().all(|&pair| pair < 100)).then_some((negative, pairs, power))
    };
    let (negative, pairs, power) = parts().ok_or_else(|| misfit(bytes, "a finite decimal"))?;
    super::fraction::from_base_100(negative, &pairs, power)
}

/// SQLite's varint, as far as the powers of a [`Decimal`] reach.
fn write_count(count: i64) -> Vec<u8> {
    match count {
        ..=240 => vec![count as u8],
        _ => vec![((count - 240) / 256 + 241) as u8, (count - 240) as u8],
    }
}

fn read_count(bytes: &mut impl Iterator<Item = u8>) -> Option<i64> {
    match i64::from(bytes.next()?) {
        count @ ..=240 => Some(count),
        high @ ..=248 => Some(240 + 256 * (high - 241) + i64::from(bytes.next()?)),
        _ => None,
    }
}
