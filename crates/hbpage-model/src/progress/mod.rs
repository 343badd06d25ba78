//! A meter of the work that a request has done.

mod allowance;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hbpage_common::lock;
use serde::Serialize;

use crate::Interface;

pub use allowance::{Allowance, Room, Share};

/// What a request cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stats {
    /// Round trips to the store, apart from finding regions.
    pub calls: u64,
    /// Rows that the store looked at, deleted and rejected ones included.
    pub rows_scanned: u64,
    /// Bytes of replies.
    pub bytes_received: u64,
}

/// Lets one task watch the work of another: the reads of a [query](crate::Query::progress), or an
/// export, load, update or deletion. Clones show the same work.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Meter>);

#[derive(Debug, Default)]
struct Meter {
    calls: AtomicU64,
    rows_scanned: AtomicU64,
    bytes_received: AtomicU64,
    done: Mutex<Done>,
    warnings: Mutex<Vec<String>>,
    has_withheld: AtomicBool,
    has_warned_of_withheld: AtomicBool,
    watcher: Option<Progress>,
    share: Option<Share>,
}

#[derive(Debug, Default)]
struct Done {
    rows: u64,
    bytes: u64,
    /// The first and the latest estimate of the fraction that is done.
    fractions: Option<[(Instant, f64); 2]>,
}

impl Progress {
    /// The rows exported, loaded, updated or deleted so far, or in a dry run, found. A resumed
    /// export counts only its own. This stays true after the work fails or is dropped.
    pub fn rows(&self) -> u64 {
        lock(&self.0.done).rows
    }

    /// The size of an export's output so far.
    pub fn bytes(&self) -> u64 {
        lock(&self.0.done).bytes
    }

    /// From 0 to 1, about how far an export has come through its keys, or a load through its file.
    pub fn fraction(&self) -> Option<f64> {
        lock(&self.0.done).fractions.map(|[_, (_, latest)]| latest)
    }

    /// A guess from the pace at which [`Progress::fraction`] has grown, once it has.
    pub fn time_left(&self) -> Option<Duration> {
        let [(start, first), (now, latest)] = lock(&self.0.done).fractions?;
        let seconds = (now - start).as_secs_f64() * (1.0 - latest) / (latest - first);
        Duration::try_from_secs_f64(seconds).ok()
    }

    #[doc(hidden)]
    pub fn add_rows(&self, rows: u64) {
        lock(&self.0.done).rows += rows;
    }

    #[doc(hidden)]
    pub fn set_output(&self, rows: u64, bytes: u64) {
        let mut done = lock(&self.0.done);
        (done.rows, done.bytes) = (rows, bytes);
    }

    /// A fraction of 0 starts the estimate again, as for another pass over a file.
    #[doc(hidden)]
    pub fn reach(&self, fraction: f64, at: Instant) {
        let (fractions, latest) = (&mut lock(&self.0.done).fractions, (at, fraction));
        let first = fractions.filter(|_| fraction > 0.0);
        *fractions = Some([first.map_or(latest, |[first, _]| first), latest]);
    }

    /// The work done so far, by all the requests that report here.
    pub fn stats(&self) -> Stats {
        let Meter {
            calls,
            rows_scanned,
            bytes_received,
            ..
        } = &*self.0;
        Stats {
            calls: calls.load(Relaxed),
            rows_scanned: rows_scanned.load(Relaxed),
            bytes_received: bytes_received.load(Relaxed),
        }
    }

    /// Why the requests that report here were slower or less complete than they might have been.
    /// Each reason is listed once, and is also logged through `tracing`.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings_for(Interface::Rust)
    }

    /// [`Progress::warnings`], with options named as that interface names them.
    pub fn warnings_for(&self, interface: Interface) -> Vec<String> {
        Vec::from_iter(lock(&self.0.warnings).iter().map(|it| interface.word(it)))
    }

    /// A meter for one page or summary, which also feeds this one. The rows and groups that the
    /// request gathers count against `share`, and it waits while there is no room for more.
    pub fn within(&self, share: Share) -> Self {
        Self(Arc::new(Meter {
            watcher: Some(self.clone()),
            share: Some(share),
            ..Meter::default()
        }))
    }

    #[doc(hidden)]
    pub fn share(&self) -> Option<&Share> {
        self.0.share.as_ref()
    }

    /// Counts bytes that the request holds until it ends.
    #[doc(hidden)]
    pub fn keep(&self, bytes: usize) {
        if let Some(share) = self.share() {
            share.keep(bytes);
        }
    }

    #[doc(hidden)]
    pub fn warn(&self, text: &str) {
        tracing::warn!("{}", Interface::Rust.word(text));
        for meter in std::iter::successors(Some(self), |meter| meter.0.watcher.as_ref()) {
            let mut warnings = lock(&meter.0.warnings);
            if !warnings.iter().any(|known| known == text) {
                warnings.push(text.into());
            }
        }
    }

    /// Whether a request that reports here has left out a row that may be another id's. See
    /// [`Query::all_keys`](crate::Query::all_keys).
    pub fn withheld(&self) -> bool {
        self.0.has_withheld.load(Relaxed)
    }

    /// Only the first row that is withheld brings its warning. A secret one leaves only that.
    #[doc(hidden)]
    pub fn withhold(&self, is_secret: bool, warning: impl FnOnce() -> String) {
        let meters = std::iter::successors(Some(self), |meter| meter.0.watcher.as_ref());
        let noted = meters.filter(|Self(meter)| {
            meter.has_withheld.fetch_or(!is_secret, Relaxed);
            meter.has_warned_of_withheld.swap(true, Relaxed)
        });
        if noted.count() == 0 {
            self.warn(&warning());
        }
    }

    /// A meter for one request, which also feeds `watcher`.
    #[doc(hidden)]
    pub fn reporting_to(watcher: Option<Self>) -> Self {
        Self(Arc::new(Meter {
            share: watcher.as_ref().and_then(Self::share).cloned(),
            watcher,
            ..Meter::default()
        }))
    }

    #[doc(hidden)]
    pub fn add(&self, work: Stats) {
        self.0.calls.fetch_add(work.calls, Relaxed);
        self.0.rows_scanned.fetch_add(work.rows_scanned, Relaxed);
        self.0
            .bytes_received
            .fetch_add(work.bytes_received, Relaxed);
        if let Some(watcher) = &self.0.watcher {
            watcher.add(work);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_left_follows_the_pace_so_far() {
        let (meter, start) = (Progress::default(), Instant::now());
        meter.reach(0.25, start);
        assert_eq!(meter.time_left(), None);
        meter.reach(0.25, start + Duration::from_secs(5));
        assert_eq!(meter.time_left(), None);
        meter.reach(0.5, start + Duration::from_secs(10));
        assert_eq!(meter.time_left(), Some(Duration::from_secs(20)));
    }
}
