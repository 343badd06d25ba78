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
mod hbase;
mod notes;
mod step_back;
pub mod write;

pub use description::{
    FamilyDescription, RegionDescription, TableDescription, TableInfo, VERSIONS,
};
pub use embedded::Embedded;
pub use hbase::HBase;
pub use notes::Notes;
