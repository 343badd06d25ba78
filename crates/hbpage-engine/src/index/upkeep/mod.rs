//! Builds, syncs, verifies and drops indexes.

mod bookmarks;
pub(super) mod catalog;
mod entries;
mod job;
mod lease;
mod scan;
mod schedule;
mod sync;
