//! What a store that can be written to offers.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use hbpage_model::Result;
use hbpage_model::raw::{Cell, Column, KeyRange, RangeSet, RowWrite};

/// What keeps a writer that has lost its lease from undoing the work of the next. A store may rely
/// on either part.
#[derive(Clone, Debug)]
pub struct Fence {
    /// Rises with every write and every lease. A write never replaces one with a higher stamp.
    pub stamp: i64,
    /// The lease holds while the one cell of the row `lease_key` starts with `holder`.
    pub lease_key: Vec<u8>,
    pub holder: [u8; 8],
}

/// How a store is best written to.
#[derive(Clone, Copy, Debug)]
pub struct WriteLimits {
    /// Rows in a full batch.
    pub batch_rows: usize,
    /// The most batches to write at once.
    pub concurrent_batches: usize,
    /// Whether a delete also hides a later write that is stamped with the same millisecond.
    pub deletes_hide_same_millisecond: bool,
}

/// What may become of one user's writes to a table.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOutlook {
    /// Cells may have visibility labels, and a delete passes over those that do.
    pub has_labels: bool,
    /// The user may not read all that it writes.
    pub is_unreadable: bool,
}

/// Changes rows.
pub trait Writes: Send + Sync {
    fn write_limits(&self) -> WriteLimits;

    /// Fails if writing to these families would do harm. It is asked before the first write.
    fn check_writable<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
    ) -> BoxFuture<'a, Result<WriteOutlook>>;

    /// Whether a write to a family that the table lacks adds that family.
    fn adds_families(&self) -> bool {
        false
    }

    /// At least those keys in `window` where a cell or delete marker could hide a write that is
    /// stamped `timestamp`, or with `None`, by the store.
    fn obstacles<'a>(
        &'a self,
        table: &'a str,
        window: KeyRange,
        timestamp: Option<i64>,
    ) -> BoxFuture<'a, Result<RangeSet>>;

    /// As [`Self::write`], but a row gets values only if it has a cell in the column that comes
    /// with it. Tells for each whether it was written.
    fn write_existing<'a>(
        &'a self,
        table: &'a str,
        rows: Vec<(RowWrite, Column)>,
    ) -> BoxFuture<'a, Result<Vec<bool>>>;

    /// Writes one batch, in which no two writes touch the same cell. A write with no cells deletes its row.
    fn write<'a>(&'a self, table: &'a str, rows: Vec<RowWrite>) -> BoxFuture<'a, Result<()>>;

    /// As [`Self::write`], for rows of one cell. If the lease is lost, it either does nothing or
    /// does nothing to cells that the next holder writes.
    fn write_fenced<'a>(
        &'a self,
        table: &'a str,
        rows: Vec<RowWrite>,
        fence: Fence,
    ) -> BoxFuture<'a, Result<()>>;

    /// Writes the one cell of a row if it holds `expected`, or is missing and that is empty. After
    /// `false`, only a read can tell whether an earlier attempt of this call wrote it.
    fn swap<'a>(
        &'a self,
        table: &'a str,
        key: &'a [u8],
        expected: &'a [u8],
        cell: Cell<'a>,
    ) -> BoxFuture<'a, Result<bool>>;

    /// Fails, naming the cause, if the store lacks what indexes need.
    fn check_indexable<'a>(&'a self, _table: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// Makes and drops tables.
pub trait Admin: Send + Sync {
    /// False if the table was there already. Each family gets `settings`, by HBase's names. They
    /// have `VERSIONS` only for a table whose cells will be read as rows.
    fn create<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
        splits: &'a [Vec<u8>],
        settings: &'a [(&'a str, String)],
    ) -> BoxFuture<'a, Result<bool>>;

    /// Makes a table with the families, settings and regions of `model`. False if it was there already.
    fn create_like<'a>(&'a self, table: &'a str, model: &'a str) -> BoxFuture<'a, Result<bool>>;

    fn drop_table<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>>;
}
