//! A meter of the work that a request has done.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

/// What a request cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Round trips to the store, apart from finding regions.
    pub calls: u64,
    /// Rows that the store looked at, deleted and rejected ones included.
    pub rows_scanned: u64,
    /// Bytes of replies.
    pub bytes_received: u64,
}

/// Lets one task watch the work of another. See [`Query::progress`](crate::Query::progress).
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Meter>);

#[derive(Debug, Default)]
struct Meter {
    calls: AtomicU64,
    rows_scanned: AtomicU64,
    bytes_received: AtomicU64,
    watcher: Option<Progress>,
}

impl Progress {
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

    /// A meter for one request, which also feeds `watcher`.
    pub(crate) fn reporting_to(watcher: Option<Self>) -> Self {
        Self(Arc::new(Meter {
            watcher,
            ..Meter::default()
        }))
    }

    pub(crate) fn add(&self, work: Stats) {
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
