//! Rows out to files and streams: CSV, TSV, JSON Lines, Parquet and xlsx.
//!
//! Start at `Table::export` or
//! `Table::export_stream`.

mod checkpoint;
mod compress;
mod delimited;
mod encoder;
mod estimate;
mod format;
mod groups;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod part;
mod partition;
mod piece;
mod pump;
mod report;
mod snapshot_note;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod text;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::io::Write;
use std::path::Path;

pub use format::{Compression, Format};
pub use groups::write_groups;
pub use options::Options;
pub use report::Report;
pub use snapshot_note::SnapshotNote;
pub use stream::Chunks;
pub use table::export_stream;

pub(crate) use encoder::{encoder, explain};
pub(crate) use piece::FileEncoder;
pub(crate) use pump::Export;

use hbpage_engine::StoredTable;
use hbpage_model::{Columns, Query, Result, Row};

/// Writes a file that can be resumed, or a directory of partitions.
pub async fn export(
    table: &StoredTable,
    query: &Query,
    path: impl AsRef<Path>,
    options: &Options,
) -> Result<Report> {
    let path = path.as_ref();
    if options.partition_by.is_empty() {
        return table::export(table, query, path, options).await;
    }
    let export = Export::of(table, query, options.encoding(Some(path))?, options, None)?;
    export.into_directories(path, options).await
}

/// Writes rows that are at hand, such as a page's, exactly as an export of them would.
pub fn write_rows(
    out: &mut impl Write,
    format: Format,
    columns: &Columns,
    rows: &[Row],
) -> Result<()> {
    let encoding = Options::new().format(format).encoding(None)?;
    let (mut file, mut bytes) = (FileEncoder::new(encoder(encoding, columns)?), Vec::new());
    let rows = rows.iter().map(|row| row.stored().clone()).collect();
    (file.push(rows, &mut bytes))
        .and_then(|()| file.finish(&mut bytes))
        .and_then(|_| out.write_all(&bytes))
        .map_err(|cause| explain("the rows", cause))
}
