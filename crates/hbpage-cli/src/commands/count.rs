use super::{Question, Report};
use crate::context::Context;
use crate::failure::Result;
use crate::term;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Count only the rows before this cursor
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    cursor: Option<String>,

    #[command(flatten)]
    question: Question,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let (cursor, args) = (args.cursor, args.question);
    let layout = args.layout.load()?;
    let table = context.open()?.table(layout);
    let (query, meter) = term::Meter::follow(args.query.query());
    let count = match cursor {
        Some(cursor) => table.count_before(&query, &cursor).await?,
        None => table.count(&query).await?,
    };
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
