use super::Report;
use super::infer::Sample;
use crate::args::LayoutArgs;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    layout: LayoutArgs,

    #[command(flatten)]
    sample: Sample,

    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Report,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let layout = args.layout.load()?;
    let table = context.open()?.table(layout);
    let report = table.check(args.sample.rows).await?;
    match args.format {
        Report::Text => term::print(&report)?,
        Report::Json => term::print_json(&report)?,
    }
    match report.is_ok() {
        true => Ok(()),
        false => Err(Failure::failed("the layout does not fit the table")),
    }
}
