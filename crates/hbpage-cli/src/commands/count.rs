use super::{Question, Report};
use crate::context::Context;
use crate::failure::Result;
use crate::term;

pub async fn run(args: Question, context: &Context) -> Result {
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
