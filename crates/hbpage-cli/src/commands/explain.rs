use super::{Question, Report};
use crate::context::Context;
use crate::failure::Result;
use crate::term;

pub async fn run(args: Question, context: &Context) -> Result {
    let (layout, query) = (args.layout.load()?, args.query.query());
    let mut explanation = query.explain(&layout)?;
    // The plan itself needs no store, so it is shown without one too.
    if context.reads_snapshot() {
        explanation = context.open()?.table(layout).explain(&query)?;
    } else if explanation.uses_stored_counts {
        match context.builder().open() {
            Ok(store) => explanation = store.table(layout).explain_live(&query).await?,
            Err(error) => explanation.note_unasked(&error),
        }
    }
    Ok(match args.format {
        Report::Text => term::print(explanation),
        Report::Json => term::print_json(&explanation),
    }?)
}
