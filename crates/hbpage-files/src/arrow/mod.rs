//! Rows as Arrow record batches. Start at `Table::record_batches`.

mod column;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use arrow_array::ArrayRef;
pub use arrow_array::RecordBatch;
pub use arrow_schema::SchemaRef;
use arrow_schema::{Field, Schema};
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use hbpage_engine::scan::Rows;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Error, ErrorKind, Result, Row, Value, escape_bytes};

use self::column::Column;
use crate::cores::{self, side_by_side};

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
        let columns = rows.columns().clone();
        let reads = stream::try_unfold(rows, async |mut rows| {
            Ok(rows.next_stored().await?.map(|read| (read, rows)))
        });
        Self::of(reads.boxed(), columns, options)
    }

    pub(crate) fn of(
        reads: BoxStream<'static, Result<Vec<StoredRow>>>,
        columns: Columns,
        options: &Options,
    ) -> Self {
        let misfit_columns = options.misfit_columns;
        let empty = Builder::new(&columns, misfit_columns, 0);
        let most_rows = BATCH_ROWS.min(BATCH_BYTES / empty.row_width);
        let schema = empty.schema();
        let gathered = stream::try_unfold(reads.fuse(), move |mut reads| async move {
            let (mut rows, mut bytes, started) = (Vec::new(), 0, Instant::now());
            while let Some(read) = reads.next().await.transpose()? {
                bytes += read.iter().map(StoredRow::size).sum::<usize>();
                rows.extend(read);
                let is_late = !rows.is_empty() && started.elapsed() >= BATCH_TIME;
                if is_late || rows.len() >= most_rows || bytes >= BATCH_BYTES {
                    break;
                }
            }
            Ok((!rows.is_empty()).then_some((rows, reads)))
        });
        let own_schema = schema.clone();
        let built = side_by_side(gathered, cores::jobs(), move |rows| {
            let arrays = arrays(rows, columns, misfit_columns)?;
            Ok(RecordBatch::try_new(own_schema, arrays)
                .expect("each column has its field's type, and a value for every row"))
        });
        let until_an_error = stream::try_unfold(built.boxed(), async |mut built| {
            Ok(built.next().await.transpose()?.map(|batch| (batch, built)))
        });
        let batches = until_an_error.fuse().boxed();
        Self { schema, batches }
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

fn arrays(
    rows: Vec<StoredRow>,
    mut columns: Columns,
    misfit_columns: bool,
) -> Result<Vec<ArrayRef>> {
    let mut builder = Builder::new(&columns, misfit_columns, rows.len());
    for stored in rows {
        let row = Row::new(stored, columns);
        match builder.push(&row, "Arrow") {
            Err(unfit) => {
                let message = format!("the row {}: {unfit}", escape_bytes(row.key()));
                return Err(Error::new(ErrorKind::Record, message));
            }
            Ok((_, Some(error))) if !misfit_columns => return Err(row.refuse_as_misfit(&error)),
            Ok(_) => columns = row.into_columns(),
        }
    }
    Ok(builder.finish())
}

/// The columns of one batch, for Arrow and for Parquet.
pub(crate) struct Builder {
    selected: Vec<Column>,
    of_misfits: Vec<Column>,
    /// The bytes that a row of nulls takes.
    row_width: usize,
}

impl Builder {
    /// With room for `rows` rows.
    pub fn new(columns: &Columns, misfit_columns: bool, rows: usize) -> Self {
        let extra = columns.misfit_names().iter().filter(|_| misfit_columns);
        let selected = Vec::from_iter(columns.iter().map(|it| Column::of(it, rows)));
        let of_misfits = Vec::from_iter(extra.map(|name| Column::text(name, rows)));
        Self {
            row_width: selected.iter().chain(&of_misfits).map(Column::width).sum(),
            selected,
            of_misfits,
        }
    }

    /// Gives about how many bytes the row takes, and its error if it is a misfit. Fails if a value
    /// does not fit its column, in words for a file in `format`.
    #[inline]
    pub fn push(&mut self, row: &Row, format: &str) -> Result<(usize, Option<String>), String> {
        let (mut size, mut unfit) = (self.row_width, None);
        let mut push = |column: &mut Column, value: Value<'_>| {
            size += match &value {
                Value::Text(text) => text.len(),
                Value::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
            if column.push(&value).is_none() {
                unfit.get_or_insert_with(|| column.refusal(format, &value));
            }
        };
        let error = row.decode(|index, value| push(&mut self.selected[index], value));
        for column in &mut self.of_misfits {
            let value = row.misfit_value(column.name(), error.as_deref());
            push(column, value);
        }
        unfit.map_or(Ok((size, error)), Err)
    }

    pub fn finish(self) -> Vec<ArrayRef> {
        self.into_columns().map(|mut it| it.finish()).collect()
    }

    pub fn schema(self) -> SchemaRef {
        let field = |mut column: Column| {
            let data_type = column.finish().data_type().clone();
            Field::new(column.name(), data_type, true)
        };
        Arc::new(Schema::new(Vec::from_iter(self.into_columns().map(field))))
    }

    fn into_columns(self) -> impl Iterator<Item = Column> {
        self.selected.into_iter().chain(self.of_misfits)
    }
}
