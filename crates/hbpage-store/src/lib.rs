//! Where rows are kept: a folder for each store, behind a few small traits that know only bytes.
//!
//! Every store is a [`Backend`](backend::Backend), which reads. Through it a store also offers its
//! [`ChangeLog`](changes::ChangeLog) and, if it can be written to, its [`Writes`](write::Writes)
//! and [`Admin`](write::Admin).

#![allow(missing_docs, reason = "only hbpage's other crates use this one")]

pub mod backend;
mod cell_rows;
pub mod changes;
mod deep_columns;
mod description;
mod embedded;
pub mod expiry;
mod gather;
mod hbase;
mod notes;
mod set;
#[cfg(feature = "snapshots")]
mod snapshot;
mod step_back;
pub mod write;

pub use description::{
    FamilyDescription, RegionDescription, TableDescription, TableInfo, VERSIONS,
};
pub use embedded::Embedded;
pub use hbase::{HBase, phoenix_catalog};
pub use notes::Notes;
pub use set::{Set, members};
#[cfg(feature = "snapshots")]
pub use snapshot::{Snapshot, is_marked, is_of_set, name_in_set};

/// Keys of rows in which two stores are proved to show the same cells of `families`, or of all
/// families if none is named. Only two snapshots have any: where they have the same files, and
/// nothing expires between their times.
#[cfg_attr(not(feature = "snapshots"), expect(unused_variables))]
pub async fn unchanged_rows(
    old: &dyn backend::Backend,
    new: &dyn backend::Backend,
    families: &[bytes::Bytes],
) -> hbpage_model::Result<hbpage_model::raw::RangeSet> {
    #[cfg(feature = "snapshots")]
    if let Some((old, new)) = old.snapshot().zip(new.snapshot()) {
        return new.unchanged_since(old, families).await;
    }
    Ok(Default::default())
}
