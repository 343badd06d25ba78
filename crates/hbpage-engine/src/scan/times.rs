//! Rows' times as the chart sees them: whole seconds since 1970.

use hbpage_model::raw::StoredRow;
use hbpage_model::{Field, Kind, Layout, Value};
use jiff::tz::TimeZone;

/// The years 1000 to 2999. Times beyond them are stand-ins such as 9999-12-31, and would leave
/// all the real ones in one bar.
pub(crate) const CHARTED_SECONDS: std::ops::Range<i64> = -30_610_224_000..32_503_680_000;

/// A layout's time field.
#[derive(Clone, Copy)]
pub(crate) struct TimeField<'l> {
    layout: &'l Layout,
    pub index: usize,
}

impl<'l> TimeField<'l> {
    pub fn of(layout: &'l Layout) -> Option<Self> {
        let name = layout.time_field()?.name();
        let index = (layout.fields().iter()).position(|field| field.name() == name)?;
        Some(Self { layout, index })
    }

    pub fn at(layout: &'l Layout, index: usize) -> Self {
        Self { layout, index }
    }

    /// `None` unless the time is part of the key.
    pub fn in_key(layout: &'l Layout) -> Option<Self> {
        Self::of(layout).filter(|time| time.field().is_key())
    }

    pub fn field(self) -> &'l Field {
        &self.layout.fields()[self.index]
    }

    fn has_whole_days(self) -> bool {
        self.field().kind() == Kind::Date
    }

    /// The zone in which days and hours begin.
    pub fn zone(self) -> TimeZone {
        match self.has_whole_days() {
            true => TimeZone::UTC,
            false => self.layout.timezone().clone(),
        }
    }

    /// A row's time. `None` if it is missing, unreadable or not charted.
    pub fn second_in(self, row: &StoredRow) -> Option<i64> {
        second(self.layout.read_field(row, self.index).ok()?)
    }
}

/// A date stands for its midnight in UTC.
pub(crate) fn second(time: Value<'_>) -> Option<i64> {
    let instant = match time {
        Value::Timestamp(instant) => instant,
        Value::Date(day) => TimeZone::UTC.to_timestamp(day.into()).ok()?,
        _ => return None,
    };
    let floor = instant.as_second() - i64::from(instant.subsec_nanosecond() < 0);
    CHARTED_SECONDS.contains(&floor).then_some(floor)
}

/// A number of rows, and the spread of their times.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TimedRows {
    pub rows: u64,
    /// How many of them have a time. If none do, `earliest` and `latest` mean nothing.
    pub dated: u64,
    pub earliest: i64,
    pub latest: i64,
    /// Whether a query for an id might withhold one of them.
    pub has_doubtful_key: bool,
}

impl TimedRows {
    pub fn one(second: Option<i64>) -> Self {
        Self {
            rows: 1,
            dated: second.is_some().into(),
            earliest: second.unwrap_or(0),
            latest: second.unwrap_or(0),
            has_doubtful_key: false,
        }
    }

    pub fn and(self, other: Self) -> Self {
        let (earliest, latest) = match (self.dated, other.dated) {
            (_, 0) => (self.earliest, self.latest),
            (0, _) => (other.earliest, other.latest),
            _ => (
                self.earliest.min(other.earliest),
                self.latest.max(other.latest),
            ),
        };
        Self {
            rows: self.rows + other.rows,
            dated: self.dated + other.dated,
            earliest,
            latest,
            has_doubtful_key: self.has_doubtful_key || other.has_doubtful_key,
        }
    }
}
