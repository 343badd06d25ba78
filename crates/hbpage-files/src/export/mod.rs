//! Rows out to files and streams: CSV, TSV, JSON Lines, Parquet and xlsx.
//!
//! Start at `Table::export` or
//! `Table::export_stream`.

mod checkpoint;
mod compress;
mod delimited;
mod estimate;
mod format;
mod groups;
mod meter;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod part;
mod pump;
mod sink;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod text;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::io::Write;

pub use format::{Compression, Format};
pub use groups::write_groups;
pub use meter::{Meter, Summary};
pub use options::Options;
pub use stream::Chunks;
pub use table::{export, export_stream};

use hbpage_model::{Columns, Result, Row};

/// Writes rows that are at hand, such as a page's, exactly as an export of them would.
pub fn write_rows(
    out: &mut impl Write,
    format: Format,
    columns: &Columns,
    rows: &[Row],
) -> Result<()> {
    let mut sink = sink::open(Options::new().format(format).encoding(None)?, columns)?;
    let mut bytes = Vec::new();
    rows.iter()
        .try_for_each(|row| sink.push(row, &mut bytes).map(drop))
        .and_then(|()| sink.finish(&mut bytes))
        .and_then(|()| out.write_all(&bytes))
        .map_err(|cause| sink::explain("the rows", cause))
}
