//! A page, as text ready for the screen.

use hbpage::{Columns, Page, Row, Versions, escape_bytes};
use unicode_width::UnicodeWidthStr;

use super::text;
use crate::grid::Grid;
use crate::{raw_text, term};

/// The bounds on a cell's greatest width, which is otherwise the screen's.
const CELL_WIDTH: (usize, usize) = (40, 120);

#[derive(Default)]
pub struct Sheet {
    pub titles: String,
    /// A line for each row.
    pub lines: Vec<String>,
    /// For each row, the lines that show all of it.
    pub details: Vec<Vec<String>>,
    /// The rows whose versions have not been asked for yet.
    pub unasked: Vec<Option<Row>>,
    pub next: Option<String>,
    pub prev: Option<String>,
    pub offset: Option<u64>,
    pub partial: bool,
    pub withheld: bool,
}

impl Sheet {
    pub fn new(page: Page, columns: &Columns, screen_width: usize) -> Self {
        // Long cells are cut, so that the columns after them stay in reach. The detail has them whole.
        let widest = screen_width.clamp(CELL_WIDTH.0, CELL_WIDTH.1);
        let cut = |cell: String| text::excerpt(&term::safe(&cell), 0, widest);
        let grid = Grid::of_rows(columns, &page.rows, cut);
        Self {
            titles: grid.titles(),
            lines: grid.body().collect(),
            details: page.rows.iter().map(detail).collect(),
            unasked: page.rows.into_iter().map(Some).collect(),
            next: page.next,
            prev: page.prev,
            offset: page.offset,
            partial: page.partial,
            withheld: page.withheld,
        }
    }

    pub fn width(&self) -> usize {
        let lines = self.lines.iter().chain([&self.titles]);
        lines.map(|line| line.width()).max().unwrap_or(0)
    }
}

/// The last section of a row's detail.
pub fn version_lines(row: &Row, versions: hbpage::Result<Versions>) -> Vec<String> {
    let mut lines = vec![String::new(), "Versions".into()];
    let versions = match versions {
        Ok(versions) => versions,
        Err(error) => {
            lines.push(format!("  cannot be read: {}", term::safe(error.message())));
            return lines;
        }
    };
    let mut grid = Grid::new([("", false); 3]);
    for cell in &versions.cells {
        let written = cell
            .written()
            .unwrap_or_else(|| cell.timestamp().to_string());
        let value = match cell.value() {
            (_, value) if value.is_null() => "(null)".into(),
            (Some(_), value) => row.columns().text(&value),
            (None, bytes) => raw_text::readable(&bytes.to_string()),
        };
        grid.push([cell.column(), written, value]);
    }
    lines.extend(grid.body().map(|line| format!("  {line}")));
    if !versions.is_complete {
        lines.push("  and more; `hbpage export --table NAME --cells` has all".into());
    }
    lines
}

fn detail(row: &Row) -> Vec<String> {
    let columns = row.columns();
    let mut fields: Vec<_> = (columns.iter().zip(row.values()))
        .map(|(field, value)| match value.is_null() {
            true => (field.name().to_owned(), "(null)".into()),
            false => (field.name().to_owned(), columns.text(&value)),
        })
        .collect();
    fields.extend(row.error().map(|error| ("_error".into(), error)));

    let mut key = vec![("whole".to_owned(), escape_bytes(row.key()))];
    let parts = row
        .key_fields()
        .into_iter()
        .filter(|(_, bytes)| *bytes != row.key());
    key.extend(parts.map(|(field, bytes)| (field.name().to_owned(), escape_bytes(bytes))));

    let mut cells: Vec<_> = (row.cells())
        .map(|(family, qualifier, value)| {
            let column = format!("{}:{}", escape_bytes(family), escape_bytes(qualifier));
            (column, raw_text::readable(&escape_bytes(value)))
        })
        .collect();
    let written = columns.layout().time_of(row.written()).map_or_else(
        || row.written().to_string(),
        |time| columns.text(&hbpage::Value::Timestamp(time)),
    );
    cells.push(("written".into(), written));

    let sections = [
        ("Fields", fields),
        ("Stored key", key),
        ("Stored cells", cells),
    ];
    let names = sections.iter().flat_map(|(_, entries)| entries);
    let widest = names.map(|(name, _)| name.width()).max();
    let name_width = widest.unwrap_or(0).min(30);
    let mut lines = Vec::new();
    for (title, entries) in sections {
        lines.extend([String::new(), title.into()]);
        lines.extend(entries.iter().map(|(name, value)| {
            let padding = " ".repeat(name_width.saturating_sub(name.width()));
            format!("  {}{padding}  {}", term::safe(name), term::safe(value))
        }));
    }
    lines
}
