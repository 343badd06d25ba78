//! Where `export` and `diff` write, and in which format.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use hbpage::Progress;
use hbpage::export::{Chunks, Compression, Format, Options, Summary};

use crate::failure::{Failure, Result};
use crate::term;

#[derive(clap::Args)]
pub struct Output {
    /// The file to write, such as march.csv, march.jsonl.gz or march.parquet; - for standard output
    #[arg(long, short, value_name = "FILE")]
    pub out: PathBuf,
    /// csv, tsv, jsonl, parquet or xlsx [default: as the file's name ends; csv for -]
    #[arg(long)]
    format: Option<Format>,
    /// gzip, zstd or none [default: as the file's name ends]
    #[arg(long, value_name = "HOW")]
    compress: Option<Compression>,
    /// Replace an existing file, and discard an unfinished export
    #[arg(long)]
    force: bool,
    /// For CSV that a spreadsheet will open: add a byte order mark, disarm formulas and keep ids as they are
    #[arg(long)]
    for_excel: bool,
    /// Put this before a quote inside quotes, in place of doubling it: '\' for Spark
    #[arg(long, value_name = "C", value_parser = super::load::character)]
    escape: Option<char>,
    /// Write the columns _key and _error even if every row fits the layout
    #[arg(long)]
    misfit_columns: bool,
    /// Write --out as a directory of Hive's partitions by these fields, such as at:day,status
    #[arg(long, value_name = "A,B:STEP")]
    partition_by: Vec<String>,
}

impl Output {
    pub fn options(&self) -> Options {
        let mut options = Options::new()
            .force(self.force)
            .for_excel(self.for_excel)
            .misfit_columns(self.misfit_columns);
        if let Some(format) = self.format {
            options = options.format(format);
        }
        if let Some(compression) = self.compress {
            options = options.compression(compression);
        }
        if let Some(escape) = self.escape {
            options = options.escape(escape);
        }
        (self.partition_by.iter()).fold(options, Options::partition_by)
    }

    fn is_text(&self) -> bool {
        self.format.is_none_or(Format::is_text)
            && matches!(self.compress, None | Some(Compression::None))
    }

    fn is_stream(&self) -> bool {
        self.out == Path::new("-")
    }

    pub fn is_resumable(&self) -> bool {
        !self.is_stream() && self.partition_by.is_empty()
    }

    /// Safe to print.
    pub fn name(&self) -> String {
        match self.is_stream() {
            true => "standard output".into(),
            false => term::safe(&self.out.to_string_lossy()).into_owned(),
        }
    }

    /// Runs `to_file`, or for `-` prints the stream, and shows the meter meanwhile.
    pub async fn write(
        &self,
        to_file: impl Future<Output = hbpage::Result<Summary>>,
        stream: impl FnOnce() -> hbpage::Result<Chunks>,
        meter: Progress,
    ) -> Result<Summary> {
        let show_progress = move || term::Meter::of_rows(&meter, "written".into());
        if !self.is_stream() {
            let _progress = show_progress();
            return Ok(to_file.await?);
        }
        let (mut chunks, on_terminal) = (stream()?, io::stdout().is_terminal());
        if on_terminal && !self.is_text() {
            return Err(Failure::request(
                "this export is not text, and standard output is a terminal: name a file with --out",
            ));
        }
        let _progress = (!on_terminal).then(show_progress);
        print(&mut chunks).await?;
        Ok(chunks.summary())
    }
}

/// Writes on another thread, so that Ctrl-C is heard while a full pipe blocks.
async fn print(chunks: &mut Chunks) -> Result {
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk?;
        let printing = tokio::task::spawn_blocking(move || term::print_data(&chunk));
        printing.await.map_err(io::Error::from)??;
    }
    Ok(())
}

pub fn warn_of_misfits(done: &Summary) {
    if let Some(first) = &done.first_misfit {
        term::warn(format_args!(
            "{} did not fit the layout, and went out with _key and _error. The first is {}",
            term::plural(done.misfits, "row"),
            term::safe(first),
        ));
    }
}
