//! Chooses between the servers' time and the network's, for reads that need less than whole rows.
//!
//! Emptying a row's value, or skipping the row, saves transfer but costs a server about a third
//! more than sending the row's first cell. Any choice gives the same rows.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hbpage_model::raw::{Projection, StoredRow};

/// On a link slower than this, in bytes a second, skipping a key is quicker than sending it.
const SLOW_RATE: f64 = 50e6;
/// A smaller reply arrives at once on any link, so it says nothing about the link's speed.
const TELLING_BYTES: u64 = 32 << 10;
/// Fewer rows than this are too small a sample, and too cheap to be worth tuning.
pub(super) const TELLING_ROWS: usize = 64;
const SHORT_VALUE_BYTES: usize = 32;

/// Judges the link's speed by the last few large replies, since one alone may have met a busy core.
#[derive(Default)]
pub(super) struct Link {
    slowness: AtomicU8,
}

impl Link {
    pub fn observe(&self, bytes: u64, took: Duration) {
        if bytes >= TELLING_BYTES {
            let slowness = self.slowness.load(Relaxed);
            let slowness = match (bytes as f64) < SLOW_RATE * took.as_secs_f64() {
                true => (slowness + 1).min(4),
                false => slowness.saturating_sub(1),
            };
            self.slowness.store(slowness, Relaxed);
        }
    }

    pub fn is_slow(&self) -> bool {
        self.slowness.load(Relaxed) >= 2
    }
}

/// What the server sends for the values of a read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Values {
    Whole,
    Lengths,
    Empty,
}

impl Values {
    /// Whether the first cells of these rows are short. Returns `None` if the rows do not show it.
    pub fn are_short(self, projection: &Projection, rows: &[StoredRow]) -> Option<bool> {
        if *projection != Projection::Keys {
            return None;
        }
        let length = |value: &[u8]| match self {
            Self::Whole => Some(value.len()),
            Self::Lengths => Some(u32::from_be_bytes(value.try_into().ok()?) as usize),
            Self::Empty => None,
        };
        let sample = rows.iter().step_by(rows.len() / TELLING_ROWS + 1);
        let lengths = sample.clone().map(|row| length(row.cells().next()?.value));
        let bytes = lengths.sum::<Option<usize>>()?;
        (!rows.is_empty()).then(|| bytes <= SHORT_VALUE_BYTES * sample.count())
    }
}

/// Whether so much of a reply was unwanted cells that a filter would be cheaper. `bytes` may
/// include part of one more row.
pub(super) fn is_mostly_unwanted(
    wanted: &Projection,
    rows: &[StoredRow],
    bytes: u64,
    link: &Link,
) -> bool {
    /// A fast link carries a row of this size in the time that a server takes to filter it.
    const NARROW_ROW_BYTES: u64 = 1024;
    const SAMPLED_ROWS: usize = 16;
    /// What a cell takes on the wire beside its key, column and value.
    const CELL_OVERHEAD: usize = 24;
    let are_narrow = bytes < NARROW_ROW_BYTES * rows.len() as u64;
    if bytes < TELLING_BYTES || (are_narrow && !link.is_slow()) {
        return false;
    }
    let wanted_bytes = |row: &StoredRow| -> usize {
        let cells = row.cells().filter(|cell| wanted.wants(cell));
        let overhead = CELL_OVERHEAD + row.key().len();
        (cells.map(|cell| overhead + cell.qualifier.len() + cell.value.len())).sum()
    };
    let step = rows.len() / SAMPLED_ROWS + 1;
    let estimate = step * rows.iter().step_by(step).map(wanted_bytes).sum::<usize>();
    (3 * estimate as u64) < bytes
}

#[test]
fn one_reply_does_not_turn_the_vote() {
    let link = Link::default();
    let verdicts = [100, 1, 100, 100, 100, 1, 1, 1].map(|milliseconds| {
        link.observe(1 << 20, Duration::from_millis(milliseconds));
        link.observe(100, Duration::from_secs(1));
        u8::from(link.is_slow())
    });
    assert_eq!(verdicts, [0, 0, 0, 1, 1, 1, 0, 0]);
}
