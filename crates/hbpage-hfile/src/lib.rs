//! Reads HBase's snapshots and HFiles as rows of cells. It knows nothing of layouts.
//!
//! | Module | Job |
//! |---|---|
//! | [`storage`] | Bytes from a local disk, HDFS or S3 |
//! | `manifest` | A snapshot's families, regions and files |
//! | `file` | One HFile's blocks: checksums, compression, encodings and the index |
//! | `scan` | Merges the files, and applies delete markers, versions and TTLs |

mod cache;
mod file;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod input;
mod manifest;
mod scan;
mod snapshot;
pub mod storage;

pub use manifest::{Family, Manifest, Region, Retention, SnapshotInfo, StoreFile};
pub use scan::{Found, Outline, Scan, Scanner, Step, Work};
pub use snapshot::{Caches, Snapshot};
