//! `hbpage snapshot`.

use std::time::Duration;

use hbpage::{Store, parse_duration};

use super::Report;
use crate::context::Context;
use crate::failure::Result;
use crate::grid::Grid;
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Flush a table and take a snapshot of it
    Take {
        /// The table's name, or the template of a set, such as 'orders_{at:%Y%m}'
        table: String,
        /// The snapshot's name, which must not be in use; for a set, with the same placeholder
        name: String,
        /// Have HBase delete it after this long, such as 2d; needs HBase 2.3
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        ttl: Option<Duration>,
    },
    /// List the snapshots of a cluster or a root directory
    List {
        /// How to print the list
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: Report,
    },
    /// Delete a snapshot
    Drop {
        /// The snapshot's name
        name: String,
    },
}

pub async fn run(args: Args, context: &Context) -> Result {
    let store = context.open()?;
    match args.action {
        Action::Take { table, name, ttl } => {
            context.on_interrupt("HBase may still finish the snapshot; see `hbpage snapshot list`");
            store.take_snapshot(&table, &name, ttl).await?;
            term::note(format_args!("Took the snapshot {name} of {table}"));
        }
        Action::List { format } => list(&store, format).await?,
        Action::Drop { name } => {
            store.drop_snapshot(&name).await?;
            term::note(format_args!("Dropped the snapshot {name}"));
        }
    }
    Ok(())
}

pub async fn list(store: &Store, format: Report) -> Result {
    let snapshots = store.snapshots().await?;
    match format {
        Report::Json => term::print_json(&snapshots)?,
        Report::Text if snapshots.is_empty() => {
            term::note(format_args!("{} has no snapshots", store.address()));
        }
        Report::Text => {
            let titles = ["snapshot", "table", "created", "expires"];
            let mut grid = Grid::new(titles.map(|title| (title, false)));
            let shown = |time| format!("{time:.0}");
            for it in snapshots {
                let expires = it.expires.map(shown).unwrap_or_default();
                grid.push([it.name, it.table, shown(it.created), expires]);
            }
            term::print(grid)?;
        }
    }
    Ok(())
}
