//! Values as bytes that compare as the values sort. Sorted cursors hold them, so they never change.
//!
//! A value is the byte 1 and its body, which is inverted to sort descending. Null is the byte 2,
//! and so comes last either way. No encoding starts another, so they can be joined.
//!
//! | Kind | Body |
//! |---|---|
//! | bool | 0 or 1 |
//! | int, timestamp (nanoseconds), date (year, month and day as one number) | 8, 16 and 4 big-endian bytes with the sign bit flipped |
//! | float | 8 bytes in IEEE 754's total order, with one zero and one NaN, the greatest |
//! | decimal | 1, the number of whole digits in 2 bytes, all digits but trailing zeros of the fraction, and 0; all inverted if it is negative |
//! | text, bytes | the bytes, with 255 after each 0; then 0 and 0 |

use super::{Kind, Value};

const PRESENT: u8 = 1;
const NULL: u8 = 2;

pub fn write(value: &Value<'_>, descending: bool, out: &mut Vec<u8>) {
    if value.is_null() {
        return out.push(NULL);
    }
    out.push(PRESENT);
    let body = out.len();
    match value {
        Value::Null => {}
        Value::Bool(flag) => out.push((*flag).into()),
        Value::Int(int) => out.extend((int ^ i64::MIN).to_be_bytes()),
        Value::Timestamp(time) => out.extend((time.as_nanosecond() ^ i128::MIN).to_be_bytes()),
        Value::Date(date) => {
            let day_of_year = i32::from(date.month()) * 32 + i32::from(date.day());
            out.extend(((i32::from(date.year()) * 512 + day_of_year) ^ i32::MIN).to_be_bytes());
        }
        Value::Float(float) if float.is_nan() => out.extend([0xFF; 8]),
        Value::Float(float) => {
            // Adding zero turns a negative zero into the positive one.
            let bits = (float + 0.0).to_bits().cast_signed();
            out.extend(if bits < 0 { !bits } else { bits ^ i64::MIN }.to_be_bytes());
        }
        Value::Decimal(decimal) => {
            let (is_negative, whole, fraction) = decimal.parts();
            out.push(1);
            out.extend((whole.len() as u16).to_be_bytes());
            out.extend_from_slice(whole.as_bytes());
            out.extend_from_slice(fraction.trim_end_matches('0').as_bytes());
            out.push(0);
            if is_negative {
                invert(&mut out[body..]);
                out[body] = 0;
            }
        }
        Value::Text(text) => write_string(text.as_bytes(), out),
        Value::Bytes(bytes) => write_string(bytes, out),
    }
    if descending {
        invert(&mut out[body..]);
    }
}

fn write_string(bytes: &[u8], out: &mut Vec<u8>) {
    for part in bytes.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(part);
        out.extend(part.ends_with(&[0]).then_some(0xFF));
    }
    out.extend([0, 0]);
}

pub(crate) fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// Whether `encoded` starts with a value other than null.
pub fn is_present(encoded: &[u8]) -> bool {
    encoded.first() == Some(&PRESENT)
}

/// What follows the value that `encoded` starts with. `None` if it is cut short.
pub(crate) fn skip(kind: Kind, descending: bool, encoded: &[u8]) -> Option<&[u8]> {
    let body = encoded.get(1..)?;
    let zero = if descending { 0xFF } else { 0 };
    let length = match kind {
        _ if !is_present(encoded) => 0,
        Kind::Bool => 1,
        Kind::Date => 4,
        Kind::Int | Kind::Float => 8,
        Kind::Timestamp => 16,
        Kind::Decimal => {
            let end = if *body.first()? == zero { !zero } else { zero };
            4 + memchr::memchr(end, body.get(3..)?)?
        }
        Kind::Text | Kind::Bytes => 2 + memchr::memmem::find(body, &[zero, zero])?,
    };
    body.get(length..)
}

#[test]
fn encodings_compare_as_their_values_sort() {
    use jiff::Timestamp;
    use jiff::civil::date;

    let decimals = "-100 -99.5 -9.55 -9.5 -0.01 0 0.001 0.1 1 1.05 9.99 10 256";
    let decimals = decimals.split(' ').map(|text| text.parse().unwrap());
    let floats = [
        f64::NEG_INFINITY,
        -2.5,
        -1e-300,
        0.0,
        1e-300,
        7.0,
        f64::INFINITY,
        -f64::NAN,
    ];
    let texts = [
        "", "\0", "\0\0", "\0a", "A", "a", "a\0", "a!", "ab", "é", "\u{FFFD}", "😀",
    ];
    let dates = [
        date(-5, 12, 31),
        date(1969, 12, 31),
        date(2024, 1, 31),
        date(2024, 2, 1),
    ];
    let times = [
        Timestamp::MIN,
        Timestamp::new(0, -1).unwrap(),
        Timestamp::UNIX_EPOCH,
        Timestamp::MAX,
    ];
    let bytes: [&[u8]; 4] = [b"\0", b"\0\xFF", b"\xFF", b"\xFF\xFF"];
    let ascending: [(Kind, Vec<Value<'_>>); 8] = [
        (Kind::Bool, [false, true].map(Value::Bool).into()),
        (
            Kind::Int,
            [i64::MIN, -1, 0, 9, 10, i64::MAX].map(Value::Int).into(),
        ),
        (Kind::Float, floats.map(Value::Float).into()),
        (Kind::Decimal, decimals.map(Value::Decimal).collect()),
        (
            Kind::Text,
            texts.map(|text| Value::Text(text.into())).into(),
        ),
        (
            Kind::Bytes,
            bytes.map(|bytes| Value::Bytes(bytes.into())).into(),
        ),
        (Kind::Date, dates.map(Value::Date).into()),
        (Kind::Timestamp, times.map(Value::Timestamp).into()),
    ];
    let encode = |value: &Value<'_>, descending, rest: &[u8]| {
        let mut out = Vec::new();
        write(value, descending, &mut out);
        [&out, rest].concat()
    };
    for (kind, mut values) in ascending {
        for descending in [false, true] {
            let all = Vec::from_iter(values.iter().chain([&Value::Null]));
            for pair in all.windows(2) {
                let (low, high) = (
                    encode(pair[0], descending, &[0xFF; 9]),
                    encode(pair[1], descending, &[]),
                );
                assert!(low < high, "{pair:?}");
            }
            for (value, rest) in all
                .iter()
                .flat_map(|value| [(value, b"\0\0"), (value, b"\xFF\xFF")])
            {
                assert_eq!(
                    skip(kind, descending, &encode(value, descending, rest)),
                    Some(&rest[..])
                );
            }
            values.reverse();
        }
    }
    let same = |a: Value<'_>, b: Value<'_>| encode(&a, false, &[]) == encode(&b, false, &[]);
    assert!(same(Value::Float(0.0), Value::Float(-0.0)));
    assert!(same(
        Value::Decimal("1.50".parse().unwrap()),
        Value::Decimal("1.5".parse().unwrap())
    ));
}
