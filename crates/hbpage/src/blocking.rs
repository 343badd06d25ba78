//! The same API for programs with no async runtime.
//!
//! These calls block their thread, so they must not be made from async code.
//!
//! ```
//! use hbpage::{At, Layout, Query, blocking::Store};
//!
//! # let _demo = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
//! let orders = Store::open("hbpage.db")?.table(Layout::load("layouts/orders.toml")?);
//! let page = orders.page(&Query::new().eq("user", "alice"), At::First)?;
//! assert_eq!(page.rows.len(), 5);
//! # Ok::<(), hbpage::Error>(())
//! ```

use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use tokio::runtime::Runtime;

use crate::{
    Count, Coverage, Draft, Error, Explanation, Layout, Page, PageRequest, Part, Query, Report,
    Result, Row, Summary, SummaryRequest, TableDescription, TableInfo, Timeline, Versions, delete,
    export, index, load, update,
};

/// An async `T` with a runtime to wait on. The methods of `T` that do no I/O are called through it.
#[derive(Clone, Debug)]
pub struct Blocking<T> {
    inner: T,
    runtime: Arc<Runtime>,
}

/// A [`crate::Store`] with a runtime of its own.
pub type Store = Blocking<crate::Store>;
/// A blocking [`crate::Table`].
pub type Table = Blocking<crate::Table>;
/// A blocking [`crate::diff::Diff`].
pub type Diff = Blocking<crate::diff::Diff>;
/// The rows of a query, in order. `next` blocks when it has used up the rows that have arrived.
pub type Rows = Blocking<crate::Rows>;
/// The record batches of a query. Each call of `next` blocks until its batch has been read.
#[cfg(feature = "arrow")]
pub type RecordBatches = Blocking<crate::arrow::RecordBatches>;

/// Gives each listed async method a blocking twin.
macro_rules! twins {
    ($type:ident: $($name:ident($($argument:ident: $kind:ty),*) -> $answer:ty;)*) => {
        impl $type {$(
            #[doc = concat!("See [`crate::", stringify!($type), "::", stringify!($name), "`].")]
            pub fn $name(&self, $($argument: $kind),*) -> $answer {
                self.runtime.block_on(self.inner.$name($($argument),*))
            }
        )*}
    };
}

twins! { Store:
    ping() -> Result<()>;
    tables() -> Result<Vec<TableInfo>>;
    drop_table(name: &str) -> Result<()>;
    close() -> ();
}

#[cfg(feature = "snapshots")]
twins! { Store:
    snapshots() -> Result<Vec<crate::SnapshotInfo>>;
    snapshot_info() -> Result<Option<crate::SnapshotInfo>>;
    take_snapshot(table: &str, name: &str, ttl: Option<std::time::Duration>) -> Result<()>;
    drop_snapshot(name: &str) -> Result<()>;
}

#[cfg(feature = "snapshots")]
impl Store {
    /// See [`crate::Store::snapshot`].
    pub fn snapshot(&self, name: &str) -> Result<Self> {
        Ok(self.beside(self.inner.snapshot(name)?))
    }

    /// See [`crate::Store::live`].
    pub fn live(&self) -> Result<Self> {
        Ok(self.beside(self.inner.live()?))
    }

    /// See [`crate::Store::latest`].
    pub fn latest(&self) -> Result<Self> {
        Ok(self.beside(self.runtime.block_on(self.inner.latest())?))
    }
}

twins! { Table:
    page(query: &Query, request: impl Into<PageRequest>) -> Result<Page>;
    count(query: &Query) -> Result<Count>;
    count_before(query: &Query, cursor: &str) -> Result<Count>;
    summary(query: &Query, request: &SummaryRequest) -> Result<Summary>;
    timeline(query: &Query) -> Result<Timeline>;
    timeline_by(query: &Query, step: &str) -> Result<Timeline>;
    versions(row: &Row) -> Result<Versions>;
    coverage(query: &Query) -> Result<Coverage>;
    parts(query: &Query, count: Option<usize>) -> Result<Vec<Part>>;
    explain_live(query: &Query) -> Result<Explanation>;
    exists() -> Result<bool>;
    describe() -> Result<TableDescription>;
    create(splits: &[Vec<u8>]) -> Result<bool>;
    load(input: load::Input, options: &load::Options) -> Result<load::Report>;
    put(records: impl IntoIterator<Item: Serialize>) -> Result<()>;
    replace(records: impl IntoIterator<Item: Serialize>) -> Result<()>;
    delete(keys: impl IntoIterator<Item: Serialize>) -> Result<()>;
    delete_matching(query: &Query, options: &delete::Options) -> Result<delete::Report>;
    update(query: &Query, options: &update::Options) -> Result<update::Report>;
    export(query: &Query, path: impl AsRef<Path>, options: &export::Options) -> Result<export::Summary>;
    infer(rows: usize) -> Result<Draft>;
    check(rows: usize) -> Result<Report>;
    build_indexes(options: &index::Options) -> Result<Vec<index::Report>>;
    sync_indexes(options: &index::Options) -> Result<Vec<index::Report>>;
    verify_indexes(options: &index::Options) -> Result<Vec<index::Report>>;
    drop_indexes(options: &index::Options) -> Result<Vec<index::Report>>;
    index_status() -> Result<Vec<index::Status>>;
}

impl<T> Blocking<T> {
    fn beside<U>(&self, inner: U) -> Blocking<U> {
        let runtime = self.runtime.clone();
        Blocking { inner, runtime }
    }
}

impl<T> Deref for Blocking<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl Store {
    /// See [`crate::Store::open`].
    pub fn open(address: impl Into<String>) -> Result<Self> {
        Self::new(crate::Store::open(address)?)
    }

    /// Wraps a store, such as one from [`crate::Store::builder`].
    pub fn new(store: crate::Store) -> Result<Self> {
        let runtime = Runtime::new().map_err(|cause| Error::io("start threads", cause))?;
        Ok(Self {
            inner: store,
            runtime: Arc::new(runtime),
        })
    }

    /// See [`crate::Store::table`].
    pub fn table(&self, layout: Layout) -> Table {
        self.beside(self.inner.table(layout))
    }
}

impl Table {
    /// See [`crate::Table::rows`].
    pub fn rows(&self, query: &Query) -> Result<Rows> {
        Ok(self.beside(self.inner.rows(query)?))
    }

    /// See [`crate::Table::rows_from`].
    pub fn rows_from(&self, query: &Query, cursor: &str) -> Result<Rows> {
        Ok(self.beside(self.inner.rows_from(query, cursor)?))
    }

    /// See [`crate::Table::record_batches`].
    #[cfg(feature = "arrow")]
    pub fn record_batches(
        &self,
        query: &Query,
        options: &crate::arrow::Options,
    ) -> Result<RecordBatches> {
        Ok(self.beside(self.inner.record_batches(query, options)?))
    }

    /// See [`crate::Table::diff`].
    pub fn diff(&self, old: &Table, query: &Query) -> Result<Diff> {
        Ok(self.beside(self.inner.diff(&old.inner, query)?))
    }

    /// Writes what [`crate::Table::export_stream`] gives to `out`, and flushes it.
    pub fn export_to(
        &self,
        query: &Query,
        out: &mut impl Write,
        options: &export::Options,
    ) -> Result<export::Summary> {
        let failed = |cause| Error::io("write the export", cause);
        let mut chunks = self.inner.export_stream(query, options)?;
        while let Some(chunk) = self.runtime.block_on(chunks.try_next())? {
            out.write_all(&chunk).map_err(failed)?;
        }
        out.flush().map_err(failed)?;
        Ok(chunks.summary())
    }
}

impl Diff {
    /// See [`crate::diff::Diff::export`].
    pub fn export(
        &self,
        path: impl AsRef<Path>,
        options: &export::Options,
    ) -> Result<export::Summary> {
        self.runtime.block_on(self.inner.export(path, options))
    }

    /// See [`crate::diff::Diff::rows`].
    pub fn rows(&self) -> impl Iterator<Item = Result<Row>> {
        let mut rows = self.inner.rows();
        std::iter::from_fn(move || self.runtime.block_on(rows.next()))
    }
}

impl Rows {
    /// See [`crate::Rows::next_batch`].
    pub fn next_batch(&mut self) -> Result<Option<Vec<Row>>> {
        self.runtime.block_on(self.inner.next_batch())
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        let at_hand = self.inner.next_at_hand().map(Ok);
        at_hand.or_else(|| self.runtime.block_on(self.inner.next()))
    }
}

#[cfg(feature = "arrow")]
impl Iterator for RecordBatches {
    type Item = Result<crate::arrow::RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.runtime.block_on(self.inner.next())
    }
}
