//! Runs futures for Python: without the GIL, until Ctrl-C, and afresh in a child after `fork`.

use std::sync::{Mutex, PoisonError};

use hbpage::binding;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tokio::runtime::Runtime;

/// The runtime, and the process that has its threads. It is locked only under the GIL, so never
/// during a `fork`.
static RUNTIME: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);

fn runtime(_: Python<'_>) -> PyResult<&'static Runtime> {
    let mut current = RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    if let Some((_, runtime)) = current.filter(|(owner, _)| *owner == process) {
        return Ok(runtime);
    }
    let runtime = &*Box::leak(Box::new(binding::runtime().map_err(crate::raise)?));
    *current = Some((process, runtime));
    Ok(runtime)
}

/// Runs `work` to its end, and calls `tick` now and then. An exception of that or of a signal's
/// handler drops the work, which cancels it.
pub fn wait<T: Send>(
    py: Python<'_>,
    work: impl Future<Output = hbpage::Result<T>> + Send,
    tick: impl Fn(Python<'_>) -> PyResult<()>,
) -> PyResult<T> {
    let _context = runtime(py)?.enter();
    let mut work = Box::pin(work);
    loop {
        py.check_signals()?;
        match py.detach(|| binding::run_a_while(work.as_mut())) {
            Some(outcome) => return outcome.map_err(crate::raise),
            None => tick(py)?,
        }
    }
}

/// The `tick` of work that reports no progress.
pub fn quietly(_: Python<'_>) -> PyResult<()> {
    Ok(())
}

/// Something that holds sockets, tasks or locks. A child after `fork` can neither use it nor drop
/// it, since either would disturb the parent, or wait for a thread that the child does not have.
pub struct ProcessBound<T> {
    value: Option<T>,
    process: u32,
    runtime: &'static Runtime,
}

impl<T> ProcessBound<T> {
    pub fn new(py: Python<'_>, make: impl FnOnce() -> hbpage::Result<T>) -> PyResult<Self> {
        let runtime = runtime(py)?;
        let _context = runtime.enter();
        Ok(Self {
            value: Some(make().map_err(crate::raise)?),
            process: std::process::id(),
            runtime,
        })
    }

    fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }

    pub fn get(&self) -> PyResult<&T> {
        (self.value.as_ref().filter(|_| self.is_ours())).ok_or_else(inherited)
    }

    pub fn get_mut(&mut self) -> PyResult<&mut T> {
        let is_ours = self.is_ours();
        (self.value.as_mut().filter(|_| is_ours)).ok_or_else(inherited)
    }
}

fn inherited() -> PyErr {
    PyRuntimeError::new_err("this read began before a fork; start it again from its query")
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        let value = self.value.take();
        if self.is_ours() {
            // A cancelled scan closes its scanner in a task of its own.
            let _context = self.runtime.enter();
            drop(value);
        } else {
            std::mem::forget(value);
        }
    }
}
