//! Splits one record of CSV or TSV into cells.
//!
//! The `csv` crate does not say whether a cell was quoted, and here that decides between
//! null and empty, and between trimmed and literal.

use std::borrow::Cow;
use std::ops::Range;

/// Where a cell's content lies in its record.
pub(super) struct Cell {
    content: Range<usize>,
    pub quoting: Quoting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    Bare,
    Quoted,
    NeverClosed,
    TextAfterQuote,
}

impl Cell {
    /// A quoted cell as it stands, and a bare one trimmed, which is `None` if nothing remains.
    pub fn text<'a>(&self, record: &'a str) -> Option<Cow<'a, str>> {
        let content = &record[self.content.clone()];
        match self.quoting {
            Quoting::Bare => Some(content.trim())
                .filter(|text| !text.is_empty())
                .map(Cow::Borrowed),
            _ if content.contains('"') => Some(content.replace("\"\"", "\"").into()),
            _ => Some(content.into()),
        }
    }

    pub fn is_empty(&self, record: &str) -> bool {
        self.text(record).is_none_or(|text| text.is_empty())
    }

    pub fn fault(&self) -> Option<&'static str> {
        match self.quoting {
            Quoting::Bare | Quoting::Quoted => None,
            Quoting::NeverClosed => Some("its opening quote is never closed"),
            Quoting::TextAfterQuote => Some(
                "text follows its closing quote; inside a quoted cell, write a quote twice (\"\")",
            ),
        }
    }
}

/// Fills `cells` with the first record of `bytes`, and gives the place of the line end after it.
/// With no line end, all of `bytes` is the record.
pub(super) fn split(bytes: &[u8], separator: u8, cells: &mut Vec<Cell>) -> Option<usize> {
    let is_padding = |byte: u8| matches!(byte, b' ' | b'\t') && byte != separator;
    let skip_padding = |from: usize| {
        from + bytes[from..]
            .iter()
            .take_while(|&&byte| is_padding(byte))
            .count()
    };
    let end_of_cell = |from: usize| {
        memchr::memchr3(separator, b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |n| from + n)
    };
    cells.clear();
    let mut start = 0;
    loop {
        start = skip_padding(start);
        let (content, quoting, end) = if bytes.get(start) != Some(&b'"') {
            let end = end_of_cell(start);
            (start..end, Quoting::Bare, end)
        } else if let Some(close) = closing_quote(bytes, start + 1) {
            let after = skip_padding(close + 1);
            match end_of_cell(after) {
                end if end == after => (start + 1..close, Quoting::Quoted, end),
                end => (start + 1..close, Quoting::TextAfterQuote, end),
            }
        } else {
            (start + 1..bytes.len(), Quoting::NeverClosed, bytes.len())
        };
        if cells.len() < MAX_CELLS {
            cells.push(Cell { content, quoting });
        } else {
            // One cell that is not empty stands for the surplus, so that the record is refused.
            cells[MAX_CELLS - 1] = Cell {
                content: 0..end,
                quoting: Quoting::Quoted,
            };
        }
        if *bytes.get(end)? != separator {
            return Some(end);
        }
        start = end + 1;
    }
}

/// More than a layout can have fields, and few enough that a line of separators costs little memory.
const MAX_CELLS: usize = 1 << 17;

fn closing_quote(bytes: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let quote = from + memchr::memchr(b'"', &bytes[from..])?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}
