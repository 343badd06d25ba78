//! Work on every core, with its results in order.

use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::thread;

use futures_util::{Stream, StreamExt};
use hbpage_model::{Error, ErrorKind, Result};
use tokio::sync::oneshot;
use tokio::task::JoinError;

/// Each job holds a batch in memory, and more would only wait for the store or the disk.
const MOST_JOBS: usize = 8;

/// How many jobs one stage runs at once. The spare one covers the wait for the slowest.
pub(crate) fn jobs() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    MOST_JOBS.min(*CORES + 1)
}

/// Applies `work` to up to `jobs` items at once. Results and errors keep the order of `items`.
pub(crate) fn side_by_side<T: Send + 'static, U: Send + 'static>(
    items: impl Stream<Item = Result<T>> + Send,
    jobs: usize,
    work: impl FnOnce(T) -> Result<U> + Clone + Send + 'static,
) -> impl Stream<Item = Result<U>> + Send {
    let start = move |item: Result<T>| {
        let work = work.clone();
        let job = tokio::task::spawn_blocking(move || work(item?));
        async move { joined(job.await) }
    };
    items.map(start).buffered(jobs)
}

/// Starts `work` at once, on a thread of its own, since it may wait for any time. In the runtime's
/// pool it could take the last thread from the reads that it waits for, or delay the exit for ever.
pub(crate) fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let (sender, outcome) = oneshot::channel();
    let run = move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(work))));
    let started = thread::Builder::new().spawn(run);
    async {
        started.map_err(|cause| Error::io("start a thread", cause))?;
        let outcome = outcome.await.map_err(|_| cancelled())?;
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}

/// The result of a task, whose panic goes on in the caller.
pub(crate) fn joined<T>(outcome: Result<Result<T>, JoinError>) -> Result<T> {
    match outcome.map_err(JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => panic::resume_unwind(panic),
        Err(Err(_)) => Err(cancelled()),
    }
}

pub(crate) fn cancelled() -> Error {
    Error::new(ErrorKind::Io, "the work was cancelled")
}
