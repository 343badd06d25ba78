//! The threads on which the clients of HDFS and S3 run.

use std::sync::Arc;

use futures_util::FutureExt;
use hbpage_common::{Error, ErrorKind, Result};
use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

use super::Found;

/// A runtime apart from the caller's, so that a thread may block on a read without stalling it.
pub(super) struct Threads(Option<Runtime>);

impl Threads {
    pub fn start() -> Result<Arc<Self>> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.thread_name("hbpage-storage").enable_all().build();
        let runtime = runtime.map_err(|cause| Error::new(ErrorKind::Server, cause.to_string()))?;
        Ok(Arc::new(Self(Some(runtime))))
    }

    pub fn runtime(&self) -> &Runtime {
        self.0.as_ref().expect("it is taken only by `drop`")
    }

    /// Starts `work` at once. A panic in a client becomes an error.
    pub fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = Result<Option<T>>> + Send + 'static,
    ) -> Found<T> {
        let (task, threads) = (self.runtime().spawn(work), Arc::clone(self));
        Box::pin(AbortOnDropHandle::new(task).map(move |ended| {
            drop(threads);
            ended.map_err(|cause| Error::new(ErrorKind::Server, cause.to_string()))?
        }))
    }
}

impl Drop for Threads {
    /// A plain drop waits for the threads, which panics in async code.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
