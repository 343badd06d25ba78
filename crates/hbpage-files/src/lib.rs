//! Files in and out: loads, exports and Arrow batches, and layouts drafted from a table's rows.

#![allow(missing_docs, reason = "only the `hbpage` crate uses this one")]

#[cfg(feature = "arrow")]
pub mod arrow;
mod cores;
pub mod diff;
pub mod export;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod inspect;
pub mod load;
