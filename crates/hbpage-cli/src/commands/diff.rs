//! `hbpage diff`.

use hbpage::{Progress, StoreBuilder};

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
    old: OldSide,
    #[command(flatten)]
    output: Output,
    /// Exit with 3 if any row differs
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    query: QueryArgs<true>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct OldSide {
    /// Compare with this snapshot [default: the live table]
    #[arg(long, value_name = "NAME")]
    old_snapshot: Option<String>,
    /// Compare with this store [default: the one of --store]
    #[arg(long, value_name = "ADDRESS")]
    old_store: Option<String>,
    /// Compare with this table [default: the same table]
    #[arg(long, value_name = "NAME")]
    old_table: Option<String>,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let (Args { old, output, .. }, layout) = (&args, args.layout.load()?);
    let old_layout = layout.with_table(old.old_table.as_deref().unwrap_or(layout.table()))?;
    let builder = (old.old_store.iter()).fold(context.builder(), StoreBuilder::address);
    let old_store = (old.old_snapshot.iter())
        .fold(builder, StoreBuilder::snapshot)
        .open()?;
    let (reads, meter) = (Progress::default(), Progress::default());
    let query = args.query.query().progress(reads.clone());
    let diff = (context.open()?.table(layout)).diff(&old_store.table(old_layout), &query)?;

    let options = output.options().progress(meter.clone());
    let to_file = diff.export(&output.out, &options);
    let written = (output.write(to_file, || diff.export_stream(&options), meter)).await;
    old_store.close().await;
    term::warn_of(&reads);
    let (done, counts) = (written?, diff.counts());
    output::warn_of_misfits(&done);
    let [added, changed, removed] =
        [counts.added, counts.changed, counts.removed].map(indicatif::HumanCount);
    term::note(format_args!(
        "Wrote the differences to {}: {added} added, {changed} changed, {removed} removed, in {:.2} s",
        output.name(),
        done.elapsed.as_secs_f64(),
    ));
    match args.exit_code && done.rows > 0 {
        true => Err(Failure::DIFFERS),
        false => Ok(()),
    }
}
