//! Finds what a number counts, by holding it against the time at which its row was written.
//!
//! Nothing else tells a snowflake id from nanoseconds, or a count of periods from any other int.

use hbpage_model::raw::{Stamps, StoredRow};

use super::most;

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
/// Each unit, with its nanoseconds.
const UNITS: [(&str, i64); 11] = [
    ("ns", 1),
    ("us", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("1m", MINUTE * 1_000_000),
    ("5m", 5 * MINUTE * 1_000_000),
    ("10m", 10 * MINUTE * 1_000_000),
    ("15m", 15 * MINUTE * 1_000_000),
    ("30m", 30 * MINUTE * 1_000_000),
    ("1h", HOUR * 1_000_000),
    ("d", 24 * HOUR * 1_000_000),
];
/// Twitter's epoch, which most libraries keep.
pub(super) const USUAL_ID: Clock = Clock::Id {
    shift: 22,
    epoch: EPOCHS[0],
};
/// Those of Twitter and Discord, and none.
const EPOCHS: [i64; 3] = [1_288_834_974_657, 1_420_070_400_000, 0];
const SHIFTS: [u32; 7] = [22, 23, 21, 24, 20, 16, 12];

/// A stored number, and when its row was first written, in milliseconds since 1970.
pub(super) type Stamped = (i64, i64);

/// A way in which a number tells the time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Clock {
    Count { unit: &'static str, nanos: i64 },
    Id { shift: u32, epoch: i64 },
}

impl Clock {
    pub fn counts() -> impl Iterator<Item = Self> {
        UNITS
            .into_iter()
            .map(|(unit, nanos)| Self::Count { unit, nanos })
    }

    /// The clock by which most of the numbers are the time of their writing.
    pub fn find(numbers: &[Stamped]) -> Option<Self> {
        let known = EPOCHS.map(|epoch| Self::Id { shift: 22, epoch });
        let is_right = |clock: &Self| {
            let period = clock.millis(1) - clock.millis(0);
            clock.agrees(numbers, HOUR + 2 * period)
        };
        (Self::counts().chain(known).find(is_right)).or_else(|| {
            SHIFTS
                .into_iter()
                .find_map(|shift| Self::fitted(numbers, shift))
        })
    }

    /// An id with an epoch of its own. Any number fits some epoch, so it must keep pace over time.
    fn fitted(numbers: &[Stamped], shift: u32) -> Option<Self> {
        let sorted = |of: &dyn Fn(&Stamped) -> i64| {
            let mut values = Vec::from_iter(numbers.iter().map(of));
            values.sort_unstable();
            values
        };
        let (times, count) = (sorted(&|(_, written)| *written), numbers.len());
        let span = times.get(count * 3 / 4)?.checked_sub(times[count / 4])?;
        let lead = sorted(&|(id, written)| written.saturating_sub(id >> shift))[count / 2];
        if span < HOUR || !(0..times[0]).contains(&lead) {
            return None;
        }
        // People choose a round time, and rows are written a moment after their ids are made.
        let past_round = lead % (15 * MINUTE);
        let epoch = if past_round < MINUTE {
            lead - past_round
        } else {
            lead
        };
        let tolerance = (span / 200).min(MINUTE);
        (Self::Id { shift, epoch: lead }.agrees(numbers, tolerance))
            .then_some(Self::Id { shift, epoch })
    }

    /// The time that a number tells, in milliseconds since 1970.
    pub fn millis(self, number: i64) -> i64 {
        match self {
            Self::Count { nanos, .. } => Stamps {
                unit_nanos: nanos,
                ..Stamps::DEFAULT
            }
            .to_millis(number),
            Self::Id { shift, epoch } => (number >> shift).saturating_add(epoch),
        }
    }

    fn agrees(self, numbers: &[Stamped], tolerance: i64) -> bool {
        let is_near = |(number, written): &&Stamped| {
            self.millis(*number).abs_diff(*written) <= tolerance.unsigned_abs()
        };
        // A zero is 1970 by every clock, and so is a cell that was stamped with a counter.
        let is_recent = |(_, written): &&Stamped| super::stamps::PLAUSIBLE.contains(written);
        most(
            numbers.iter().filter(is_near).filter(is_recent).count(),
            numbers.len(),
        )
    }

    /// Whether the epoch was worked out from the sample, and is no library's.
    pub fn is_fitted(self) -> bool {
        matches!(self, Self::Id { epoch, .. } if !EPOCHS.contains(&epoch))
    }

    /// As a layout file has it. `id` is the field that holds the number.
    pub fn attributes(self, id: &str) -> String {
        match self {
            Self::Count { unit, .. } => format!(r#"unit = "{unit}""#),
            Self::Id { shift, epoch } => {
                format!(r#"within = "{id}", shift = {shift}, epoch = {epoch}"#)
            }
        }
    }
}

/// When a row's oldest cell was written, in milliseconds since 1970.
pub(super) fn first_written(row: &StoredRow, stamps: Stamps) -> Option<i64> {
    Some(stamps.to_millis(row.cells().map(|cell| cell.timestamp).min()?))
}
