//! Values that are stored as one whole number: ints, counts of time, and calendar digits.
//!
//! The number before any subtraction is called the value's *ordinal*.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp};

use super::{Codec, Pattern, ordered_bytes};
use crate::value::{Kind, Value, quote_bytes, write_int, write_timestamp};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub(in crate::layout) const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;
const DAY_ZERO: Date = Date::constant(1970, 1, 1);
/// The lengths of Java's byte, short, int and long, at any of which a cell is read.
pub(super) const JAVA_INT_BYTES: [usize; 4] = [1, 2, 4, 8];
const NANOS_PER_MILLI: i128 = 1_000_000;
/// More digits than any ordinal has, and fewer than overflow an `i128`.
const MAX_DIGITS: usize = 30;

#[derive(Clone, Debug)]
pub(in crate::layout) struct Number {
    pub meaning: Meaning,
    pub subtract_from: Option<i64>,
    pub notation: Notation,
}

#[derive(Clone, Debug)]
pub(in crate::layout) enum Meaning {
    Int,
    /// Units since 1970, of this many nanoseconds each. A date is the first instant of its day.
    Count(i64),
    /// Days of the calendar since 1970, which are the same in every zone.
    Days,
    /// The digits of a clock reading, such as 20240305.
    Calendar(Pattern),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::layout) enum Notation {
    /// Decimal text, perhaps zero-padded to a width.
    Digits(Option<usize>),
    /// A calendar's digits among its pattern's punctuation.
    Pattern,
    /// Big-endian two's complement. Phoenix flips the sign bit, so that negatives sort first.
    Binary { width: usize, flip_sign: bool },
    /// Phoenix's milliseconds, followed at a width of 12 by the nanoseconds within the last one.
    PhoenixTime { width: usize },
    /// A type byte of `OrderedBytes`, and then this many bytes with the sign bit flipped.
    Ordered { width: usize },
}

impl Number {
    /// One that is stored as unpadded digits.
    pub fn digits(meaning: Meaning) -> Self {
        Self {
            meaning,
            subtract_from: None,
            notation: Notation::Digits(None),
        }
    }

    #[inline]
    pub(super) fn read(&self, bytes: &[u8], codec: &Codec) -> Result<Value<'static>, String> {
        let Some(ordinal) = self.read_ordinal(bytes, codec.in_key) else {
            let expected = self.expected(codec.in_key);
            return Err(match self.notation {
                Notation::Ordered { .. } => ordered_bytes::misfit(bytes, &expected),
                _ => format!("{} is not {expected}", quote_bytes(bytes)),
            });
        };
        self.value(ordinal, codec)
            .map_err(|cause| format!("{} {cause}", quote_bytes(bytes)))
    }

    /// Appends the text of an int, or of a timestamp that is a count.
    #[inline]
    pub(super) fn write_plain(&self, bytes: &[u8], codec: &Codec, out: &mut Vec<u8>) -> Option<()> {
        if let Some(digits) = self.own_digits(bytes, codec.in_key) {
            out.extend_from_slice(digits);
            return Some(());
        }
        let unit = match (&self.meaning, codec.kind) {
            (Meaning::Int, _) => None,
            (Meaning::Count(unit), Kind::Timestamp) => Some(*unit),
            _ => return None,
        };
        let ordinal = i64::try_from(self.read_ordinal(bytes, codec.in_key)?).ok()?;
        match unit {
            None => write_int(ordinal, out),
            Some(unit) => write_timestamp(instant(ordinal.into(), unit)?, &codec.zone, out),
        }
        Some(())
    }

    /// The text of an int whose stored digits need only lose their leading zeros.
    #[inline]
    fn own_digits<'a>(&self, bytes: &'a [u8], in_key: bool) -> Option<&'a [u8]> {
        const DIGITS_IN_I64: usize = 18;
        let (Meaning::Int, None, Notation::Digits(width)) =
            (&self.meaning, self.subtract_from, self.notation)
        else {
            return None;
        };
        let zeros = bytes.iter().position(|&digit| digit != b'0')?;
        let digits = &bytes[zeros..];
        let may_be_padded = !in_key || width.is_some();
        let is_own = (zeros == 0 || may_be_padded) && digits.len() <= DIGITS_IN_I64;
        (is_own && digits.iter().all(u8::is_ascii_digit)).then_some(digits)
    }

    #[cold]
    fn expected(&self, in_key: bool) -> String {
        match (self.notation, &self.meaning) {
            (Notation::Pattern, Meaning::Calendar(pattern)) => {
                format!("a time in the format {}", pattern.source())
            }
            (Notation::Digits(Some(width)), _) if in_key => format!("{width} digits"),
            (Notation::Digits(None), _) if in_key => "a whole number, or has leading zeros".into(),
            (Notation::Digits(_) | Notation::Pattern, _) => "a whole number".into(),
            (Notation::Binary { width, .. }, _)
                if in_key || self.subtract_from.is_some() || !JAVA_INT_BYTES.contains(&width) =>
            {
                format!("a number of {width} bytes")
            }
            (Notation::Binary { .. }, _) => "a number of 1, 2, 4 or 8 bytes".into(),
            (Notation::PhoenixTime { .. }, _) => "a Phoenix time of 8 or 12 bytes".into(),
            (Notation::Ordered { width }, _) if in_key => format!("an int of {width} bytes"),
            (Notation::Ordered { .. }, _) => "an int".into(),
        }
    }

    #[inline(always)]
    fn read_ordinal(&self, bytes: &[u8], in_key: bool) -> Option<i128> {
        match (self.notation, &self.meaning) {
            (Notation::Pattern, Meaning::Calendar(pattern)) => pattern.read(bytes),
            (Notation::Pattern, _) => None,
            (Notation::Digits(width), _) => {
                let stored = match bytes {
                    _ if in_key && width.is_some() => read_digits(bytes)?,
                    [b'0', _, ..] | [b'-', b'0', ..] | [b'+', ..] if in_key => return None,
                    [b'-', digits @ ..] => -read_digits(digits)?,
                    [b'+', digits @ ..] | digits => read_digits(digits)?,
                };
                Some(self.subtracted(stored))
            }
            (Notation::Binary { width, flip_sign }, _) => {
                let any_length =
                    self.subtract_from.is_none() && JAVA_INT_BYTES.contains(&bytes.len());
                (bytes.len() == width || any_length).then(|| {
                    let stored = read_binary(bytes, flip_sign);
                    wrapped(self.subtracted(stored.into()), bytes.len()).into()
                })
            }
            (Notation::Ordered { .. }, _) => {
                Some(self.subtracted(read_binary(ordered_bytes::int_body(bytes)?, true).into()))
            }
            (Notation::PhoenixTime { .. }, _) => {
                let (millis, rest) = bytes.split_at_checked(8)?;
                let nanos = match rest {
                    [] => 0,
                    _ => u32::from_be_bytes(rest.try_into().ok()?).into(),
                };
                (nanos < NANOS_PER_MILLI)
                    .then(|| i128::from(read_binary(millis, true)) * NANOS_PER_MILLI + nanos)
            }
        }
    }

    /// Turns an ordinal into the stored number, and back.
    #[inline]
    fn subtracted(&self, number: i128) -> i128 {
        self.subtract_from
            .map_or(number, |from| i128::from(from) - number)
    }

    /// An error completes a sentence whose subject is the stored bytes.
    #[inline]
    pub fn value(&self, ordinal: i128, codec: &Codec) -> Result<Value<'static>, String> {
        match &self.meaning {
            Meaning::Int => i64::try_from(ordinal)
                .map(Value::Int)
                .map_err(|_| "does not fit in 64 bits; use the type decimal or text".into()),
            Meaning::Count(unit) => {
                let instant = instant(ordinal, *unit)
                    .ok_or("is a time outside the years -9999 to 9999; check the unit")?;
                if codec.kind == Kind::Timestamp {
                    return Ok(Value::Timestamp(instant));
                }
                let wall = codec.zone.to_datetime(instant);
                let start = codec.zone.to_timestamp(wall.start_of_day());
                if start.is_ok_and(|start| start == instant) {
                    return Ok(Value::Date(wall.date()));
                }
                Err(format!(
                    "is {wall}, not the start of a day; check the timezone, or use the type timestamp"
                ))
            }
            Meaning::Days => i32::try_from(ordinal)
                .ok()
                .map(|days| SignedDuration::from_hours(24 * i64::from(days)))
                .and_then(|since| DAY_ZERO.checked_add(since).ok())
                .map(Value::Date)
                .ok_or_else(|| "is a day outside the years -9999 to 9999; check the unit".into()),
            Meaning::Calendar(pattern) => {
                let wall = pattern
                    .wall_clock(ordinal)
                    .ok_or_else(|| format!("is not a time in the format {}", pattern.source()))?;
                codec
                    .on_the_wall(wall)
                    .map_err(|cause| format!("is no time: {cause}"))
            }
        }
    }

    /// The nearest ordinal, and how `value` compares with it. No other ordinal lies between them.
    pub fn ordinal(&self, value: &Value<'_>, codec: &Codec) -> Option<(i128, Ordering)> {
        let count = |instant: Timestamp, unit: i64| {
            let (nanos, unit) = (instant.as_nanosecond(), i128::from(unit));
            (nanos.div_euclid(unit), nanos.rem_euclid(unit).cmp(&0))
        };
        Some(match (&self.meaning, value, codec.kind) {
            (Meaning::Int, Value::Int(int), _) => ((*int).into(), Ordering::Equal),
            (Meaning::Days, Value::Date(date), _) => {
                let days = date.duration_since(DAY_ZERO).as_hours() / 24;
                (days.into(), Ordering::Equal)
            }
            (Meaning::Count(unit), Value::Timestamp(instant), Kind::Timestamp) => {
                count(*instant, *unit)
            }
            (Meaning::Count(unit), Value::Date(date), Kind::Date) => {
                match codec.zone.to_timestamp(date.to_datetime(Time::midnight())) {
                    // A day that the zone skipped begins when the next one does.
                    Ok(start) => {
                        let side = date.cmp(&codec.zone.to_datetime(start).date());
                        (count(start, *unit).0, side)
                    }
                    Err(_) if date.year() < 0 => (count(Timestamp::MIN, *unit).0, Ordering::Less),
                    Err(_) => (count(Timestamp::MAX, *unit).0, Ordering::Greater),
                }
            }
            (Meaning::Calendar(pattern), Value::Timestamp(instant), Kind::Timestamp) => {
                pattern.ordinal(codec.zone.to_datetime(*instant))
            }
            (Meaning::Calendar(pattern), Value::Date(date), Kind::Date) => {
                pattern.ordinal(date.to_datetime(Time::midnight()))
            }
            _ => return None,
        })
    }

    pub(super) fn write(&self, value: &Value<'_>, codec: &Codec) -> Result<Vec<u8>, String> {
        let (ordinal, _) = self
            .ordinal(value, codec)
            .ok_or_else(|| codec.wrong_kind(value))?;
        let fits = match self.notation {
            Notation::Digits(_) | Notation::PhoenixTime { .. } => true,
            _ => self.ordinals().contains(&ordinal),
        };
        if !fits {
            let room = self.expected(true);
            return Err(format!("{} does not fit in {room}", codec.quote(value)));
        }
        Ok(self.write_ordinal(ordinal))
    }

    pub(super) fn plain(&self, value: &Value<'_>, codec: &Codec) -> Option<Vec<u8>> {
        let (ordinal, _) = self.ordinal(value, codec)?;
        Some(match (&self.meaning, self.notation) {
            (Meaning::Calendar(pattern), _) => pattern.write(ordinal),
            (_, Notation::PhoenixTime { .. }) => {
                ordinal.div_euclid(NANOS_PER_MILLI).to_string().into()
            }
            _ => ordinal.to_string().into(),
        })
    }

    pub(super) fn write_ordinal(&self, ordinal: i128) -> Vec<u8> {
        let stored = self.subtracted(ordinal);
        match (self.notation, &self.meaning) {
            (Notation::Pattern, Meaning::Calendar(pattern)) => pattern.write(ordinal),
            (Notation::Digits(None) | Notation::Pattern, _) => {
                itoa::Buffer::new().format(stored).into()
            }
            (Notation::Digits(Some(width)), _) => {
                zero_padded(itoa::Buffer::new().format(stored), width)
            }
            (Notation::Binary { width, flip_sign }, _) => write_binary(stored, width, flip_sign),
            (Notation::Ordered { width }, _) => [
                vec![ordered_bytes::int_type(width)],
                write_binary(stored, width, true),
            ]
            .concat(),
            (Notation::PhoenixTime { width }, _) => {
                let mut bytes = write_binary(stored.div_euclid(NANOS_PER_MILLI), 8, true);
                bytes.extend((stored.rem_euclid(NANOS_PER_MILLI) as u32).to_be_bytes());
                bytes.truncate(width);
                bytes
            }
        }
    }

    /// The ordinals that the notation has room for, in a key.
    pub(super) fn ordinals(&self) -> RangeInclusive<i128> {
        let stored_as = |stored: RangeInclusive<i128>| {
            let (a, b) = (
                self.subtracted(*stored.start()),
                self.subtracted(*stored.end()),
            );
            a.min(b)..=a.max(b)
        };
        let digits = |count: usize| stored_as(0..=10_i128.pow(count.min(MAX_DIGITS) as u32) - 1);
        let signed = |width: usize| -(1 << (8 * width - 1))..=(1 << (8 * width - 1)) - 1;
        match (self.notation, &self.meaning) {
            (Notation::Pattern, Meaning::Calendar(pattern)) => digits(pattern.digits()),
            (Notation::Digits(Some(width)), _) => digits(width),
            (Notation::Digits(None) | Notation::Pattern, _) => digits(MAX_DIGITS),
            (Notation::Binary { width, .. }, _) => signed(width),
            (Notation::Ordered { width }, _) => stored_as(signed(width)),
            (Notation::PhoenixTime { .. }, _) => {
                signed(8).start() * NANOS_PER_MILLI..=signed(8).end() * NANOS_PER_MILLI
            }
        }
    }

    /// The nanoseconds in one unit of a bare number that someone types for this time.
    pub fn typed_unit(&self) -> Option<i64> {
        match (&self.meaning, self.notation) {
            (_, Notation::PhoenixTime { .. }) => Some(NANOS_PER_MILLI as i64),
            (Meaning::Count(unit), _) => Some(*unit),
            (Meaning::Days, _) => Some(NANOS_PER_DAY),
            _ => None,
        }
    }

    /// The stored number of the start of 2025, whose length is the usual width of a time.
    pub fn stored_today(&self, codec: &Codec) -> i128 {
        const START_OF_2025: Timestamp = Timestamp::constant(1_735_689_600, 0);
        let value = match codec.kind {
            Kind::Date => Value::Date(jiff::civil::date(2025, 1, 1)),
            _ => Value::Timestamp(START_OF_2025),
        };
        let ordinal = self
            .ordinal(&value, codec)
            .map_or(0, |(ordinal, _)| ordinal);
        self.subtracted(ordinal)
    }
}

#[inline(always)]
fn instant(count: i128, unit: i64) -> Option<Timestamp> {
    match (i64::try_from(count), unit) {
        (Ok(count), NANOS_PER_SECOND) => Timestamp::from_second(count),
        (Ok(count), 1_000_000) => Timestamp::from_millisecond(count),
        (Ok(count), 1_000) => Timestamp::from_microsecond(count),
        _ => {
            let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
            let nanos = count.checked_mul(unit.into());
            Timestamp::from_nanosecond(nanos.filter(|nanos| range.contains(nanos))?)
        }
    }
    .ok()
}

/// As Java's `%0Nd`: the zeros come after the sign.
pub(super) fn zero_padded(number: &str, width: usize) -> Vec<u8> {
    let (sign, digits) = number.as_bytes().split_at(number.starts_with('-').into());
    let mut bytes = Vec::with_capacity(width.max(number.len()));
    bytes.extend_from_slice(sign);
    bytes.resize(sign.len() + width.saturating_sub(number.len()), b'0');
    bytes.extend_from_slice(digits);
    bytes
}

#[inline(always)]
fn read_digits(bytes: &[u8]) -> Option<i128> {
    const DIGITS_IN_U64: usize = 19;
    if bytes.len() > DIGITS_IN_U64 {
        let (high, low) = bytes.split_at(bytes.len() - DIGITS_IN_U64);
        let zeros = high.iter().take_while(|&&digit| digit == b'0').count();
        let high = match &high[zeros..] {
            [] => 0,
            high if high.len() + DIGITS_IN_U64 <= MAX_DIGITS => read_short_digits(high)?,
            _ => return None,
        };
        let shift = 10_i128.pow(DIGITS_IN_U64 as u32);
        return Some(i128::from(high) * shift + i128::from(read_short_digits(low)?));
    }
    read_short_digits(bytes).map(i128::from)
}

/// Reads 1 to 19 digits, eight at a time, since keys often hold two numbers of 19.
#[inline]
fn read_short_digits(bytes: &[u8]) -> Option<u64> {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let (eights, rest) = bytes.as_chunks::<8>();
    let mut number = 0;
    for eight in eights {
        let digits = u64::from_le_bytes(*eight) ^ (EACH_BYTE * 0x30);
        if (digits | digits.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xF0) != 0 {
            return None;
        }
        let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        number = number * 100_000_000 + (fours & 0xFFFF) * 10_000 + (fours >> 32);
    }
    for digit in rest {
        number = number * 10 + u64::from(char::from(*digit).to_digit(10)?);
    }
    (!bytes.is_empty()).then_some(number)
}

/// What Java's arithmetic leaves of `number` in an integer of `width` bytes.
#[inline]
fn wrapped(number: i128, width: usize) -> i64 {
    let unused = 64 - 8 * width;
    (number as i64) << unused >> unused
}

#[inline]
fn read_binary(bytes: &[u8], flip_sign: bool) -> i64 {
    let bits = match bytes.try_into() {
        Ok(long) => u64::from_be_bytes(long),
        Err(_) => (bytes.iter()).fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    };
    let sign = u64::from(flip_sign) << (8 * bytes.len() - 1);
    wrapped((bits ^ sign).into(), bytes.len())
}

fn write_binary(number: i128, width: usize, flip_sign: bool) -> Vec<u8> {
    let mut bytes = number.to_be_bytes()[16 - width..].to_vec();
    bytes[0] ^= u8::from(flip_sign) << 7;
    bytes
}
