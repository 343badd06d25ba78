use std::path::Path;

use hbpage_hbase::{Step, Verdict, diagnose};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    /// Tables to check as well
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,

    /// The same as naming a TABLE, spelled as in other commands
    #[arg(long = "table", value_name = "NAME", hide = true)]
    more_tables: Vec<String>,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let is_layout = |name: &&String| name.ends_with(".toml") && Path::new(name).is_file();
    if let Some(file) = args.tables.iter().find(is_layout) {
        return Err(Failure::request(format!(
            "{file} is a layout file; give doctor the name of its table"
        )));
    }
    let store = context.open()?;
    if store.is_root() || context.reads_snapshot() {
        store.snapshot_info().await?;
        store.ping().await?;
        let (verdict, step) = ("ok", "files");
        return Ok(term::print(format_args!(
            "{verdict:<8} {step:<14} can be read"
        ))?);
    }
    let Some(client) = store.hbase() else {
        return Err(Failure::request(format!(
            "{} is an embedded store, with no connection to check; name a cluster with --store",
            store.address()
        )));
    };
    let tables = args.tables.iter().chain(&args.more_tables);
    let tables: Vec<_> = tables.map(String::as_str).collect();
    let (mut first_failure, mut printed) = (None, Ok(()));
    let report = |step: Step| {
        let verdict = match step.verdict {
            Verdict::Passed => "ok",
            Verdict::Warning => "warning",
            Verdict::Failed => {
                first_failure.get_or_insert(step.name);
                "FAILED"
            }
        };
        if printed.is_ok() {
            let (name, detail) = (step.name, term::safe(&step.detail));
            printed = term::print(format_args!("{verdict:<8} {name:<14} {detail}"));
        }
    };
    diagnose(client, &tables, report).await;
    printed?;
    match first_failure {
        Some(name) => Err(Failure::failed(format!("the {name} step failed"))),
        None => Ok(()),
    }
}
