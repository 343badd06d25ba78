use std::path::PathBuf;

use crate::args::{self, read_layout};
use crate::context::Context;
use crate::failure::Result;
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    /// The TOML file that describes the table's key and columns
    #[arg(value_hint = clap::ValueHint::FilePath)]
    layout: PathBuf,

    /// Make this table instead of the layout's
    #[arg(long, value_name = "NAME")]
    table: Option<String>,

    /// Divide the key's bucket or hash prefix evenly among this many regions
    #[arg(long, value_name = "N", value_parser = args::positive)]
    regions: Option<usize>,

    /// Start a region at this key, with \xHH for any byte
    #[arg(long, value_name = "KEY")]
    split_at: Vec<String>,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let layout = read_layout(&args.layout, args.table.as_deref())?;
    let mut splits = match args.regions {
        Some(regions) => layout.split_keys(regions)?,
        None => Vec::new(),
    };
    for key in &args.split_at {
        splits.push(hbpage::unescape_bytes(key)?);
    }
    splits.sort();
    splits.dedup();
    let table = context.open_or_create()?.table(layout);
    let name = table.layout().table();
    if table.create(&splits).await? {
        let regions = term::plural(splits.len() as u64 + 1, "region");
        term::note(format_args!("created {name} with {regions}"));
    } else {
        term::note(format_args!("{name} exists, and stays as it is"));
    }
    Ok(())
}
