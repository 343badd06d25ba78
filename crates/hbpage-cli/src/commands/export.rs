//! `hbpage export`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::StreamExt;
use hbpage::export::{Chunks, Compression, Format, Meter, Options, Summary};
use hbpage::{Layout, Part, Progress, Query, Table};
use indicatif::{HumanBytes, HumanDuration};

use crate::args::{LayoutArgs, QueryArgs};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    layout: LayoutArgs,
    /// The file to write, such as march.csv, march.jsonl.gz or march.parquet; - for standard output
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// csv, tsv, jsonl, parquet or xlsx [default: as the file's name ends; csv for -]
    #[arg(long)]
    format: Option<Format>,
    /// gzip, zstd or none [default: as the file's name ends]
    #[arg(long, value_name = "HOW")]
    compress: Option<Compression>,
    /// Continue an export that was interrupted, or start it if there is none
    #[arg(long)]
    resume: bool,
    /// Take a snapshot, export it and drop it; one that is interrupted keeps it for --resume
    #[arg(long)]
    take_snapshot: bool,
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
    #[command(flatten)]
    query: QueryArgs<true>,
}

impl Args {
    fn rows(&self) -> Result<(Layout, Query)> {
        let layout = match &self.query.part {
            Some(part) if self.layout.words().is_empty() => part.layout()?,
            _ => self.layout.load()?,
        };
        Ok((layout, self.query.query()))
    }

    fn options(&self) -> Options {
        let mut options = Options::new()
            .resume(self.resume)
            .force(self.force)
            .take_snapshot(self.take_snapshot)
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
        options
    }

    fn is_text(&self) -> bool {
        self.format.is_none_or(Format::is_text)
            && matches!(self.compress, None | Some(Compression::None))
    }
}

pub async fn run(args: Args, context: &Context) -> Result {
    if args.query.budget.is_some() {
        return Err(Failure::request(
            "an export has no --budget, since it is whole or fails: leave it out; one that you \
             stop can go on with --resume",
        ));
    }
    let (layout, query) = args.rows()?;
    let store = match query.part.as_ref().and_then(Part::snapshot) {
        Some((name, _)) if !context.reads_snapshot() => context.open()?.snapshot(name)?,
        _ => context.open()?,
    };
    let table = store.table(layout);
    let meter = Meter::default();
    let mut options = args.options();
    // Estimating the time left takes a read of its own.
    if io::stderr().is_terminal() {
        options = options.progress(meter.clone());
    }
    let reads = Progress::default();
    let watched = query.clone().progress(reads.clone());
    let (written, coverage) = tokio::join!(
        write(&args, &table, &watched, &options, meter, context),
        coverage(&table, &query)
    );
    term::warn_of(&reads);
    let done = written?;
    if done.withheld && !reads.withheld() {
        term::warn(
            "rows were withheld before the export was interrupted, as their keys may be another \
             id's; `hbpage count` with the same conditions names one",
        );
    }
    match args.out == Path::new("-") {
        true => report(&done, "standard output"),
        false => report(&done, &args.out.to_string_lossy()),
    }
    coverage.into_iter().for_each(term::warn);
    Ok(())
}

/// The notice for a layout that leaves out most cells. No failure to tell is worth failing an export.
async fn coverage(table: &Table, query: &Query) -> Option<String> {
    const FEWEST_CELLS: usize = 50;
    const PATIENCE: Duration = Duration::from_secs(2);
    let coverage = tokio::time::timeout(PATIENCE, table.coverage(query))
        .await
        .ok()?
        .ok()?;
    let left_out = coverage.in_other_columns + coverage.older_versions;
    let (kind, remedy) = match coverage.older_versions > coverage.in_other_columns {
        true => (
            "older versions",
            "a layout with `cells` and versions = true",
        ),
        false => (
            "in columns that the layout does not name",
            "a layout with `cells`",
        ),
    };
    (coverage.cells >= FEWEST_CELLS && 2 * left_out > coverage.cells).then(|| {
        format!(
            "the export leaves out most cells: {left_out} of the first {} stored, mostly {kind}; \
             {remedy} has those, and --table NAME --cells has all",
            coverage.cells
        )
    })
}

async fn write(
    args: &Args,
    table: &Table,
    query: &Query,
    options: &Options,
    meter: Meter,
    context: &Context,
) -> Result<Summary> {
    let show_progress = move || term::Meter::start(move |elapsed| progress(&meter, elapsed));
    if args.out != Path::new("-") {
        context.on_interrupt("run the same command with --resume to continue");
        let _progress = show_progress();
        return Ok(table.export(query, &args.out, options).await?);
    }
    let mut chunks = table.export_stream(query, options)?;
    let on_terminal = io::stdout().is_terminal();
    if on_terminal && !args.is_text() {
        return Err(Failure::request(
            "this export is not text, and standard output is a terminal: name a file with --out",
        ));
    }
    let _progress = (!on_terminal).then(show_progress);
    print(&mut chunks).await?;
    Ok(chunks.summary())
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

fn progress(meter: &Meter, elapsed: Duration) -> String {
    let done = meter.summary();
    let rate = (done.rows - done.resumed_rows) as f64 / elapsed.as_secs_f64();
    let left = meter.time_left().map(HumanDuration);
    format!(
        "{}, {}, {}/s{}",
        term::plural(done.rows, "row"),
        HumanBytes(done.bytes),
        term::plural(rate as u64, "row"),
        left.map_or(String::new(), |left| format!(", about {left} left")),
    )
}

fn report(done: &Summary, target: &str) {
    if let Some(first) = &done.first_misfit {
        term::warn(format_args!(
            "{} did not fit the layout, and went out with _key and _error. The first is {}",
            term::plural(done.misfits, "row"),
            term::safe(first),
        ));
    }
    let resumed = match done.resumed_rows {
        0 => String::new(),
        rows => format!(", resumed after {}", term::plural(rows, "row")),
    };
    term::note(format_args!(
        "Exported {} to {}: {} in {:.2} s, {}{resumed}",
        term::plural(done.rows, "row"),
        term::safe(target),
        term::plural(done.bytes, "byte"),
        done.elapsed.as_secs_f64(),
        term::plural(done.misfits, "misfit"),
    ));
}
