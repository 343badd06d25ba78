//! What paging needs of a store. It knows only bytes: regions, scanners and retries stay below
//! this trait, and fields, buckets and ranks above it.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use hbpage_model::plan::Plan;
use hbpage_model::raw::cell_key::{self, CellSelection};
use hbpage_model::raw::{Filter, KeyRange, KeyTest, Projection, RangeSet, StoredRow};
use hbpage_model::{Error, Progress, Result};

use crate::changes::ChangeLog;
use crate::notes::Notes;
use crate::write::{Admin, Writes};
use crate::{FamilyDescription, TableDescription, TableInfo};

/// As many versions as HBase can be asked for, or told to keep.
pub const ALL_VERSIONS: u32 = i32::MAX as u32;

/// The rows of a table that a query is about.
#[derive(Clone, Debug)]
pub struct Selection {
    pub table: Arc<str>,
    /// A row exists if it has a cell in one of these; in any family, if there are none.
    pub families: Arc<[Bytes]>,
    pub ranges: Arc<RangeSet>,
    /// Set if each cell is a row. All keys and ranges of a read, and of its changes, are then
    /// [cell keys](hbpage_model::raw::cell_key). The filter still tests the real row key.
    pub cells: Option<Arc<CellSelection>>,
    pub filter: Arc<Filter>,
    pub progress: Progress,
    pub notes: Arc<Notes>,
}

impl Selection {
    /// Whether a window can begin or end within a stored row.
    pub fn cuts_rows(&self) -> bool {
        self.cells.is_some()
    }

    /// Widens `window` to whole stored rows, unless it lies within one.
    pub fn whole_rows(&self, window: &KeyRange) -> KeyRange {
        let rows = cell_key::rows_of(window);
        match self.cuts_rows() && rows.as_point().is_none() {
            true => cell_key::of_rows(&rows),
            false => window.clone(),
        }
    }
}

/// One bounded read. It holds nothing open afterward, so a slow reader cannot outlive a lease.
#[derive(Clone, Debug)]
pub struct Read {
    pub window: KeyRange,
    pub reverse: bool,
    pub projection: Projection,
    pub limit: usize,
    /// The read ends once its rows are this large.
    pub max_bytes: usize,
    /// The store may pass this many rows without sending them.
    pub skip: u32,
    /// Skipping ends before the first key that passes this. See [`Backend::can_end_skipping`].
    pub skip_until: Option<KeyTest>,
    /// Only cells of this timestamp or later are seen.
    pub since: Option<i64>,
    pub cache_blocks: bool,
    /// The read ends soon after this, once it has got anywhere.
    pub deadline: Option<Instant>,
    /// The most calls that it may make at once.
    pub jobs: usize,
}

impl Read {
    /// A forward read of up to 1,024 keys, with no deadline.
    pub fn of_keys(window: KeyRange) -> Self {
        Self {
            window,
            reverse: false,
            projection: Projection::Keys,
            limit: 1024,
            max_bytes: 8 << 20,
            skip: 0,
            skip_until: None,
            since: None,
            cache_blocks: true,
            deadline: None,
            jobs: 8,
        }
    }

    /// Whether its deadline has passed.
    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|end| Instant::now() >= end)
    }
}

/// All the selected rows from a window's start up to `rest`. It may be empty, but always advances.
#[derive(Debug, Default)]
pub struct Batch {
    /// How many of them came before `rows`, unsent.
    pub skipped: u64,
    pub rows: Vec<StoredRow>,
    /// What is left of the window.
    pub rest: Option<KeyRange>,
}

/// A store, as far as reading it goes.
pub trait Backend: Send + Sync {
    fn read<'a>(&'a self, selection: &'a Selection, read: Read) -> BoxFuture<'a, Result<Batch>>;

    /// The selected rows that have these keys, ascending, with what `like` says of cells and caches.
    /// `None` if there are several keys, and their rows exceed its `max_bytes`.
    fn get<'a>(
        &'a self,
        selection: &'a Selection,
        keys: Vec<&'a [u8]>,
        like: &'a Read,
    ) -> BoxFuture<'a, Result<Option<Vec<StoredRow>>>> {
        let points = keys.iter().map(|key| KeyRange::point(key)).collect();
        self.read_all(selection, points, keys.len(), like)
    }

    /// As [`get`](Self::get), for the selected rows in `ranges`, which number about `expected`.
    fn read_all<'a>(
        &'a self,
        selection: &'a Selection,
        ranges: RangeSet,
        expected: usize,
        like: &'a Read,
    ) -> BoxFuture<'a, Result<Option<Vec<StoredRow>>>> {
        Box::pin(async move {
            let selection = Selection {
                ranges: Arc::new(selection.ranges.intersect(&ranges)),
                ..selection.clone()
            };
            let (mut rows, mut bytes, mut rest) = (Vec::new(), 0, Some(KeyRange::all()));
            while let Some(window) = rest.and_then(|rest| selection.ranges.hull_within(&rest)) {
                if bytes >= like.max_bytes && expected > 1 {
                    return Ok(None);
                }
                let read = Read {
                    window,
                    reverse: false,
                    limit: expected,
                    skip: 0,
                    deadline: None,
                    ..like.clone()
                };
                let batch = self.read(&selection, read).await?;
                bytes += batch.rows.iter().map(StoredRow::size).sum::<usize>();
                rows.extend(batch.rows);
                rest = batch.rest;
            }
            Ok(Some(rows))
        })
    }

    /// Whether a read with `skip` is, for now, the quicker way to pass rows.
    fn gains_from_skipping(&self) -> bool {
        true
    }

    /// Whether reads of whole rows heed `skip_until`.
    fn can_end_skipping(&self) -> bool {
        false
    }

    /// Sorted keys at which work is best divided. A stale answer costs only speed.
    fn splits<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<Vec<u8>>>>;

    /// Ascending row keys inside `read.window` that divide it into pieces of about `read.max_bytes`.
    /// Of very many, it may give only those nearest to where the read enters the window. Any cut is
    /// correct. `None` if the store cannot tell, so that the reader has to guess.
    ///
    /// Each piece is then read forward, with no limit on its rows. Where only their number matters,
    /// `skip` is `u32::MAX`, and the store should send only the last.
    fn cuts<'a>(
        &'a self,
        _selection: &'a Selection,
        _read: &'a Read,
    ) -> BoxFuture<'a, Result<Option<Vec<Vec<u8>>>>> {
        Box::pin(async { Ok(None) })
    }

    /// True for a snapshot. Its page maps never grow old, and the table's indexes are not used.
    fn never_changes(&self) -> bool {
        false
    }

    /// The time by the clock that stamps the store's cells, in milliseconds since 1970. `None` if
    /// the store does not tell.
    fn now(&self) -> BoxFuture<'_, Option<i64>> {
        Box::pin(async { Some(jiff::Timestamp::now().as_millisecond()) })
    }

    /// Tells this store, as this user sees it, from any other.
    fn identity(&self) -> BoxFuture<'_, Result<String>>;

    /// Who is logged in. Empty if the store has no users.
    fn user(&self) -> String {
        String::new()
    }

    /// Whether this user's reads of these families may, with no error, leave out cells.
    fn hides_cells<'a>(
        &'a self,
        _table: &'a str,
        _families: &'a [Bytes],
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async { Ok(false) })
    }

    fn ensure_exists<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>>;

    fn tables(&self) -> BoxFuture<'_, Result<Vec<TableInfo>>>;

    /// The tables whose names begin so, even those that the user may not read.
    fn table_names<'a>(&'a self, prefix: &'a str) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(async move {
            let names = self.tables().await?.into_iter().map(|table| table.name);
            Ok(names.filter(|name| name.starts_with(prefix)).collect())
        })
    }

    /// The store through which one request reads this plan, if that is another. Only a set has one.
    fn for_plan(&self, _: &Plan) -> Option<Arc<dyn Backend>> {
        None
    }

    /// Of a lane's ranges, exactly the keys that its plan selects in the tables that exist. See
    /// [`InEachTable`](hbpage_model::plan::InEachTable).
    fn spell_out<'a>(&'a self, ranges: &'a RangeSet) -> BoxFuture<'a, Result<RangeSet>> {
        Box::pin(async { Ok(ranges.clone()) })
    }

    /// Empty if the user may not see the table's schema.
    fn families<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<FamilyDescription>>>;

    fn describe<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<TableDescription>>;

    fn ping(&self) -> BoxFuture<'_, Result<()>>;

    /// Fails if a part that was made on `snapshot`, or on a live table, is not for this store. A
    /// snapshot gives the store to read the part from, which also checks the creation time.
    fn for_part(&self, snapshot: Option<(&str, i64)>) -> Result<Option<Arc<dyn Backend>>> {
        snapshot.map_or(Ok(None), |(name, _)| Err(part_of_snapshot(name)))
    }

    /// The snapshot that this store reads, if it is one.
    #[cfg(feature = "snapshots")]
    fn snapshot(&self) -> Option<&crate::Snapshot> {
        None
    }

    /// What has changed in it, for page maps and indexes.
    fn change_log(&self) -> &dyn ChangeLog;

    /// Fails if the store can only be read.
    fn writes(&self) -> Result<&dyn Writes> {
        Err(read_only())
    }

    /// Fails if the store can only be read.
    fn admin(&self) -> Result<&dyn Admin> {
        Err(read_only())
    }
}

pub(crate) fn part_of_snapshot(name: &str) -> Error {
    Error::request(format!(
        "the part was made on the snapshot `{name:.200}`; name that one with <option:snapshot>"
    ))
}

fn read_only() -> Error {
    Error::request("this store can only be read; open the live table to change it or its indexes")
}
