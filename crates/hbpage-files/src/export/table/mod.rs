//! The ways to export a table.

use std::path::Path;
use std::time::Instant;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hbpage_engine::StoredTable;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Field, Query, Result, Row};
use md5::{Digest, Md5};

use super::checkpoint::Identity;
use super::encoder::{Encoding, explain};
use super::estimate::Estimator;
use super::part::PartFile;
use super::pump::{Destination, Export};
use super::{Chunks, Options, Report};
use crate::cores::joined;

/// What one job encodes at most, unless a single row is larger.
const BATCH_BYTES: usize = 1 << 20;

pub async fn export(
    table: &StoredTable,
    query: &Query,
    path: impl AsRef<Path>,
    options: &Options,
) -> Result<Report> {
    let (path, started) = (path.as_ref(), Instant::now());
    let encoding = options.encoding(Some(path))?;
    let mut export = Export::of(table, query, encoding, options, None)?;
    let identity = export_identity(table, query, export.encoding).await?;
    let part = open(path, identity, options).await?;
    let mark = part.mark();
    let report = Report {
        rows: mark.rows,
        bytes: mark.bytes,
        misfits: mark.misfits,
        first_misfit: mark.first_misfit.clone(),
        withheld: mark.withheld,
        resumed_rows: mark.rows,
        elapsed: started.elapsed(),
    };
    if mark.whole {
        let published = part.publish().map(|()| report);
        return published.map_err(|cause| explain(part.name(), cause));
    }
    if mark.bytes > 0 {
        export = Export::of(table, query, encoding, options, Some(&mark.cursor))?;
        part.restore(&mut *export.sink)?;
    }
    export.run(part, report).await
}

pub fn export_stream(table: &StoredTable, query: &Query, options: &Options) -> Result<Chunks> {
    Ok(Export::of(table, query, options.encoding(None)?, options, None)?.into_stream())
}

async fn open(path: &Path, identity: Identity, options: &Options) -> Result<PartFile> {
    let (path, options) = (path.to_owned(), options.clone());
    joined(tokio::task::spawn_blocking(move || PartFile::open(&path, identity, &options)).await)
}

impl Export {
    /// The export of a query's rows, or of those after `cursor`.
    pub fn of(
        table: &StoredTable,
        query: &Query,
        mut encoding: Encoding,
        options: &Options,
        cursor: Option<&str>,
    ) -> Result<Self> {
        encoding.is_part |= query.part.is_some();
        let shown = (options.max_rate.into_iter()).fold(query.clone(), Query::max_rate);
        let rows = cursor.map_or_else(|| table.rows(&shown), |at| table.rows_from(&shown, at))?;
        let (columns, cursor_maker) = (rows.columns().clone(), rows.cursor_maker());
        let watched = options.progress.clone().filter(|_| query.sort.is_empty());
        let estimator = watched.map(|progress| Estimator::new(table, query, progress));
        let batches = stream::try_unfold((rows, estimator), async |(mut rows, mut estimator)| {
            let Some(batch) = rows.next_stored().await? else {
                return Result::<_>::Ok(None);
            };
            if let (Some(estimator), Some(last)) = (&mut estimator, batch.last()) {
                (estimator.reached(&Row::new(last.clone(), rows.columns().clone()))).await;
            }
            Ok(Some((in_jobs(batch), (rows, estimator))))
        });
        let mut export = Self::new(batches.try_flatten().boxed(), &columns, encoding, options)?;
        export.cursor_maker = Some(cursor_maker);
        Ok(export)
    }

    /// Writes rows that cannot be resumed to `path`, by way of `FILE.part`.
    pub async fn into_file(self, path: &Path, options: &Options) -> Result<Report> {
        let part = open(path, Identity::new(), &options.clone().resume(false)).await?;
        self.run(part, Report::default()).await
    }
}

fn in_jobs(rows: Vec<StoredRow>) -> BoxStream<'static, Result<Vec<StoredRow>>> {
    let mut rest = rows.into_iter();
    let next = move || {
        let mut bytes = 0;
        let count = rest.as_slice().iter().take_while(|row| {
            bytes += row.size();
            bytes - row.size() < BATCH_BYTES
        });
        let count = count.count();
        (count > 0).then(|| Ok(rest.by_ref().take(count).collect()))
    };
    stream::iter(std::iter::from_fn(next)).boxed()
}

async fn export_identity(
    table: &StoredTable,
    query: &Query,
    encoding: Encoding,
) -> Result<Identity> {
    let store = table.backend.identity().await?;
    let columns = table.columns(query)?;
    let Encoding {
        format,
        compression,
        for_excel,
        misfit_columns,
        ..
    } = encoding;
    let layout = Md5::digest(table.layout.definition());
    let names: Vec<&str> = columns.names().collect();
    // A cursor is tied to the conditions and the direction, but not to these options.
    let mut rows = table.rows(query)?.cursor();
    if query.valid_keys_only {
        rows += " with valid keys";
    }
    if query.all_keys {
        rows += " with all keys";
    }
    let mut format = format.to_string();
    if encoding.fixes_schema(&columns) {
        format += &format!(" {:?}", Vec::from_iter(columns.iter().map(Field::scale)));
    }
    if let Some(escape) = encoding.escape {
        format += &format!(" escaped by {escape}");
    }
    // Checkpoints store these names, so they cannot be reworded.
    let parts = [
        ("store", store),
        (
            "layout or table",
            layout.iter().map(|byte| format!("{byte:02x}")).collect(),
        ),
        ("query", rows),
        ("selection", names.join(",")),
        ("format", format),
        ("compression", compression.to_string()),
        ("choice of --for-excel", for_excel.to_string()),
        ("choice of --misfit-columns", misfit_columns.to_string()),
    ];
    Ok(parts.map(|(name, value)| (name.to_owned(), value)).into())
}

#[cfg(test)]
mod tests;
