//! Times spelled by a strftime format.
//!
//! Most formats in keys are zero-padded numbers and punctuation. Those compile to a [`Pattern`],
//! which is quick and knows its order. The rest are left to jiff as a [`Strftime`].

use std::cmp::Ordering;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

use super::Codec;
use crate::layout::usual_keys::literal;
use crate::value::{Value, quote};

const YEAR: usize = 0;
const HOUR: usize = 3;
const FRACTION: usize = 6;
/// What a format leaves out, from the year to the fraction of a second.
const UNSPOKEN: [i64; 7] = [0, 1, 1, 0, 0, 0, 0];

#[derive(Clone, Debug)]
pub(in crate::layout) struct Pattern {
    source: String,
    /// Each number's unit, as an index into [`UNSPOKEN`], and its digits.
    numbers: Vec<(usize, u32)>,
    /// Each stored byte: punctuation, or `None` for a digit.
    bytes: Vec<Option<u8>>,
}

impl Pattern {
    /// Gives `None` unless the format spells the year and each smaller unit down to some last one,
    /// once each and as padded numbers.
    pub fn compile(format: &str) -> Option<Self> {
        const NUMBERS: [(&str, usize, u32); 11] = [
            ("%Y", YEAR, 4),
            ("%y", YEAR, 2),
            ("%m", 1, 2),
            ("%d", 2, 2),
            ("%H", HOUR, 2),
            ("%M", 4, 2),
            ("%S", 5, 2),
            ("%3f", FRACTION, 3),
            ("%6f", FRACTION, 6),
            ("%9f", FRACTION, 9),
            ("%N", FRACTION, 9),
        ];
        let expanded = format
            .replace("%F", "%Y-%m-%d")
            .replace("%T", "%H:%M:%S")
            .replace("%R", "%H:%M")
            .replace("%.", ".%");
        let (mut numbers, mut bytes) = (Vec::new(), Vec::new());
        let mut rest = expanded.as_bytes();
        while let Some(&first) = rest.first() {
            if first == b'%' {
                let (code, unit, digits) = NUMBERS
                    .into_iter()
                    .find(|(code, ..)| rest.starts_with(code.as_bytes()))?;
                numbers.push((unit, digits));
                bytes.extend((0..digits).map(|_| None));
                rest = &rest[code.len()..];
            } else {
                bytes.push(Some(first));
                rest = &rest[1..];
            }
        }
        let mut units: Vec<_> = numbers.iter().map(|(unit, _)| *unit).collect();
        units.sort_unstable();
        let is_whole = !units.is_empty() && units.into_iter().eq(0..numbers.len());
        is_whole.then(|| Self {
            source: format.to_owned(),
            numbers,
            bytes,
        })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn width(&self) -> usize {
        self.bytes.len()
    }

    pub fn digits(&self) -> usize {
        let digits = self.numbers.iter().map(|(_, digits)| *digits as usize);
        digits.sum()
    }

    pub fn has_time_of_day(&self) -> bool {
        self.numbers.len() > HOUR
    }

    /// Whether later times have greater ordinals.
    pub fn is_ordered(&self) -> bool {
        self.numbers.is_sorted()
    }

    /// A regex for times from 1980 to 2099 that exist in any year. `None` unless the numbers run from
    /// the year to the day or further, and the punctuation is none of `barred`.
    pub fn usual_regex(&self, barred: &[u8]) -> Option<String> {
        let mut marks = self.bytes.iter().flatten();
        if !self.is_ordered() || self.numbers.len() < HOUR || marks.any(|it| barred.contains(it)) {
            return None;
        }
        let (mut bytes, mut regex) = (self.bytes.iter().peekable(), String::new());
        let mut marks = |then_digits: u32| {
            let marks = std::iter::from_fn(|| *bytes.next_if(|byte| byte.is_some())?);
            let marks = literal(&Vec::from_iter(marks));
            bytes.by_ref().take(then_digits as usize).for_each(drop);
            marks
        };
        for &(unit, digits) in &self.numbers {
            let mark = marks(digits);
            regex += &match (unit, digits) {
                (YEAR, 4) => format!("{mark}(?:19[89]|20[0-9])[0-9]"),
                (1, _) => mark,
                (2, _) => format!(
                    "(?:(?:0[1-9]|1[0-2]){mark}(?:0[1-9]|1[0-9]|2[0-8])\
                     |(?:0[13-9]|1[0-2]){mark}(?:29|30)|(?:0[13578]|1[02]){mark}31)"
                ),
                (HOUR, _) => format!("{mark}(?:[01][0-9]|2[0-3])"),
                (YEAR | FRACTION, _) => format!("{mark}[0-9]{{{digits}}}"),
                _ => format!("{mark}[0-5][0-9]"),
            };
        }
        Some(regex + &marks(0))
    }

    /// The digits of `stored` as one number.
    #[inline]
    pub(super) fn read(&self, stored: &[u8]) -> Option<i128> {
        if stored.len() != self.bytes.len() {
            return None;
        }
        let mut ordinal = 0;
        for (&byte, expected) in stored.iter().zip(&self.bytes) {
            match expected {
                None => ordinal = ordinal * 10 + i128::from(char::from(byte).to_digit(10)?),
                Some(punctuation) if *punctuation == byte => {}
                Some(_) => return None,
            }
        }
        Some(ordinal)
    }

    pub(super) fn write(&self, ordinal: i128) -> Vec<u8> {
        let digits = super::number::zero_padded(itoa::Buffer::new().format(ordinal), self.digits());
        let mut digits = digits.into_iter();
        let fill = |byte: &Option<u8>| byte.or_else(|| digits.next());
        self.bytes.iter().filter_map(fill).collect()
    }

    #[inline]
    pub(super) fn wall_clock(&self, ordinal: i128) -> Option<DateTime> {
        let mut parts = UNSPOKEN;
        let mut rest = u128::try_from(ordinal).ok()?;
        for &(unit, digits) in self.numbers.iter().rev() {
            // Dividing 64 bits by a constant is many times quicker than the general case.
            let (higher, part) = match (u64::try_from(rest), digits) {
                (Ok(rest), 2) => ((rest / 100).into(), (rest % 100) as i64),
                (Ok(rest), 4) => ((rest / 10_000).into(), (rest % 10_000) as i64),
                _ => (
                    rest / 10_u128.pow(digits),
                    (rest % 10_u128.pow(digits)) as i64,
                ),
            };
            rest = higher;
            parts[unit] = match (unit, digits) {
                (YEAR, 2) => 2000 + part,
                (FRACTION, _) => part * 10_i64.pow(9 - digits),
                _ => part,
            };
        }
        let [year, month, day, hour, minute, second, nanos] = parts;
        let day = Date::new(year as i16, month as i8, day as i8).ok()?;
        let time = Time::new(hour as i8, minute as i8, second as i8, nanos as i32).ok()?;
        (rest == 0).then(|| day.to_datetime(time))
    }

    /// The digits of a clock reading, and `Greater` if it is finer than they are.
    pub(super) fn ordinal(&self, wall: DateTime) -> (i128, Ordering) {
        let parts: [i64; 7] = [
            wall.year().into(),
            wall.month().into(),
            wall.day().into(),
            wall.hour().into(),
            wall.minute().into(),
            wall.second().into(),
            wall.subsec_nanosecond().into(),
        ];
        let mut side = parts[self.numbers.len()..].cmp(&UNSPOKEN[self.numbers.len()..]);
        let mut ordinal = 0;
        for &(unit, digits) in &self.numbers {
            let part = match (unit, digits) {
                (YEAR, 2) => parts[YEAR] - 2000,
                (FRACTION, _) => {
                    let step = 10_i64.pow(9 - digits);
                    side = (parts[FRACTION] % step).cmp(&0);
                    parts[FRACTION] / step
                }
                _ => parts[unit],
            };
            ordinal = ordinal * 10_i128.pow(digits) + i128::from(part);
        }
        (ordinal, side)
    }
}

#[derive(Clone, Debug)]
pub(in crate::layout) struct Strftime {
    format: String,
    /// Whether the text pins the instant, so that the layout's zone is not needed to read it.
    pub has_offset: bool,
    pub has_time_of_day: bool,
    /// The length of every time, if all have the same.
    pub width: Option<usize>,
}

impl Strftime {
    /// Tries the format on times whose names and numbers differ in length.
    pub fn compile(format: &str) -> Result<Self, String> {
        let short = date(2023, 5, 1).at(1, 1, 1, 0);
        let long = date(2023, 12, 27).at(22, 59, 59, 123_456_789);
        let spell = |wall: DateTime| {
            let zoned = wall.to_zoned_datetime(TimeZone::UTC)?;
            BrokenDownTime::from(&zoned).to_string(format)
        };
        let trial = || -> Result<Self, jiff::Error> {
            let (short_text, long_text) = (spell(short)?, spell(long)?);
            let read = BrokenDownTime::parse(format, &long_text)?;
            if read.timestamp().is_none() {
                read.to_date()?;
                time_of_day(&read)?;
            }
            Ok(Self {
                format: format.to_owned(),
                has_offset: read.offset().is_some() || read.timestamp().is_some(),
                has_time_of_day: read.hour().is_some() || read.timestamp().is_some(),
                width: (short_text.len() == long_text.len()).then_some(long_text.len()),
            })
        };
        trial().map_err(|cause| cause.to_string())
    }

    pub(super) fn read(&self, text: &str, codec: &Codec) -> Result<Value<'static>, String> {
        let format = &self.format;
        let misfit = |_| format!("{} is not a time in the format {format}", quote(text));
        let read = BrokenDownTime::parse(&self.format, text).map_err(misfit)?;
        if self.has_offset && self.has_time_of_day {
            return read.to_timestamp().map(Value::Timestamp).map_err(misfit);
        }
        let day = read.to_date().map_err(misfit)?;
        codec.on_the_wall(day.to_datetime(time_of_day(&read).map_err(misfit)?))
    }

    pub(super) fn write(&self, value: &Value<'_>, zone: &TimeZone) -> Result<Vec<u8>, String> {
        let time = match value {
            Value::Timestamp(instant) => (&instant.to_zoned_datetime(zone.clone())).into(),
            Value::Date(day) => BrokenDownTime::from(*day),
            _ => return Err(format!("{} is not a time", quote(&value.text(zone)))),
        };
        let text = time.to_string(&self.format);
        text.map(String::into_bytes)
            .map_err(|cause| cause.to_string())
    }
}

fn time_of_day(read: &BrokenDownTime) -> Result<Time, jiff::Error> {
    match (read.hour(), read.minute(), read.second()) {
        (None, None, None) => Ok(Time::midnight()),
        _ => read.to_time(),
    }
}
