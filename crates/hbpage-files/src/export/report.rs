//! What an export has done, while it runs and when it ends.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hbpage_model::{Progress, lock};

/// What an export has written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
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

impl Report {
    pub(super) fn count_as(&mut self, other: &Self) {
        (self.rows, self.misfits) = (other.rows, other.misfits);
        self.first_misfit.clone_from(&other.first_misfit);
    }
}

/// The report of an export that is running. Clones share it.
#[derive(Clone)]
pub(super) struct LiveReport {
    report: Arc<Mutex<Report>>,
    progress: Progress,
}

impl LiveReport {
    pub fn new(progress: Progress) -> Self {
        let report = Arc::default();
        Self { report, progress }
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Report) -> T) -> T {
        let mut report = lock(&self.report);
        let outcome = change(&mut report);
        (self.progress).set_output(report.rows - report.resumed_rows, report.bytes);
        outcome
    }
}
