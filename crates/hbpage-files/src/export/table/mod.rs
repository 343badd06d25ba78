//! The ways to export a table.

use std::path::Path;
use std::time::Instant;

use hbpage_engine::StoredTable;
use hbpage_model::{Field, Query, Result};
use md5::{Digest, Md5};

use super::checkpoint::Identity;
use super::estimate::Estimator;
use super::part::PartFile;
use super::pump::{self, Destination, Feeder, Pump};
use super::sink::{self, Encoding};
use super::{Chunks, Options, Summary};

pub async fn export(
    table: &StoredTable,
    query: &Query,
    path: impl AsRef<Path>,
    options: &Options,
) -> Result<Summary> {
    let (path, started) = (path.as_ref().to_owned(), Instant::now());
    let encoding = options.encoding(Some(&path))?.for_query(query);
    let mut pump = pump(table, query, encoding, options)?;
    let identity = export_identity(table, query, encoding).await?;
    let asked = options.clone();
    let opening = tokio::task::spawn_blocking(move || PartFile::open(&path, identity, &asked));
    let part = pump::joined(opening.await)?;
    let mark = part.mark();
    let summary = Summary {
        rows: mark.rows,
        bytes: mark.bytes,
        misfits: mark.misfits,
        first_misfit: mark.first_misfit.clone(),
        withheld: mark.withheld,
        resumed_rows: mark.rows,
        elapsed: started.elapsed(),
    };
    if mark.whole {
        let published = part.publish().map(|()| summary);
        return published.map_err(|cause| sink::explain(part.name(), cause));
    }
    if mark.bytes > 0 {
        pump.feeder.rows = table.rows_from(&query.only_shown_cells(), &mark.cursor)?;
        part.restore(&mut *pump.sink)?;
    }
    pump.run(part, summary).await
}

pub fn export_stream(table: &StoredTable, query: &Query, options: &Options) -> Result<Chunks> {
    let encoding = options.encoding(None)?.for_query(query);
    Ok(Chunks::new(
        pump(table, query, encoding, options)?,
        encoding.compression,
    ))
}

fn pump(table: &StoredTable, query: &Query, encoding: Encoding, options: &Options) -> Result<Pump> {
    let watched = options.meter.clone();
    Ok(Pump {
        sink: sink::open(encoding, &table.columns(query)?)?,
        meter: watched.clone().unwrap_or_default(),
        feeder: Feeder {
            rows: table.rows(&query.only_shown_cells())?,
            max_rate: options.max_rate,
            estimator: watched
                .filter(|_| query.sort.is_empty())
                .map(|meter| Estimator::new(table, query, meter)),
        },
    })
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
