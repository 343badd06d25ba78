use hbpage::{Summary, SummaryRequest, export};

use super::page::Format;
use crate::args::{self, LayoutArgs, QueryArgs};
use crate::context::Context;
use crate::failure::Result;
use crate::grid::Grid;
use crate::term::{self, plural};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    layout: LayoutArgs,

    #[command(flatten)]
    grouping: Grouping,

    /// How to print the groups
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,

    #[command(flatten)]
    query: QueryArgs,
}

#[derive(clap::Args)]
pub struct Grouping {
    /// Group by these fields; a time may take a step: at:minute, hour, day, week, month, quarter or year
    #[arg(long, value_name = "A,B:STEP")]
    by: Vec<String>,

    /// Add up these fields exactly; _size, a row's stored bytes, may be among them
    #[arg(long, value_name = "A,B")]
    sum: Vec<String>,

    /// Show the least value of these fields
    #[arg(long, value_name = "A,B")]
    min: Vec<String>,

    /// Show the greatest value of these fields
    #[arg(long, value_name = "A,B")]
    max: Vec<String>,

    /// Show the mean of these fields
    #[arg(long, value_name = "A,B")]
    avg: Vec<String>,

    /// Keep the N groups with the greatest first sum, or else the most rows
    #[arg(long, value_name = "N", value_parser = args::positive, allow_negative_numbers = true)]
    top: Option<usize>,
}

impl Grouping {
    pub fn request(&self) -> SummaryRequest {
        let mut request = self
            .top
            .into_iter()
            .fold(SummaryRequest::new(), SummaryRequest::top);
        request = self.by.iter().fold(request, SummaryRequest::by);
        request = self.sum.iter().fold(request, SummaryRequest::sum);
        request = self.min.iter().fold(request, SummaryRequest::min);
        request = self.max.iter().fold(request, SummaryRequest::max);
        self.avg.iter().fold(request, SummaryRequest::avg)
    }
}

pub async fn run(args: Args, context: &Context) -> Result {
    let layout = args.layout.load()?;
    let table = context.open()?.table(layout);
    let (query, meter) = term::Meter::follow(args.query.query());
    let summary = table.summary(&query, &args.grouping.request()).await?;
    drop(meter);
    match (args.format, args.format.of_lines()) {
        (_, Some(format)) => {
            let mut data = Vec::new();
            export::write_groups(&mut data, format, &summary)?;
            term::print_data(&data)?;
        }
        (Format::Json, None) => term::print_json(&summary)?,
        _ => term::print(Grid::of_groups(&summary))?,
    }
    caveats(&summary).for_each(term::warn);
    Ok(())
}

/// What a reader of the groups must know.
pub fn caveats(summary: &Summary) -> impl Iterator<Item = String> + use<> {
    let late =
        (!summary.exact).then(|| "the budget ran out, so these figures leave rows out".to_owned());
    let misfits = (summary.misfits > 0).then(|| {
        let rows = plural(summary.misfits, "row");
        format!("{rows} did not fit the layout; what could not be read counts as null")
    });
    late.into_iter().chain(misfits)
}
