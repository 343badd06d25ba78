//! Exact pages, counts and exports of histories kept in HBase.
//!
//! A [`Layout`] describes a table's keys and columns, a [`Store`] is where it is kept, and together
//! they make a [`Table`]. A [`Query`] says which rows are wanted.
//!
//! ```
//! use hbpage::{At, Layout, Query, Store};
//!
//! # #[tokio::main] async fn main() -> hbpage::Result<()> {
//! # let _demo = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
//! let store = Store::open("hbpage.db")?; // or "hbase+zk://zk1:2181/hbase"
//! let orders = store.table(Layout::load("layouts/orders.toml")?);
//! let march = Query::new().eq("user", "alice").from("2024-03-01").to("2024-03-31");
//!
//! let first = orders.page(&march, At::First).await?;
//! if let Some(next) = first.next {
//!     let second = orders.page(&march, At::Cursor(next)).await?;
//! }
//! assert_eq!(orders.count(&march).await?.rows, 4);
//! # Ok(())
//! # }
//! ```
//!
//! Async calls need a Tokio runtime; [`blocking`] brings its own.
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `arrow` | rows as Arrow record batches |
//! | `avro`, `protobuf` | cells with such a schema |
//! | `compression` | gzip and zstd files, in and out |
//! | `parquet`, `xlsx` | those export formats |
//! | `snapshots`, `hdfs`, `s3` | snapshots: on a local disk, and in HDFS or S3 |
//! | `tls` | TLS to the cluster |

#[doc(hidden)]
pub mod binding;
pub mod blocking;
mod store;
mod table;

pub use hbpage_engine::aggregate::{Bar, Group, Summary, SummaryColumn, SummaryRequest, Timeline};
pub use hbpage_engine::page::{At, Count, Page, PageRequest, Total};
pub use hbpage_engine::scan::{CellVersion, Coverage, Rows, Versions};
pub use hbpage_files::inspect::{Draft, Report};
#[doc(hidden)]
pub use hbpage_model::raw::nearest;
pub use hbpage_model::{
    Allowance, Columns, Decimal, Error, ErrorKind, Explanation, Field, Interface, Kind, Layout,
    LiveRegion, Part, Progress, Query, QueryOptions, Result, Row, Share, Stats, Value,
    escape_bytes, parse_duration, unescape_bytes,
};
pub use hbpage_store::{FamilyDescription, RegionDescription, TableDescription, TableInfo};
#[cfg(feature = "snapshots")]
pub use store::SnapshotInfo;
pub use store::{Store, StoreBuilder};
pub use table::Table;

/// Rows as Arrow record batches. Start at [`Table::record_batches`].
#[cfg(feature = "arrow")]
pub mod arrow {
    pub use hbpage_files::arrow::{Options, RecordBatch, RecordBatches, SchemaRef};
}

/// Deletes the rows that match a query. Start at [`Table::delete_matching`].
pub mod delete {
    pub use hbpage_engine::write::delete::{Options, Report};
}

/// The rows that differ between two tables, stores or snapshots. Start at [`Table::diff`].
pub mod diff {
    pub use hbpage_files::diff::{Counts, Diff};
}

/// Rows out to files and streams: CSV, TSV, JSON Lines, Parquet and xlsx.
///
/// Start at [`Table::export`] or [`Table::export_stream`].
pub mod export {
    pub use hbpage_files::export::{
        Chunks, Compression, Format, Options, Report as Summary, write_groups, write_rows,
    };
}

/// Builds and maintains a layout's indexes and its shared page map.
///
/// They live in a table beside the indexed one, which is only read. Queries use them by themselves,
/// and stay exact between syncs by asking the table what has changed.
///
/// ```
/// # #[tokio::main] async fn main() -> hbpage::Result<()> {
/// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
/// use hbpage::index::{Options, State};
///
/// table.build_indexes(&Options::new()).await?;
/// table.sync_indexes(&Options::new()).await?;
/// let statuses = table.index_status().await?;
/// assert!(statuses.iter().all(|status| status.state == State::Ready));
/// # Ok(()) }
/// ```
pub mod index {
    pub use hbpage_engine::index::{Options, Report, State, Status};
}

/// Writes records into a table from CSV, TSV or JSON Lines.
///
/// ```
/// use hbpage::load::{Input, Options};
///
/// # #[tokio::main] async fn main() -> hbpage::Result<()> {
/// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
/// let report = table.load(Input::file("examples/orders.csv")?, &Options::new()).await?;
/// assert_eq!(report.records, 7);
/// # Ok(())
/// # }
/// ```
pub mod load {
    pub use hbpage_files::load::{DecimalMark, Format, Input, Options, Report};
}

/// The list of a query's options, from which each interface makes its own.
#[doc(hidden)]
pub mod options {
    pub use hbpage_model::query::{Callers, Form, OPTIONS, QueryOption, Role};
}

/// Changes cells of the rows that match a query. Start at [`Table::update`].
pub mod update {
    pub use hbpage_engine::write::update::{Options, Report};
}
