//! What the Python and Java libraries share.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio::runtime::{Builder, Runtime};

use crate::{Error, Result, export};

/// How often a waiting call looks whether it should stop.
const TICK: Duration = Duration::from_millis(100);

/// A runtime for calls that come from other threads.
pub fn runtime() -> Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    let built = builder.enable_all().thread_name("hbpage").build();
    let runtime = built.map_err(|cause| Error::io("start threads", cause))?;
    // Tokio wakes a thread to learn of a timer that is its earliest, as each call's timeout would be.
    runtime.spawn(async {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    });
    Ok(runtime)
}

/// Runs `work` on this thread for up to a tenth of a second. The thread must have entered a runtime.
pub fn run_a_while<F: Future>(mut work: Pin<&mut F>) -> Option<F::Output> {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // With Tokio's `timeout`, each call would wake one more thread.
    let due = Instant::now() + TICK;
    loop {
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(outcome) => return Some(outcome),
            Poll::Pending => thread::park_timeout(due.checked_duration_since(Instant::now())?),
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The options of an export, as plain data.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExportChoices {
    format: Option<String>,
    compress: Option<String>,
    escape: Option<char>,
    for_excel: bool,
    force: bool,
    resume: bool,
    take_snapshot: bool,
    partition_by: Vec<String>,
}

impl ExportChoices {
    pub fn options(self) -> Result<export::Options> {
        let mut options = export::Options::new().for_excel(self.for_excel);
        if let Some(format) = self.format {
            options = options.format(format.parse()?);
        }
        if let Some(compression) = self.compress {
            options = options.compression(compression.parse()?);
        }
        options = (self.escape.into_iter()).fold(options, export::Options::escape);
        options = (self.partition_by.into_iter()).fold(options, export::Options::partition_by);
        Ok(options
            .take_snapshot(self.take_snapshot)
            .force(self.force)
            .resume(self.resume))
    }
}
