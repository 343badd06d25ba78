use hbpage::{Layout, TableDescription, escape_bytes};
use indicatif::HumanBytes;

use super::Report;
use crate::context::Context;
use crate::failure::Result;
use crate::grid::Grid;
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    /// Describe this table: its families' settings, and its regions
    name: Option<String>,

    /// How to print the list
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Report,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let store = context.open()?;
    if let Some(name) = &args.name {
        let table = store.table(Layout::raw(name)?).describe().await?;
        return match args.format {
            Report::Json => Ok(term::print_json(&table)?),
            Report::Text => print_description(table),
        };
    }
    if store.is_root() {
        return super::snapshot::list(&store, args.format).await;
    }
    let tables = store.tables().await?;
    match args.format {
        Report::Json => term::print_json(&tables)?,
        Report::Text if tables.is_empty() => {
            term::note(format_args!("{} has no tables", store.address()));
        }
        Report::Text => {
            let mut grid = Grid::new([("table", false), ("families", false), ("regions", true)]);
            for table in tables {
                let (families, regions) = (table.families.join(", "), table.regions.to_string());
                grid.push([table.name, families, regions]);
            }
            term::print(grid)?;
        }
    }
    Ok(())
}

fn print_description(table: TableDescription) -> Result {
    if table.families.is_empty() {
        term::warn("the families are not shown, since that takes the ADMIN or CREATE permission");
    } else {
        let mut families = Grid::new([("family", false), ("settings", false)]);
        for family in table.families {
            let settings = family
                .settings
                .iter()
                .map(|(name, value)| format!("{name}={value}"));
            families.push([family.name, Vec::from_iter(settings).join(" ")]);
        }
        term::print(format_args!("{families}\n\n"))?;
    }
    let titles = ["region", "start", "end", "server", "stored", "in memory"];
    let is_numeric = [true, false, false, false, true, true];
    let mut regions = Grid::new(titles.into_iter().zip(is_numeric));
    let size = |bytes: Option<u64>| bytes.map_or("?".into(), |bytes| HumanBytes(bytes).to_string());
    for (number, region) in (1..).zip(table.regions) {
        regions.push([
            term::grouped(number),
            escape_bytes(&region.start),
            escape_bytes(&region.end),
            region.server.unwrap_or_default(),
            size(region.stored_bytes),
            size(region.memory_bytes),
        ]);
    }
    Ok(term::print(regions)?)
}
