//! Pages, counts, sorts, indexes, summaries and writes, written once for every store.
//!
//! | Folder | Does |
//! |---|---|
//! | [`scan`] | Reads a query's rows from a store: in order, or for a fold in any order |
//! | [`page`] | Pages, counts and cursors |
//! | [`sort`] | Orders rows by other fields than the key's |
//! | [`rank`] | Finds how many rows precede a place, by counting or from a page map |
//! | [`index`] | Indexes: their format, reading through them, and their upkeep |
//! | [`aggregate`] | Summaries and charts |
//! | [`write`](mod@write) | Puts, updates and deletes, with the checks before and after them |

#![allow(missing_docs, reason = "only hbpage's other crates use this one")]

pub mod aggregate;
pub mod index;
pub mod page;
pub mod rank;
pub mod scan;
pub mod sort;
mod table;
pub mod write;

pub use table::StoredTable;
