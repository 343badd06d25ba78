//! What the HBase client and the reader of HBase's files have in common. No I/O.

pub mod cell;
mod error;
pub mod names;
mod row;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cell::Cell;
pub use error::{Error, ErrorKind, Malformed, Result};
pub use row::{Row, RowsBuilder};

/// Locks a mutex even if a holder panicked. A panic fails its own request, and not the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
