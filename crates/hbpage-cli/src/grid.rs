//! Rows laid out in columns for a terminal.

use std::io::{self, IsTerminal};

use hbpage::{Columns, Kind, Row, Summary};
use unicode_width::UnicodeWidthStr;

use crate::{raw_text, term};

/// A longer cell pushes the rest of its own line to the right, instead of padding every other line.
const MAX_PADDED_WIDTH: usize = 120;

/// Terminal-safe cells under a line of titles.
pub struct Grid {
    columns: Vec<Column>,
    lines: Vec<Vec<String>>,
}

struct Column {
    title: String,
    is_numeric: bool,
    width: usize,
}

impl Grid {
    /// Takes each column's title, and whether it lines up on the right.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, bool)>) -> Self {
        let column = |(title, is_numeric)| {
            let title = term::safe(title).into_owned();
            Column {
                width: title.width(),
                title,
                is_numeric,
            }
        };
        Self {
            columns: columns.into_iter().map(column).collect(),
            lines: Vec::new(),
        }
    }

    /// The selected fields of the rows, and `_key` and `_error` if any of them is a misfit.
    /// `fit` may shorten each cell.
    pub fn of_rows(columns: &Columns, rows: &[Row], fit: impl Fn(String) -> String) -> Self {
        let errors: Vec<_> = rows.iter().map(Row::error).collect();
        let has_misfits = errors.iter().any(Option::is_some);
        let adds_key = has_misfits && !columns.iter().any(|field| field.name() == "_key");
        let mut titles =
            Vec::from_iter(columns.iter().map(|it| (it.name(), is_numeric(it.kind()))));
        titles.extend(adds_key.then_some(("_key", false)));
        titles.extend(has_misfits.then_some(("_error", false)));
        let mut grid = Self::new(titles);
        let shows_text = raw_text::is_raw(columns.layout()) && io::stdout().is_terminal();
        let readable = |cell: String| match shows_text {
            true => raw_text::readable(&cell),
            false => cell,
        };
        for (row, error) in rows.iter().zip(errors) {
            let key = (adds_key && error.is_some()).then(|| hbpage::escape_bytes(row.key()));
            let values = row.values();
            let cells = values.iter().map(|value| readable(columns.text(value)));
            grid.push(cells.chain(key).chain(error).map(&fit));
        }
        grid
    }

    pub fn of_groups(summary: &Summary) -> Self {
        let columns = summary.columns().iter();
        let mut grid =
            Self::new(columns.map(|column| (column.name.as_str(), is_numeric(column.kind))));
        for group in &summary.groups {
            grid.push(group.values().iter().map(|value| summary.text(value)));
        }
        grid
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells: Vec<_> =
            (cells.into_iter().map(|cell| term::safe(&cell).into_owned())).collect();
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            column.width = column.width.max(cell.width().min(MAX_PADDED_WIDTH));
        }
        self.lines.push(cells);
    }

    pub fn titles(&self) -> String {
        self.line(self.columns.iter().map(|column| &column.title))
    }

    pub fn body(&self) -> impl Iterator<Item = String> {
        self.lines.iter().map(|cells| self.line(cells))
    }

    fn line(&self, cells: impl IntoIterator<Item: AsRef<str>>) -> String {
        let mut line = String::new();
        for (column, cell) in self.columns.iter().zip(cells) {
            let cell = cell.as_ref();
            let padding = " ".repeat(column.width.saturating_sub(cell.width()));
            line.extend(match column.is_numeric {
                true => [&padding, cell, "  "],
                false => [cell, &padding, "  "],
            });
        }
        line.truncate(line.trim_end_matches(' ').len());
        line
    }
}

pub fn is_numeric(kind: Kind) -> bool {
    matches!(kind, Kind::Int | Kind::Float | Kind::Decimal)
}

impl std::fmt::Display for Grid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rule = self.line(self.columns.iter().map(|column| "-".repeat(column.width)));
        write!(f, "{}\n{rule}", self.titles())?;
        self.body().try_for_each(|line| write!(f, "\n{line}"))
    }
}

#[test]
fn wide_characters_and_numbers_line_up() {
    let mut grid = Grid::new([("note", false), ("n", true), ("end", false)]);
    for line in [
        ["月卡续费", "5", "a"],
        ["tab\t", "1200", "b"],
        ["", "", "c"],
    ] {
        grid.push(line.map(String::from));
    }
    let expected = "\
note         n  end
--------  ----  ---
月卡续费     5  a
tab\\t     1200  b
                c";
    assert_eq!(grid.to_string(), expected);
}
