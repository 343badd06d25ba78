//! What an export has done, while it runs and when it ends.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// What an export has written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The rows in the output, misfits included.
    pub rows: u64,
    /// The size of the output.
    pub bytes: u64,
    /// The rows that do not fit the layout. They are exported with `_key` and `_error`.
    pub misfits: u64,
    /// The key of the first misfit, and what is wrong with it.
    pub first_misfit: Option<String>,
    /// Whether rows were left out that may be another id's. See [`Query::all_keys`](hbpage_model::Query::all_keys).
    pub withheld: bool,
    /// How many of the rows an earlier, interrupted run wrote.
    pub resumed_rows: u64,
    /// How long this run took.
    pub elapsed: Duration,
}

impl Summary {
    pub(super) fn count_as(&mut self, other: &Self) {
        (self.rows, self.misfits) = (other.rows, other.misfits);
        self.first_misfit.clone_from(&other.first_misfit);
    }
}

/// A live view of one export, for a progress display. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<Mutex<Reading>>);

#[derive(Debug, Default)]
struct Reading {
    summary: Summary,
    /// The first and the latest estimate of the share of the rows that has been read.
    shares: Option<[(Instant, f64); 2]>,
}

impl Meter {
    /// The figures so far.
    pub fn summary(&self) -> Summary {
        self.reading().summary.clone()
    }

    /// A guess from how far the rows have come through the query's keys, once there is one.
    pub fn time_left(&self) -> Option<Duration> {
        let [(start, first), (now, latest)] = self.reading().shares?;
        let seconds = (now - start).as_secs_f64() * (1.0 - latest) / (latest - first);
        Duration::try_from_secs_f64(seconds).ok()
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Summary)) {
        change(&mut self.reading().summary);
    }

    pub(super) fn report_share(&self, share: f64, at: Instant) {
        self.reading().shares.get_or_insert([(at, share); 2])[1] = (at, share);
    }

    fn reading(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_left_follows_the_pace_so_far() {
        let (meter, start) = (Meter::default(), Instant::now());
        meter.report_share(0.25, start);
        assert_eq!(meter.time_left(), None);
        meter.report_share(0.25, start + Duration::from_secs(5));
        assert_eq!(meter.time_left(), None);
        meter.report_share(0.5, start + Duration::from_secs(10));
        assert_eq!(meter.time_left(), Some(Duration::from_secs(20)));
    }
}
