//! What the caller asks of an export.

use std::path::Path;

use hbpage_model::{Error, Progress, Result, setters};

use super::encoder::Encoding;
use super::{Compression, Format};

/// How to export. The defaults need only a file's name.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    format: Option<Format>,
    compression: Option<Compression>,
    for_excel: bool,
    escape: Option<char>,
    misfit_columns: bool,
    pub(crate) max_rate: Option<u64>,
    pub(super) force: bool,
    pub(crate) resume: bool,
    pub(crate) partition_by: Vec<String>,
    #[doc(hidden)]
    pub takes_snapshot: bool,
    pub(super) progress: Option<Progress>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The format. By default a file's name gives it, and a stream is CSV.
        fn format(format: Format) => format = Some(format);

        /// The compression of a text format. By default a file's name gives it, and a stream has
        /// none. Inside Parquet, Zstandard takes the place of Snappy.
        fn compression(compression: Compression) => compression = Some(compression);

        /// Starts CSV or TSV with a byte order mark, and guards the values that a spreadsheet would
        /// run as a formula, round or respell.
        fn for_excel(for_excel: bool) => for_excel = for_excel;

        /// In a quoted cell of CSV or TSV, puts this ASCII character before a quote and before
        /// itself, as Spark expects of `\`. By default a quote is doubled.
        fn escape(escape: char) => escape = Some(escape);

        /// Gives CSV, TSV and Parquet the columns `_key` and `_error` even if no row is a misfit,
        /// so that the columns do not depend on the data.
        fn misfit_columns(always: bool) => misfit_columns = always;

        /// Exports at most this many rows a second.
        fn max_rate(rows_per_second: u64) => max_rate = Some(rows_per_second);

        /// Replaces an existing file, once the new one is whole, and discards an unfinished export.
        fn force(force: bool) => force = force;

        /// Continues the unfinished export to this file, or starts one if there is none.
        fn resume(resume: bool) => resume = resume;

        /// Takes a snapshot of the table, exports that, and drops it. An export that is interrupted
        /// keeps its snapshot for three days, for [`resume`](Self::resume). Needs the feature
        /// `snapshots`.
        fn take_snapshot(take: bool) => takes_snapshot = take;

        /// Keeps `progress` up to date while the export runs.
        fn progress(progress: Progress) => progress = Some(progress);
    }

    /// Writes a directory with Hive's partitions by these fields, as in `at:day,status`, after those
    /// of earlier calls. The format is Parquet unless one is given, and it cannot be resumed.
    pub fn partition_by(mut self, fields: impl Into<String>) -> Self {
        self.partition_by.push(fields.into());
        self
    }

    /// Checks the options for an export to `file`, or to a stream, and settles the defaults.
    pub(crate) fn encoding(&self, file: Option<&Path>) -> Result<Encoding> {
        file.map_or(Ok(()), check_local)?;
        let is_partitioned = !self.partition_by.is_empty();
        let format = match self.format {
            Some(format) => format,
            None if is_partitioned => {
                (file.and_then(|it| Format::of_file(it).ok())).unwrap_or(Format::Parquet)
            }
            None => file.map_or(Ok(Format::Csv), Format::of_file)?,
        };
        let compression = self.compression.or(file.map(Compression::of_file));
        let compression = compression.unwrap_or(Compression::None);
        let is_delimited = matches!(format, Format::Csv | Format::Tsv);
        let is_no_escape = |c: char| !c.is_ascii_punctuation() || matches!(c, '"' | ',');
        let is_inside_parquet = (format, compression) == (Format::Parquet, Compression::Zstd)
            && file.is_none_or(|it| Compression::of_file(it) == Compression::None);
        let may_compress = format.is_text() || is_inside_parquet;
        let refusal = if is_partitioned && file.is_none() {
            "<option:partition_by> writes a directory, not a stream: name one".to_owned()
        } else if is_partitioned && self.resume {
            "an export with <option:partition_by> cannot be resumed: leave out <option:resume>"
                .into()
        } else if compression != Compression::None && !may_compress {
            format!(
                "{format} is compressed already: .gz and .zst are for csv, tsv and jsonl, and \
                 parquet takes only <option:compress> zstd"
            )
        } else if self.for_excel && !is_delimited {
            format!("<option:for_excel> is for csv and tsv: leave it out for {format}")
        } else if self.escape.is_some() && !is_delimited {
            format!("<option:escape> is for csv and tsv: leave it out for {format}")
        } else if self.escape.is_some() && self.for_excel {
            "a spreadsheet knows no escapes: leave out <option:escape> or <option:for_excel>"
                .to_owned()
        } else if self.escape.is_some_and(is_no_escape) {
            "<option:escape> must be an ASCII punctuation mark other than the quote and the comma"
                .into()
        } else if self.max_rate == Some(0) {
            "<option:max_rate> must be at least 1 row a second".to_owned()
        } else if self.takes_snapshot {
            // An export to a file has taken its snapshot by now, and cleared this.
            "<option:take_snapshot> is only for an export to a file: name a file, or take a \
             snapshot by name and read that"
                .to_owned()
        } else if self.resume && file.is_none() {
            "only an export to a file can be resumed: name a file, or leave out <option:resume>"
                .to_owned()
        } else {
            return Ok(Encoding {
                format,
                compression,
                for_excel: self.for_excel,
                escape: self.escape,
                misfit_columns: self.misfit_columns,
                is_part: false,
            });
        };
        Err(Error::request(refusal))
    }
}

/// As a path, `s3://lake/a.csv` would be a file under the local directory `s3:`.
pub(super) fn check_local(path: &Path) -> Result<()> {
    let is_scheme =
        |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    match path.to_string_lossy().split_once("://") {
        Some((scheme, _)) if is_scheme(scheme) => Err(Error::request(format!(
            "an export goes to a local path, and this is an address in {scheme}://: export to a \
             local disk and upload the result, as with `aws s3 sync` or `hdfs dfs -put`"
        ))),
        _ => Ok(()),
    }
}
