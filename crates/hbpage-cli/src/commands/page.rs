use std::convert::identity;

use hbpage::{At, Columns, Page, PageRequest, Table, export};

use crate::args::{LayoutArgs, QueryArgs, Words};
use crate::context::Context;
use crate::failure::Result;
use crate::grid::Grid;
use crate::raw_text;
use crate::term::{self, grouped, plural};

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    pub layout: LayoutArgs,

    /// Rows on a page, up to 10000 [default: 20]
    #[arg(long, value_name = "N")]
    pub size: Option<usize>,

    #[command(flatten)]
    pub place: WhichPage,

    /// Also count the matching rows
    #[arg(long)]
    pub total: bool,

    /// How to print the rows [default: table]
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<Format>,

    #[command(flatten)]
    pub query: QueryArgs,
}

#[derive(clap::Args, Default)]
#[group(multiple = false)]
pub struct WhichPage {
    /// Go on from the next or previous cursor of another page
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    cursor: Option<String>,

    /// The page with this number, counted from 1, or the last
    #[arg(long, value_name = "N|last", allow_negative_numbers = true)]
    page: Option<String>,

    /// Pass over this many rows first
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    offset: Option<u64>,

    /// The final --size rows, which needs no count
    #[arg(long)]
    tail: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Jsonl,
    Csv,
    Tsv,
}

impl Format {
    /// The export format that has the same lines, if there is one.
    pub fn of_lines(self) -> Option<export::Format> {
        match self {
            Self::Table | Self::Json => None,
            Self::Jsonl => Some(export::Format::JsonLines),
            Self::Csv => Some(export::Format::Csv),
            Self::Tsv => Some(export::Format::Tsv),
        }
    }
}

impl WhichPage {
    fn at(&self) -> Result<At> {
        Ok(match (&self.cursor, &self.page, self.offset) {
            (Some(cursor), ..) => At::Cursor(cursor.clone()),
            (_, Some(page), _) => At::page(page)?,
            (.., Some(offset)) => At::Offset(offset),
            _ if self.tail => At::Tail,
            _ => At::First,
        })
    }
}

impl Args {
    /// Whether rows must be counted or sorted, to find the page or for the total.
    pub fn passes_rows(&self) -> bool {
        let is_numbered = self.place.page.is_some() || self.place.offset.is_some();
        self.total || is_numbered || !self.query.0.sort.is_empty()
    }

    /// This command, for the page at a cursor. The total is left out, since it would be counted again.
    fn command(&self, context: &Context, cursor: &str) -> String {
        let mut words = Words(vec![term::program(), "page".into()]);
        words.0.extend(self.layout.words());
        words.0.extend_from_slice(context.flags());
        words.0.extend(self.query.words());
        words.flags("--size", self.size);
        let format = self
            .format
            .as_ref()
            .and_then(clap::ValueEnum::to_possible_value);
        words.flags("--format", format.as_ref().map(|format| format.get_name()));
        words.flags("--cursor", [cursor]);
        term::command(words.0)
    }
}

pub async fn run(args: Args, context: &Context) -> Result {
    let layout = args.layout.load()?;
    show(&args, &context.open()?.table(layout), context).await
}

/// Fetches a page and prints it, then says where it lies and how to go on.
pub async fn show(args: &Args, table: &Table, context: &Context) -> Result {
    let size = args.size.unwrap_or(PageRequest::DEFAULT_SIZE);
    let request = PageRequest::new(args.place.at()?)
        .size(size)
        .total(args.total);
    let (query, meter) = term::Meter::follow(args.query.query());
    let columns = table.columns(&query)?;
    let page = table.page(&query, request).await?;
    drop(meter);

    let format = args.format.unwrap_or(Format::Table);
    print(&page, &columns, format)?;
    let misfits = page.rows.iter().filter(|row| row.error().is_some()).count();
    if misfits > 0 {
        let rows = plural(misfits as u64, "row");
        term::warn(format_args!(
            "{rows} did not fit the layout; see `_key` and `_error`"
        ));
    }
    if !matches!(format, Format::Json) {
        term::note(position(&page, size));
        for (way, cursor) in [("previous", &page.prev), ("next", &page.next)] {
            if let Some(cursor) = cursor {
                term::note(format_args!("{way}: {}", args.command(context, cursor)));
            }
        }
    }
    Ok(())
}

fn print(page: &Page, columns: &Columns, format: Format) -> Result {
    let format = match (format, format.of_lines()) {
        (_, Some(format)) => format,
        (Format::Json, None) => return Ok(term::print_json(page)?),
        _ => {
            let fit = if raw_text::is_raw(columns.layout()) {
                raw_text::cut
            } else {
                identity
            };
            return Ok(term::print(Grid::of_rows(columns, &page.rows, fit))?);
        }
    };
    let mut data = Vec::new();
    export::write_rows(&mut data, format, columns, &page.rows)?;
    Ok(term::print_data(&data)?)
}

/// Such as "rows 41-60 of 1,234, page 3 of 62".
fn position(page: &Page, size: usize) -> String {
    let total = page.total.as_ref().map(|total| (total.rows, total.exact));
    let mut text = describe_span(page.offset, page.rows.len(), Some(size), total);
    if page.partial {
        text += "; the budget ran out before the page was full";
    } else if page.next.is_none() && !page.rows.is_empty() {
        text += " (the end)";
    }
    if let Some(as_of) = page.as_of {
        text += &format!(", counted at {as_of:.0}");
    }
    if let Some(synced) = page.synced {
        text += &format!(", synced at {synced:.0}");
    }
    text
}

/// Where `count` rows lie, as far as their offset and the total, exact or not, are known.
pub fn describe_span(
    offset: Option<u64>,
    count: usize,
    page_size: Option<usize>,
    total: Option<(u64, bool)>,
) -> String {
    let count = count as u64;
    let mut text = match (offset, count) {
        (Some(offset @ 1..), 0) => format!("no rows at offset {}", grouped(offset)),
        (_, 0) => "no rows".into(),
        (Some(offset), 1) => format!("row {}", grouped(offset + 1)),
        (Some(offset), _) => format!("rows {}-{}", grouped(offset + 1), grouped(offset + count)),
        (None, _) => plural(count, "row"),
    };
    let Some((rows, exact)) = total.filter(|&(rows, _)| rows > 0) else {
        return text;
    };
    let at_least = if exact { "" } else { "at least " };
    text += &format!(" of {at_least}{}", grouped(rows));
    if let (Some(offset), Some(size)) = (offset, page_size.map(|size| size as u64))
        && exact
        && count > 0
        && offset.is_multiple_of(size)
    {
        let (page, pages) = (grouped(offset / size + 1), grouped(rows.div_ceil(size)));
        text += &format!(", page {page} of {pages}");
    }
    text
}
