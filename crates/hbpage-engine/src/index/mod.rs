//! Indexes and the shared page map: their table's `format`, how queries `read` through them, and
//! their `upkeep`.

mod format;
pub(crate) mod read;
mod state;
mod table;
mod upkeep;

use std::time::Duration;

use hbpage_model::{LiveRegion, Progress};
use jiff::Timestamp;
use serde::Serialize;

pub use upkeep::catalog::Catalog;

/// Which indexes are worked on, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    names: Vec<String>,
    max_rate: Option<u64>,
    jobs: Option<usize>,
    repair: bool,
    recheck: Option<Duration>,
    lease: Duration,
    progress: Option<Progress>,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// Every index of the layout and the shared page map, at full speed.
    pub fn new() -> Self {
        Self {
            names: Vec::new(),
            max_rate: None,
            jobs: None,
            repair: false,
            recheck: None,
            lease: Duration::from_secs(15),
            progress: None,
        }
    }

    /// Only these indexes. A build makes the shared page map all the same.
    pub fn names(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let names = names.into_iter().map(Into::into).collect();
        Self { names, ..self }
    }

    /// Reads at most this many rows a second.
    pub fn max_rate(self, rows_per_second: u64) -> Self {
        let max_rate = Some(rows_per_second);
        Self { max_rate, ..self }
    }

    /// The most reads that may run at once. The default is 8.
    pub fn jobs(self, jobs: usize) -> Self {
        let jobs = Some(jobs);
        Self { jobs, ..self }
    }

    /// Whether a verification mends the differences that it finds.
    pub fn repair(self, repair: bool) -> Self {
        Self { repair, ..self }
    }

    /// Makes a sync one round of a follower, to be repeated every second or so. Each round also
    /// compares its share of the index with the table, so that all of it is compared once in this
    /// long. It passes over an index on which another process is working.
    pub fn recheck(self, period: Duration) -> Self {
        let recheck = Some(period);
        Self { recheck, ..self }
    }

    /// How long after a process falls silent another may take over its work. The default is 15 s.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Reports the rows read so far, and any warnings, to `progress`.
    pub fn progress(self, progress: Progress) -> Self {
        let progress = Some(progress);
        Self { progress, ..self }
    }
}

/// What a build, sync, verification or drop did to one index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The index's name. The shared page map is `_pages`, with `_buckets` for some salted tables.
    pub name: String,
    /// How many rows it holds now.
    pub entries: u64,
    /// The rows whose entry was written or removed; in the page map, the stretches whose count changed.
    pub changed: u64,
    /// How often it differed from the table in a way that no sync would have found.
    pub differences: u64,
    /// Whether those differences have been mended.
    pub mended: bool,
    /// The milliseconds from the sync before to this one.
    pub lag_ms: u64,
    /// The regions that queries had to read live, and that it compared or began to.
    pub live: Vec<LiveRegion>,
}

/// How far an index is from being usable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// It has not been built.
    Missing,
    /// A build is under way, or was stopped.
    Building,
    /// Queries use it.
    Ready,
    /// It was built for another definition than the layout's.
    Outdated,
    /// The layout does not name it.
    Unlisted,
    /// A drop is under way, or was stopped.
    Dropping,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One index, or the shared page map, as the index table describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// As in [`Report::name`].
    pub name: String,
    /// Whether queries use it.
    pub state: State,
    /// How many rows it holds.
    pub entries: u64,
    /// It holds every change made before this time.
    pub synced: Option<Timestamp>,
    /// When its oldest part was last compared with the table.
    pub checked: Option<Timestamp>,
    /// The milliseconds since `synced`, by the store's clock.
    pub lag_ms: Option<u64>,
    /// The regions that queries now read live.
    pub live: Vec<LiveRegion>,
}
