use hbpage::Layout;

use crate::context::Context;
use crate::failure::Result;
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    /// The table, as name or namespace:name
    table: String,

    #[command(flatten)]
    sample: Sample,
}

#[derive(clap::Args)]
pub(super) struct Sample {
    /// How many rows to sample, from across the table
    #[arg(long, value_name = "N", default_value_t = 2000)]
    pub rows: usize,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let table = context.open()?.table(Layout::raw(&args.table)?);
    let draft = table.infer(args.sample.rows).await?;
    term::print(draft.to_string().trim_end())?;
    if draft.misfits > 0 {
        let misfits = term::plural(draft.misfits as u64, "sampled row");
        term::warn(format!(
            "the draft cannot decode {misfits}; `hbpage check` says why"
        ));
    }
    Ok(())
}
