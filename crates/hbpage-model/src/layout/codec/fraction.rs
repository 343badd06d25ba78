//! Floats and decimals, as Java and Phoenix store them. `OrderedBytes` has much the same floats.

use bigdecimal::num_bigint::BigInt;

use super::Encoding;
use crate::value::{Decimal, quote, quote_bytes};

const PHOENIX_ZERO: u8 = 0x80;
const PHOENIX_NEGATIVE_END: u8 = 102;
const PHOENIX_PRECISION: usize = 38;
/// After this many base-100 digits, a negative number has no closing byte.
const PHOENIX_LONGEST: usize = 20;

pub(super) fn read_text_float(text: &str) -> Result<f64, String> {
    text.parse()
        .map_err(|_| format!("{} is not a number", quote(text)))
}

pub(super) fn read_float(bytes: &[u8], encoding: Encoding) -> Result<f64, String> {
    if !matches!(bytes.len(), 4 | 8) {
        let quoted = quote_bytes(bytes);
        return Err(format!("{quoted} is not a float of 4 or 8 bytes"));
    }
    let mut bits = bytes
        .iter()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    if encoding != Encoding::Java {
        let sign = 1 << (8 * bytes.len() - 1);
        bits = bits.wrapping_sub((encoding == Encoding::Phoenix).into());
        bits = if bits & sign == 0 { !bits } else { bits ^ sign };
    }
    if bytes.len() == 8 {
        return Ok(f64::from_bits(bits));
    }
    // Widened through its shortest digits, Java's 0.1f prints as 0.1 and equals a typed 0.1.
    read_text_float(&format!("{:e}", f32::from_bits(bits as u32)))
}

pub(super) fn write_float(float: f64, encoding: Encoding, is_single: bool) -> Vec<u8> {
    let (mut bits, width) = match is_single {
        true => ((float as f32).to_bits().into(), 4),
        false => (float.to_bits(), 8),
    };
    if encoding != Encoding::Java {
        let sign = 1 << (8 * width - 1);
        bits = if bits & sign == 0 { bits ^ sign } else { !bits };
        bits = bits.wrapping_add((encoding == Encoding::Phoenix).into());
    }
    bits.to_be_bytes()[8 - width..].to_vec()
}

/// A 4-byte scale, then the unscaled integer.
pub(super) fn read_java_decimal(bytes: &[u8]) -> Result<Decimal<'static>, String> {
    // A byte holds more than two digits, so anything longer is refused before it is converted.
    let sizes = 1..=Decimal::MAX_DIGITS / 2;
    let (scale, unscaled) = bytes
        .split_first_chunk()
        .filter(|(_, unscaled)| sizes.contains(&unscaled.len()))
        .ok_or_else(|| format!("{} is not a Java BigDecimal", quote_bytes(bytes)))?;
    let scale = i32::from_be_bytes(*scale).into();
    let negative = unscaled[0] >= 0x80;
    if unscaled.len() <= 8 {
        let extend = |number: i64, &byte| number << 8 | i64::from(byte);
        let number = unscaled.iter().fold(-i64::from(negative), extend);
        let mut digits = itoa::Buffer::new();
        return Decimal::from_digits(negative, digits.format(number.unsigned_abs()), scale);
    }
    let number = BigInt::from_signed_bytes_be(unscaled);
    Decimal::from_digits(negative, &number.magnitude().to_string(), scale)
}

pub(super) fn write_java_decimal(decimal: &Decimal<'_>) -> Vec<u8> {
    let (unscaled, scale) = decimal.to_big().into_bigint_and_exponent();
    let scale = (scale as i32).to_be_bytes();
    [&scale[..], &unscaled.to_signed_bytes_be()].concat()
}

/// A byte for the sign and the power of 100, then base-100 digits.
pub(super) fn read_phoenix_decimal(bytes: &[u8]) -> Result<Decimal<'static>, String> {
    let misfit = || format!("{} is not a Phoenix DECIMAL", quote_bytes(bytes));
    let (negative, head, body) = match bytes {
        [PHOENIX_ZERO] => return Decimal::from_digits(false, "0", 0),
        [head @ PHOENIX_ZERO..=u8::MAX, body @ ..] => (false, *head, body),
        [head, body @ .., PHOENIX_NEGATIVE_END] | [head, body @ ..] => (true, !head, body),
        [] => return Err("the value is empty, which is Phoenix's null".into()),
    };
    if !(1..=PHOENIX_LONGEST).contains(&body.len()) {
        return Err(misfit());
    }
    let pair = |byte: &u8| match negative {
        true => 101_u8.wrapping_sub(*byte),
        false => byte.wrapping_sub(1),
    };
    let pairs = Vec::from_iter(body.iter().map(pair));
    if pairs.iter().any(|&pair| pair > 99) {
        return Err(misfit());
    }
    from_base_100(negative, &pairs, i64::from(head & 0x7F) - 64)
}

/// The number that is 0.`pairs` times 100 to the `power`.
pub(super) fn from_base_100(
    negative: bool,
    pairs: &[u8],
    power: i64,
) -> Result<Decimal<'static>, String> {
    let digits = pairs.iter().flat_map(|pair| [pair / 10, pair % 10]);
    let digits = String::from_iter(digits.map(|digit| char::from(b'0' + digit)));
    let digits = digits.trim_end_matches('0');
    Decimal::from_digits(negative, digits, digits.len() as i64 - 2 * power)
}

/// The reverse of [`from_base_100`], with no zero at either end of the pairs.
pub(super) fn base_100(decimal: &Decimal<'_>) -> (bool, Vec<u8>, i64) {
    let (negative, whole, fraction) = decimal.parts();
    let even = |digits: &str| &"0"[..digits.len() % 2];
    let digits = [even(whole), whole, fraction, even(fraction)].concat();
    let mut pairs: Vec<u8> = (digits.as_bytes().chunks(2))
        .map(|pair| (pair[0] - b'0') * 10 + pair[1] - b'0')
        .collect();
    let leading = pairs.iter().take_while(|&&pair| pair == 0).count();
    pairs.drain(..leading);
    while pairs.pop_if(|pair| *pair == 0).is_some() {}
    (
        negative,
        pairs,
        whole.len().div_ceil(2) as i64 - leading as i64,
    )
}

pub(super) fn write_phoenix_decimal(decimal: &Decimal<'_>) -> Result<Vec<u8>, String> {
    let (negative, pairs, power) = base_100(decimal);
    let (Some(first), Some(last)) = (pairs.first(), pairs.last()) else {
        return Ok(vec![PHOENIX_ZERO]);
    };
    let significant = 2 * pairs.len() - usize::from(*first < 10) - usize::from(last % 10 == 0);
    let power = power + 64;
    if significant > PHOENIX_PRECISION || !(0..0x7F).contains(&power) {
        return Err(format!(
            "{} does not fit in a Phoenix DECIMAL, which has {PHOENIX_PRECISION} digits",
            quote(decimal.as_str())
        ));
    }
    let head = PHOENIX_ZERO | power as u8;
    let mut bytes = vec![if negative { !head } else { head }];
    let stored = |pair: &u8| if negative { 101 - pair } else { pair + 1 };
    bytes.extend(pairs.iter().map(stored));
    if negative && pairs.len() < PHOENIX_LONGEST {
        bytes.push(PHOENIX_NEGATIVE_END);
    }
    Ok(bytes)
}
