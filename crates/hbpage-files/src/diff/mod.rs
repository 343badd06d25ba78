//! The rows that differ between two tables, stores or snapshots. Start at `Table::diff`.

mod compare;
mod pairing;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hbpage_engine::StoredTable;
use hbpage_model::raw::StoredRow;
use hbpage_model::row::CHANGE;
use hbpage_model::{Columns, Error, Layout, Progress, Query, Result, Row, lock};

use self::pairing::Pairing;
use crate::export::{Chunks, Export, Options, Report};

/// The rows of a query that differ between an old table and a new one, from `Table::diff`.
///
/// They come in key order, with a first column `_change`: `added`, `changed` or `removed`. A removed
/// row shows its old values. Each call that reads them compares the tables again, in bounded memory.
#[must_use = "nothing is compared until the rows are read"]
pub struct Diff {
    old: StoredTable,
    new: StoredTable,
    query: Query,
    columns: Columns,
    counts: Arc<Mutex<Counts>>,
}

/// How many rows of each kind a [`Diff`] has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Rows that match only on the new side.
    pub added: u64,
    /// Rows that match on both sides, and differ in a selected field.
    pub changed: u64,
    /// Rows that match only on the old side.
    pub removed: u64,
    /// Whether either side left out rows that may be another id's. See [`Query::all_keys`].
    pub withheld: bool,
}

impl Diff {
    #[doc(hidden)]
    pub fn new(old: StoredTable, new: StoredTable, query: &Query) -> Result<Self> {
        let columns = new.columns(query)?;
        let tags_of = |layout: &Layout| layout.table_set().map(|set| set.definition(layout));
        let renamed = old.layout.with_table(new.layout.table())?;
        let refusal = if renamed.definition() != new.layout.definition() {
            "the two sides of a diff have different layouts: use one, with `Layout::with_table`"
        } else if tags_of(&old.layout) != tags_of(&new.layout) {
            "a set of tables compares only with a set of the same periods or shards: name one table on each side"
        } else if !query.sort.is_empty() {
            "a diff comes in key order: leave out <option:sort>"
        } else if query.budget.is_some() {
            "a diff is whole or fails: leave out <option:budget>"
        } else if query.max_lag.is_some() {
            "a diff reads the tables themselves, not their indexes: leave out <option:max_lag>"
        } else if columns.names().any(|name| name == CHANGE) {
            "a diff has a column `_change` of its own: rename the layout's field"
        } else {
            let layout = new.layout.with_table(old.layout.table())?;
            return Ok(Self {
                old: StoredTable { layout, ..old },
                new,
                query: query.clone().no_index(true),
                columns: columns.with_change(),
                counts: Arc::default(),
            });
        };
        Err(Error::request(refusal))
    }

    /// `_change`, and then the query's columns.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// What the latest read has found so far.
    pub fn counts(&self) -> Counts {
        *lock(&self.counts)
    }

    /// The rows that differ. An error is the last item.
    pub fn rows(&self) -> BoxStream<'static, Result<Row>> {
        let columns = self.columns.clone();
        let batches = self.batches(self.query.clone()).0;
        (batches
            .map_ok(|rows| stream::iter(rows).map(Ok))
            .try_flatten())
        .map_ok(move |row| Row::new(row, columns.clone()))
        .boxed()
    }

    /// Writes the rows that differ to a file, as `Table::export` would. It cannot be resumed.
    pub async fn export(&self, path: impl AsRef<Path>, options: &Options) -> Result<Report> {
        let path = path.as_ref();
        let export = self.to(Some(path), options)?;
        match options.partition_by.is_empty() {
            true => export.into_file(path, options).await,
            false => export.into_directories(path, options).await,
        }
    }

    /// The rows that differ as a stream of bytes, as from `Table::export_stream`.
    pub fn export_stream(&self, options: &Options) -> Result<Chunks> {
        Ok(self.to(None, options)?.into_stream())
    }

    /// The rows that differ as Arrow record batches, as from `Table::record_batches`.
    #[cfg(feature = "arrow")]
    pub fn record_batches(&self, options: &crate::arrow::Options) -> crate::arrow::RecordBatches {
        let (batches, _) = self.batches(self.query.clone().fail_on_withheld(true));
        crate::arrow::RecordBatches::of(batches, self.columns.clone(), options)
    }

    fn to(&self, file: Option<&Path>, options: &Options) -> Result<Export> {
        if options.resume {
            return Err(Error::request(
                "a diff cannot be resumed: leave out <option:resume>",
            ));
        }
        let mut encoding = options.encoding(file)?;
        encoding.is_part = self.query.part.is_some();
        let query = (options.max_rate.into_iter()).fold(self.query.clone(), Query::max_rate);
        let (batches, reads) = self.batches(query);
        let mut export = Export::new(batches, &self.columns, encoding, options)?;
        export.other_reads = reads;
        Ok(export)
    }

    /// The marked rows, and the meter of both sides' reads.
    fn batches(&self, query: Query) -> (BoxStream<'static, Result<Vec<StoredRow>>>, Progress) {
        let reads = Progress::reporting_to(query.progress.clone());
        let (query, counts) = (query.progress(reads.clone()), self.counts.clone());
        let opening = Pairing::open(self.old.clone(), self.new.clone(), query);
        let meter = reads.clone();
        let found = stream::once(opening).map_ok(move |pairing| {
            let state = (pairing, counts.clone(), meter.clone());
            stream::try_unfold(state, async |(mut pairing, counts, meter)| {
                let rows = pairing.next().await?;
                pairing.counts.withheld = meter.withheld();
                *lock(&counts) = pairing.counts;
                Ok(rows.map(|rows| (rows, (pairing, counts, meter))))
            })
        });
        (found.try_flatten().boxed(), reads)
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Diff")
            .field("columns", &self.columns)
            .finish_non_exhaustive()
    }
}
