//! How much runs at once. Each kind of work has its own slots, so long scans never take a page's.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Settings;
use crate::problem::{Code, Problem};

/// A burst waits this long for a slot, which is kinder than a refusal and a retry.
pub(crate) const PATIENCE: Duration = Duration::from_millis(500);
/// The library's limit for one query.
const MOST_JOBS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    Page,
    Count,
    Export,
}

impl Work {
    pub(crate) const ALL: [Self; 3] = [Self::Page, Self::Count, Self::Export];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Page => "page",
            Self::Count => "count",
            Self::Export => "export",
        }
    }
}

pub(crate) struct Admission {
    lanes: [Lane; 3],
    jobs: usize,
}

struct Lane {
    limit: usize,
    free: Arc<Semaphore>,
}

/// The right to run, until it is dropped.
pub(crate) struct Slot {
    /// How many parallel reads a count or export may use. A page's few are left to the library.
    pub(crate) jobs: Option<usize>,
    _permit: OwnedSemaphorePermit,
}

impl Admission {
    pub(crate) fn new(settings: &Settings) -> Self {
        let lane = |limit: usize| {
            let limit = limit.min(Semaphore::MAX_PERMITS);
            let free = Arc::new(Semaphore::new(limit));
            Lane { limit, free }
        };
        Self {
            lanes: [
                settings.max_pages,
                settings.max_counts,
                settings.max_exports,
            ]
            .map(lane),
            jobs: settings.jobs,
        }
    }

    pub(crate) fn running(&self, work: Work) -> usize {
        let lane = &self.lanes[work as usize];
        lane.limit - lane.free.available_permits()
    }

    pub(crate) async fn admit(&self, work: Work) -> Result<Slot, Problem> {
        let lane = &self.lanes[work as usize];
        let waiting = tokio::time::timeout(PATIENCE, lane.free.clone().acquire_owned());
        let Ok(Ok(permit)) = waiting.await else {
            let (name, limit) = (work.name(), lane.limit);
            let detail = format!("the server is at its limit of {name}s ({limit}); try again soon");
            return Err(Problem::new(Code::Busy, detail));
        };
        // Scans that filled the region servers' handlers would starve pages there instead.
        let share = || {
            let sharers = self.running(Work::Count) + self.running(Work::Export);
            (self.jobs / sharers.max(1)).clamp(1, MOST_JOBS)
        };
        Ok(Slot {
            jobs: (work != Work::Page).then(share),
            _permit: permit,
        })
    }
}
