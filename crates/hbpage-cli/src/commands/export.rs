//! `hbpage export`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use hbpage::export::Summary;
use hbpage::{Layout, Part, Progress, Query, Table};

use super::output::{self, Output};
use crate::args::{LayoutArgs, QueryArgs};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    layout: LayoutArgs,
    #[command(flatten)]
    output: Output,
    /// Continue an export that was interrupted, or start it if there is none
    #[arg(long)]
    resume: bool,
    /// Take a snapshot, export it and drop it; one that is interrupted keeps it for --resume
    #[arg(long)]
    take_snapshot: bool,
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
    let meter = Progress::default();
    let mut options = (args.output.options())
        .resume(args.resume)
        .take_snapshot(args.take_snapshot);
    // Estimating the time left takes a read of its own.
    if io::stderr().is_terminal() {
        options = options.progress(meter.clone());
    }
    let reads = Progress::default();
    let watched = query.clone().progress(reads.clone());
    if args.output.is_resumable() {
        context.on_interrupt("run the same command with --resume to continue");
    }
    let to_file = table.export(&watched, &args.output.out, &options);
    let (written, coverage) = tokio::join!(
        args.output
            .write(to_file, || table.export_stream(&watched, &options), meter),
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
    output::warn_of_misfits(&done);
    report(&done, &args.output.name());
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

fn report(done: &Summary, target: &str) {
    let resumed = match done.resumed_rows {
        0 => String::new(),
        rows => format!(", resumed after {}", term::plural(rows, "row")),
    };
    term::note(format_args!(
        "Exported {} to {}: {} in {:.2} s, {}{resumed}",
        term::plural(done.rows, "row"),
        target,
        term::plural(done.bytes, "byte"),
        done.elapsed.as_secs_f64(),
        term::plural(done.misfits, "misfit"),
    ));
}
