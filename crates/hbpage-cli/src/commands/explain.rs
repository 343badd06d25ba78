use super::Report;
use crate::args::{LayoutArgs, QueryArgs};
use crate::failure::Result;
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    layout: LayoutArgs,

    /// How to print the plan
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Report,

    #[command(flatten)]
    query: QueryArgs,
}

pub fn run(args: Args) -> Result {
    let explanation = args.query.query().explain(&args.layout.load()?)?;
    Ok(match args.format {
        Report::Text => term::print(explanation),
        Report::Json => term::print_json(&explanation),
    }?)
}
