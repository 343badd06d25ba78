use super::Report;
use crate::context::Context;
use crate::failure::Result;
use crate::grid::Grid;
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    /// How to print the list
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Report,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let store = context.open()?;
    let tables = store.tables().await?;
    match args.format {
        Report::Json => term::print_json(&tables)?,
        Report::Text if tables.is_empty() => {
            term::note(format_args!("{} has no tables", store.address()));
        }
        Report::Text => {
            let mut grid = Grid::new([("table", false), ("families", false), ("regions", true)]);
            for table in tables {
                grid.push([
                    table.name,
                    table.families.join(", "),
                    table.regions.to_string(),
                ]);
            }
            term::print(grid)?;
        }
    }
    Ok(())
}
