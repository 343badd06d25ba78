//! Values as text. Every exported row passes through here, so the common forms avoid `fmt`.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::{Error, Result};

/// Spells bytes as the HBase shell does: printable ASCII as itself, and the backslash and all else
/// as `\xHH`.
///
/// ```
/// assert_eq!(hbpage_model::escape_bytes(b"u1\x00\xFF"), r"u1\x00\xFF");
/// ```
pub fn escape_bytes(bytes: &[u8]) -> String {
    let mut out = Vec::with_capacity(bytes.len());
    write_escaped(bytes, &mut out);
    out.into_iter().map(char::from).collect()
}

/// Reads what [`escape_bytes`] writes. Hex digits may be in either case, and any other character
/// stands for its UTF-8 bytes.
///
/// # Errors
///
/// Fails on a backslash that does not begin `\xHH`.
pub fn unescape_bytes(text: &str) -> Result<Vec<u8>> {
    let mut pieces = text.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let hex = |digit: &u8| char::from(*digit).to_digit(16);
        if let [b'x', high, low, rest @ ..] = piece.as_bytes()
            && let (Some(high), Some(low)) = (hex(high), hex(low))
        {
            bytes.push((high * 16 + low) as u8);
            bytes.extend_from_slice(rest);
        } else {
            return Err(Error::request(format!(
                r"{} has a backslash that does not begin \xHH; write the backslash itself as \x5C",
                quote(text)
            )));
        }
    }
    Ok(bytes)
}

pub(crate) fn write_escaped(bytes: &[u8], out: &mut Vec<u8>) {
    write_escaped_with(bytes, b"", out);
}

/// Escapes the printable bytes in `also` too.
#[inline]
pub(crate) fn write_escaped_with(bytes: &[u8], also: &[u8], out: &mut Vec<u8>) {
    let hex = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
    for &byte in bytes {
        if matches!(byte, b' '..=b'~') && byte != b'\\' && !also.contains(&byte) {
            out.push(byte);
        } else {
            out.extend_from_slice(&[b'\\', b'x', hex(byte >> 4), hex(byte & 15)]);
        }
    }
}

const QUOTED_LENGTH: usize = 60;

/// Outside text for a message: short, and without control characters or placeholders.
pub fn quote(text: &str) -> String {
    let mut chars = text.chars();
    let mut shown = String::new();
    for c in chars.by_ref().take(QUOTED_LENGTH) {
        if c.is_control() {
            shown += &escape_bytes(c.to_string().as_bytes());
        } else {
            shown.push(c);
        }
    }
    let more = if chars.next().is_some() { "..." } else { "" };
    format!("`{}{more}`", crate::wording::as_text(&shown))
}

/// Stored bytes for a message.
pub fn quote_bytes(bytes: &[u8]) -> String {
    quote(&escape_bytes(&bytes[..bytes.len().min(QUOTED_LENGTH + 1)]))
}

#[inline]
pub(crate) fn write_int(int: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes());
}

/// The shortest digits that read back. Infinities are spelled as Java and JavaScript spell them.
pub(super) fn write_float(float: f64, out: &mut Vec<u8>) {
    if float.is_finite() {
        let start = out.len();
        if serde_json::to_writer(&mut *out, &float).is_err() {
            out.truncate(start);
        }
    } else if float.is_nan() {
        out.extend_from_slice(b"NaN");
    } else {
        out.extend_from_slice(&b"-Infinity"[usize::from(float > 0.0)..]);
    }
}

#[inline]
fn two_digits(number: impl Into<i32>) -> [u8; 2] {
    const PAIRS: [[u8; 2]; 128] = {
        let (mut pairs, mut number) = ([[0; 2]; 128], 0);
        while number < 100 {
            pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
            number += 1;
        }
        pairs
    };
    PAIRS[number.into() as usize % PAIRS.len()]
}

#[inline]
pub(super) fn write_date(date: Date, out: &mut Vec<u8>) {
    if date.year() < 0 {
        return out.extend_from_slice(date.to_string().as_bytes());
    }
    let ([a, b], [c, d]) = (two_digits(date.year() / 100), two_digits(date.year() % 100));
    let ([e, f], [g, h]) = (two_digits(date.month()), two_digits(date.day()));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// RFC 3339, with a fraction of 0, 3, 6 or 9 digits.
pub(crate) fn write_timestamp(instant: Timestamp, zone: &TimeZone, out: &mut Vec<u8>) {
    let mut offset = zone.to_offset(instant);
    // RFC 3339 cannot spell the offsets of local mean time, which have seconds.
    if offset.seconds() % 60 != 0 {
        offset = jiff::tz::Offset::UTC;
    }
    let wall = offset.to_datetime(instant);
    write_date(wall.date(), out);
    let ([a, b], [c, d]) = (two_digits(wall.hour()), two_digits(wall.minute()));
    let [e, f] = two_digits(wall.second());
    out.extend_from_slice(&[b'T', a, b, b':', c, d, b':', e, f]);

    let mut nanos = wall.subsec_nanosecond();
    if nanos != 0 {
        out.push(b'.');
    }
    while nanos != 0 {
        let group = nanos / 1_000_000;
        let [tens, ones] = two_digits(group % 100);
        out.extend_from_slice(&[b'0' + (group / 100) as u8, tens, ones]);
        nanos = nanos % 1_000_000 * 1000;
    }

    let minutes = offset.seconds().abs() / 60;
    if minutes == 0 {
        return out.push(b'Z');
    }
    let sign = if offset.is_negative() { b'-' } else { b'+' };
    let ([a, b], [c, d]) = (two_digits(minutes / 60), two_digits(minutes % 60));
    out.extend_from_slice(&[sign, a, b, b':', c, d]);
}
