//! Reads HBase's snapshots and HFiles as rows of cells. It knows nothing of layouts.

pub mod storage;
