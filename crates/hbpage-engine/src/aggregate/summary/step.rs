//! The steps by which times are grouped.

use hbpage_model::value::quote;
use hbpage_model::{Error, Kind, Result, Value};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Step {
    /// The step named `text`, for a field of this name and kind.
    pub fn of(text: &str, field: &str, kind: Kind) -> Result<Self> {
        let refuse = |message| Err(Error::request(message));
        if !kind.is_time() {
            return refuse(format!(
                "`{field}` is of type {kind}, and only a date or timestamp takes a step; group by plain `{field}`"
            ));
        }
        match text.to_ascii_lowercase().as_str() {
            "hour" if kind == Kind::Date => refuse(format!(
                "`{field}` is a date, which has no hours; use day, week, month or year"
            )),
            "hour" => Ok(Self::Hour),
            "day" => Ok(Self::Day),
            "week" => Ok(Self::Week),
            "month" => Ok(Self::Month),
            "year" => Ok(Self::Year),
            _ => refuse(format!(
                "{} is not a time step; use hour, day, week, month or year, as in `{field}:day`",
                quote(text)
            )),
        }
    }

    /// The kind of the values that [`Self::start`] gives.
    pub fn kind(self) -> Kind {
        match self {
            Self::Hour => Kind::Timestamp,
            _ => Kind::Date,
        }
    }

    /// Where the step that holds `time` begins, or `None` if that is before the calendar does.
    #[inline]
    pub fn start(self, time: &Value<'_>, zone: &TimeZone) -> Option<Value<'static>> {
        let day = match *time {
            Value::Timestamp(instant) if self == Self::Hour => {
                return start_of_hour(instant, zone).map(Value::Timestamp);
            }
            Value::Timestamp(instant) => zone.to_datetime(instant).date(),
            Value::Date(day) => day,
            _ => return Some(Value::Null),
        };
        self.first_day(day).map(Value::Date)
    }

    fn first_day(self, day: Date) -> Option<Date> {
        match self {
            Self::Hour | Self::Day => Some(day),
            Self::Week => day
                .checked_sub(day.weekday().to_monday_zero_offset().days())
                .ok(),
            Self::Month => Some(day.first_of_month()),
            Self::Year => Some(day.first_of_year()),
        }
    }
}

/// An hour that the clocks repeat is two groups. One that they enter midway begins at the change.
fn start_of_hour(instant: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let offset = zone.to_offset(instant);
    let time = offset.to_datetime(instant).time();
    let seconds = i64::from(time.minute()) * 60 + i64::from(time.second());
    let into_hour = SignedDuration::new(seconds, time.subsec_nanosecond());
    let start = instant.checked_sub(into_hour).ok()?;
    if zone.to_offset(start) == offset {
        return Some(start);
    }
    Some(zone.following(start).next()?.timestamp())
}

#[test]
fn steps_begin_by_the_zones_clock() {
    for (zone, step, instant, start) in [
        (
            "Asia/Kathmandu",
            Step::Hour,
            "2024-03-05T00:14:59.9Z",
            "2024-03-05T05:00:00+05:45",
        ),
        (
            "Europe/Berlin",
            Step::Hour,
            "2024-10-27T00:30:00Z",
            "2024-10-27T02:00:00+02:00",
        ),
        (
            "Europe/Berlin",
            Step::Hour,
            "2024-10-27T01:30:00Z",
            "2024-10-27T02:00:00+01:00",
        ),
        (
            "Australia/Lord_Howe",
            Step::Hour,
            "2024-10-05T15:40:00Z",
            "2024-10-06T02:30:00+11:00",
        ),
        (
            "UTC",
            Step::Hour,
            "1969-12-31T23:59:59.5Z",
            "1969-12-31T23:00:00Z",
        ),
        (
            "Europe/Berlin",
            Step::Day,
            "2024-03-31T22:00:00Z",
            "2024-04-01",
        ),
        (
            "Asia/Shanghai",
            Step::Week,
            "2023-01-01T15:59:59Z",
            "2022-12-26",
        ),
        (
            "Asia/Shanghai",
            Step::Week,
            "2023-01-01T16:00:00Z",
            "2023-01-02",
        ),
        (
            "America/New_York",
            Step::Month,
            "2024-03-01T04:59:59Z",
            "2024-02-01",
        ),
        (
            "America/New_York",
            Step::Year,
            "2024-01-01T04:59:59Z",
            "2023-01-01",
        ),
    ] {
        let zone = TimeZone::get(zone).unwrap();
        let found = step.start(&Value::Timestamp(instant.parse().unwrap()), &zone);
        assert_eq!(found.unwrap().text(&zone), start, "{instant}");
    }
}
