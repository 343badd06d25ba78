//! Rows as Arrow record batches. Start at `Table::record_batches`.

mod column;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

pub use arrow_array::RecordBatch;
use arrow_schema::Schema;
pub use arrow_schema::SchemaRef;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};

use self::column::Column;
use hbpage_engine::scan::Rows;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Error, ErrorKind, Result, Row, escape_bytes};

/// A batch ends with the read that takes it past either of these.
const BATCH_ROWS: usize = 1 << 16;
const BATCH_BYTES: usize = 8 << 20;
/// Rows that arrive slowly are handed over after this long.
const BATCH_TIME: Duration = Duration::from_secs(1);

/// How rows become record batches.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    misfit_columns: bool,
}

impl Options {
    /// The defaults, under which a misfit is an error.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the text columns `_key` and `_error`, which are null but in a misfit.
    pub fn misfit_columns(mut self, add: bool) -> Self {
        self.misfit_columns = add;
        self
    }
}

/// Every row of a query, in order, in batches of one schema. Dropping it cancels the reads.
///
/// An error is its last item.
#[must_use = "streams do nothing unless polled"]
pub struct RecordBatches {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl RecordBatches {
    #[doc(hidden)]
    pub fn new(rows: Rows, options: &Options) -> Self {
        let builder = Builder::new(rows.columns().clone(), options);
        let schema = builder.schema.clone();
        let batches = stream::try_unfold((rows, builder), async |(mut rows, mut builder)| {
            let started = Instant::now();
            while let Some(stored) = rows.next_stored().await? {
                builder.push_all(stored)?;
                if builder.is_full() || started.elapsed() >= BATCH_TIME {
                    break;
                }
            }
            Ok(builder.finish().map(|batch| (batch, (rows, builder))))
        });
        Self {
            schema,
            batches: batches.fuse().boxed(),
        }
    }

    /// It follows from the layout, the selection and the options alone. Every column may be null.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Stream for RecordBatches {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl fmt::Debug for RecordBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RecordBatches").field(&self.schema).finish()
    }
}

struct Builder {
    selection: Columns,
    schema: SchemaRef,
    /// The selected columns, then any misfit columns.
    columns: Vec<Column>,
    rows: usize,
    bytes: usize,
}

impl Builder {
    fn new(selection: Columns, options: &Options) -> Self {
        let extra = selection.misfit_names().iter();
        let extra = extra.filter(|_| options.misfit_columns);
        let columns: Vec<_> = (selection.iter().map(Column::of))
            .chain(extra.map(|name| Column::text(name)))
            .collect();
        let fields = Vec::from_iter(columns.iter().map(Column::field));
        Self {
            selection,
            schema: Arc::new(Schema::new(fields)),
            columns,
            rows: 0,
            bytes: 0,
        }
    }

    fn push_all(&mut self, rows: Vec<StoredRow>) -> Result<()> {
        let mut selection = self.selection.clone();
        for stored in rows {
            self.rows += 1;
            self.bytes += stored.size();
            let row = Row::new(stored, selection);
            self.push(&row)?;
            selection = row.into_columns();
        }
        Ok(())
    }

    fn push(&mut self, row: &Row) -> Result<()> {
        let mut unfit = None;
        let error = row.decode(|index, value| {
            if let Err(cause) = self.columns[index].push(&value) {
                unfit.get_or_insert(cause);
            }
        });
        if let Some(cause) = unfit {
            let message = format!("the row {}: {cause}", escape_bytes(row.key()));
            return Err(Error::new(ErrorKind::Record, message));
        }
        let extra = &mut self.columns[self.selection.len()..];
        if let (Some(error), []) = (&error, &*extra) {
            return Err(row.refuse_as_misfit(error));
        }
        for column in extra {
            let value = row.misfit_value(column.name(), error.as_deref());
            (column.push(&value)).map_err(|cause| Error::new(ErrorKind::Record, cause))?;
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    /// `None` if no row is held.
    fn finish(&mut self) -> Option<RecordBatch> {
        self.bytes = 0;
        (std::mem::take(&mut self.rows) > 0).then(|| {
            let arrays = self.columns.iter_mut().map(Column::finish).collect();
            RecordBatch::try_new(self.schema.clone(), arrays)
                .expect("each column has its field's type, and a value for every row")
        })
    }
}
