use super::Report;
use crate::args::{LayoutArgs, QueryArgs};
use crate::context::Context;
use crate::failure::Result;
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    layout: LayoutArgs,

    /// With json, also whether the count is exact, its age and what it cost
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Report,

    #[command(flatten)]
    query: QueryArgs,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let layout = args.layout.load()?;
    let table = context.open()?.table(layout);
    let (query, meter) = term::Meter::follow(args.query.query());
    let count = table.count(&query).await?;
    drop(meter);
    match args.format {
        Report::Text => term::print(count.rows)?,
        Report::Json => term::print_json(&count)?,
    }
    if !count.exact {
        term::warn("the budget ran out, so this is a lower bound");
    }
    Ok(())
}
