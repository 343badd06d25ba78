//! Round lengths of time, by which summaries group rows and charts lay out their bars.

use hbpage_model::value::quote;
use hbpage_model::{Error, Kind, Result, Value};
use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan};

/// Divides time into periods, by the clock and calendar of a zone.
///
/// A period shorter than a day also ends when the clocks change. So an hour that they repeat is two
/// periods, and one that they enter midway begins at the change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeStep {
    Seconds(i64),
    Day,
    Week,
    Months(i16),
}

impl TimeStep {
    /// Every step with its name, from the shortest.
    pub(super) const ALL: [(&str, Self); 17] = [
        ("second", Self::Seconds(1)),
        ("5 seconds", Self::Seconds(5)),
        ("15 seconds", Self::Seconds(15)),
        ("minute", Self::Seconds(60)),
        ("5 minutes", Self::Seconds(300)),
        ("15 minutes", Self::Seconds(900)),
        ("hour", Self::Seconds(3600)),
        ("3 hours", Self::Seconds(3 * 3600)),
        ("6 hours", Self::Seconds(6 * 3600)),
        ("day", Self::Day),
        ("week", Self::Week),
        ("month", Self::Months(1)),
        ("quarter", Self::Months(3)),
        ("year", Self::Months(12)),
        ("5 years", Self::Months(60)),
        ("10 years", Self::Months(120)),
        ("25 years", Self::Months(300)),
    ];

    /// The step named `text`, for a field of this name and kind.
    pub fn of(text: &str, field: &str, kind: Kind) -> Result<Self> {
        let named = Self::ALL
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text));
        Err(Error::request(match named {
            _ if !kind.is_time() => format!(
                "`{field}` is of type {kind}, and only a date or timestamp takes a step; group by plain `{field}`"
            ),
            Some((_, Self::Seconds(_))) if kind == Kind::Date => format!(
                "`{field}` is a date, which has no hours; use day, week, month, quarter or year"
            ),
            Some((_, step)) => return Ok(*step),
            None => format!(
                "{} is not a time step; use minute, hour, day, week, month, quarter or year, as in `{field}:day`",
                quote(text)
            ),
        }))
    }

    /// The kind of the values that [`Self::start`] gives.
    pub fn kind(self) -> Kind {
        match self {
            Self::Seconds(_) => Kind::Timestamp,
            _ => Kind::Date,
        }
    }

    pub(super) fn about_seconds(self) -> i64 {
        const DAY: i64 = 86_400;
        match self {
            Self::Seconds(seconds) => seconds,
            Self::Day => DAY,
            Self::Week => 7 * DAY,
            Self::Months(months) => i64::from(months) * 30 * DAY,
        }
    }

    /// Where the period that holds `time` begins, or `None` if that is before the calendar does.
    #[inline]
    pub fn start(self, time: &Value<'_>, zone: &TimeZone) -> Option<Value<'static>> {
        let day = match (self, time) {
            (Self::Seconds(length), &Value::Timestamp(instant)) => {
                let start = round_down(instant, length, zone)?;
                return Some(Value::Timestamp(
                    match zone.to_offset(start) == zone.to_offset(instant) {
                        true => start,
                        false => zone.following(start).next()?.timestamp(),
                    },
                ));
            }
            (_, &Value::Timestamp(instant)) => zone.to_datetime(instant).date(),
            (_, &Value::Date(day)) => day,
            _ => return Some(Value::Null),
        };
        Some(Value::Date(match self {
            Self::Seconds(_) | Self::Day => day,
            Self::Week => (day.checked_sub(day.weekday().to_monday_zero_offset().days())).ok()?,
            Self::Months(length) => {
                let month = i32::from(day.year()) * 12 + i32::from(day.month()) - 1;
                let first = month - month.rem_euclid(length.into());
                Date::new(
                    first.div_euclid(12) as i16,
                    first.rem_euclid(12) as i8 + 1,
                    1,
                )
                .ok()?
            }
        }))
    }

    /// Where the period ends that begins at `start`.
    pub(super) fn end(self, start: &Value<'_>, zone: &TimeZone) -> Option<Value<'static>> {
        let day = match (self, start) {
            (Self::Seconds(length), &Value::Timestamp(start)) => {
                let end = round_down(start, length, zone)?
                    .checked_add(length.seconds())
                    .ok()?;
                return Some(Value::Timestamp(
                    match zone.to_offset(end) == zone.to_offset(start) {
                        true => end,
                        false => zone.following(start).next()?.timestamp(),
                    },
                ));
            }
            (Self::Day, Value::Date(day)) => day.tomorrow(),
            (Self::Week, Value::Date(day)) => day.checked_add(1.week()),
            (Self::Months(length), Value::Date(day)) => day.checked_add(length.months()),
            _ => return None,
        };
        day.ok().map(Value::Date)
    }
}

/// A field with no offset reads a repeated hour as its first pass, and a bound in the second pass
/// would find those rows again. So its periods begin only once that pass is over.
pub(super) fn past_repeat(start: Value<'static>, zone: &TimeZone) -> Option<Value<'static>> {
    let Value::Timestamp(at) = start else {
        return Some(start);
    };
    match zone.to_ambiguous_timestamp(zone.to_datetime(at)).offset() {
        AmbiguousOffset::Fold { before, after } if zone.to_offset(at) == after => {
            let change = zone.preceding(at.checked_add(1.second()).ok()?).next()?;
            let end = change.timestamp().checked_add(before.duration_since(after));
            end.ok().map(Value::Timestamp)
        }
        _ => Some(start),
    }
}

/// When the zone's clock last showed a multiple of `length` seconds, had its offset never changed.
fn round_down(instant: Timestamp, length: i64, zone: &TimeZone) -> Option<Timestamp> {
    let time = zone.to_datetime(instant).time();
    let seconds =
        i64::from(time.hour()) * 3600 + i64::from(time.minute()) * 60 + i64::from(time.second());
    (instant.checked_sub(SignedDuration::new(
        seconds % length,
        time.subsec_nanosecond(),
    )))
    .ok()
}

#[test]
fn steps_begin_by_the_zones_clock() {
    for (zone, step, instant, start) in [
        (
            "Asia/Kathmandu",
            "hour",
            "2024-03-05T00:14:59.9Z",
            "2024-03-05T05:00:00+05:45",
        ),
        (
            "Europe/Berlin",
            "hour",
            "2024-10-27T00:30:00Z",
            "2024-10-27T02:00:00+02:00",
        ),
        (
            "Europe/Berlin",
            "hour",
            "2024-10-27T01:30:00Z",
            "2024-10-27T02:00:00+01:00",
        ),
        (
            "Australia/Lord_Howe",
            "hour",
            "2024-10-05T15:40:00Z",
            "2024-10-06T02:30:00+11:00",
        ),
        (
            "UTC",
            "hour",
            "1969-12-31T23:59:59.5Z",
            "1969-12-31T23:00:00Z",
        ),
        ("Europe/Berlin", "day", "2024-03-31T22:00:00Z", "2024-04-01"),
        (
            "Asia/Shanghai",
            "week",
            "2023-01-01T15:59:59Z",
            "2022-12-26",
        ),
        (
            "Asia/Shanghai",
            "week",
            "2023-01-01T16:00:00Z",
            "2023-01-02",
        ),
        (
            "America/New_York",
            "month",
            "2024-03-01T04:59:59Z",
            "2024-02-01",
        ),
        (
            "America/New_York",
            "year",
            "2024-01-01T04:59:59Z",
            "2023-01-01",
        ),
        (
            "UTC",
            "minute",
            "1969-12-31T23:59:59.5Z",
            "1969-12-31T23:59:00Z",
        ),
        (
            "Asia/Tokyo",
            "quarter",
            "2024-09-30T14:59:59Z",
            "2024-07-01",
        ),
        (
            "Asia/Tokyo",
            "quarter",
            "2024-09-30T15:00:00Z",
            "2024-10-01",
        ),
    ] {
        let zone = TimeZone::get(zone).unwrap();
        let step = TimeStep::of(step, "at", Kind::Timestamp).unwrap();
        let found = step.start(&Value::Timestamp(instant.parse().unwrap()), &zone);
        assert_eq!(found.unwrap().text(&zone), start, "{instant}");
    }
}
