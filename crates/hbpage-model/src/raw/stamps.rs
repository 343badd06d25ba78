//! What the timestamps of a table's cells mean.

use jiff::Timestamp;

/// What a layout says of its cells' timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamps {
    /// The length of the timestamps' unit, in nanoseconds.
    pub unit_nanos: i64,
    /// The user promises that the servers stamp every cell.
    pub are_the_servers: bool,
}

impl Stamps {
    const MILLI_NANOS: i64 = 1_000_000;

    /// Each unit's name and nanoseconds.
    pub const UNITS: [(&str, i64); 4] = [
        ("s", 1_000_000_000),
        ("ms", Self::MILLI_NANOS),
        ("us", 1000),
        ("ns", 1),
    ];

    /// HBase's own unit, with no promise.
    pub const DEFAULT: Self = Self {
        unit_nanos: Self::MILLI_NANOS,
        are_the_servers: false,
    };

    /// The timestamp of a cell that is written so many milliseconds after 1970.
    pub fn of_millis(self, millis: i64) -> i64 {
        rescale(millis, Self::MILLI_NANOS, self.unit_nanos)
    }

    /// The timestamp of a cell that is written at `time`.
    pub fn of_time(self, time: Timestamp) -> i64 {
        clamped(time.as_nanosecond().div_euclid(self.unit_nanos.into()))
    }

    /// Returns `None` for a timestamp beyond the calendar's range.
    pub fn to_time(self, timestamp: i64) -> Option<Timestamp> {
        Timestamp::from_nanosecond(i128::from(timestamp) * i128::from(self.unit_nanos)).ok()
    }

    pub fn to_millis(self, timestamp: i64) -> i64 {
        rescale(timestamp, self.unit_nanos, Self::MILLI_NANOS)
    }
}

/// Rounds down.
fn rescale(count: i64, from_nanos: i64, to_nanos: i64) -> i64 {
    clamped((i128::from(count) * i128::from(from_nanos)).div_euclid(to_nanos.into()))
}

fn clamped(count: i128) -> i64 {
    count.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
