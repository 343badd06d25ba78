//! Splits one record of CSV or TSV into cells.
//!
//! The `csv` crate does not say whether a cell was quoted, and here that decides between
//! null and empty, and between trimmed and literal.

use std::borrow::Cow;
use std::ops::Range;

use super::spreadsheet;

pub(super) const HIVE_DELIMITER: char = '\x01';
pub(super) const HIVE_NULL: &str = r"\N";

/// The characters that divide and enclose cells.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: char,
    /// An ASCII character, or `None` if no cell is quoted.
    pub quote: Option<char>,
    /// An ASCII character that counts inside quotes or, if there are none, everywhere.
    pub escape: Option<char>,
    /// Whether a database wrote it, as Hive does: spaces are data, and only `\N` is null.
    pub is_dump: bool,
    /// Whether quoted cells may be guarded for a spreadsheet.
    pub is_for_excel: bool,
}

impl Dialect {
    pub fn new(delimiter: char, quote: Option<char>) -> Self {
        Self {
            delimiter,
            quote,
            escape: None,
            is_dump: false,
            is_for_excel: false,
        }
    }
}

/// Where a cell's content lies in its record.
pub(super) struct Cell {
    content: Range<usize>,
    quoting: Quoting,
    dialect: Dialect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    Bare,
    Quoted(char),
    NeverClosed,
    TextAfterQuote,
}

impl Cell {
    /// A quoted cell as it stands, and a bare one trimmed, which is `None` if nothing remains.
    pub fn text<'a>(&self, record: &'a str) -> Option<Cow<'a, str>> {
        let (content, dialect) = (self.content(record), &self.dialect);
        match self.quoting {
            Quoting::Bare if dialect.is_dump => {
                let escape = dialect.escape.filter(|_| dialect.quote.is_none());
                (content != HIVE_NULL).then(|| match escape {
                    Some(escape) if content.contains(escape) => unescaped(content, escape).into(),
                    _ => content.into(),
                })
            }
            Quoting::Bare => {
                let text = Some(content.trim()).filter(|text| !text.is_empty())?;
                let literal = dialect.quote.and_then(|_| spreadsheet::literal(text));
                Some(literal.unwrap_or(text).into())
            }
            Quoting::Quoted(quote) => {
                let text = unquoted(content, quote, dialect.escape.unwrap_or(quote));
                let inner = spreadsheet::unguarded(&text).filter(|_| dialect.is_for_excel);
                Some(inner.map(str::to_owned).map_or(text, Cow::Owned))
            }
            _ => Some(content.into()),
        }
    }

    /// The cell as it is spelled, without its quotes.
    pub fn content<'a>(&self, record: &'a str) -> &'a str {
        &record[self.content.clone()]
    }

    pub fn is_bare(&self) -> bool {
        self.quoting == Quoting::Bare
    }

    pub fn is_quoted(&self) -> bool {
        matches!(self.quoting, Quoting::Quoted(_))
    }

    /// Whether the cell is this text, with no quotes.
    pub fn is_spelled(&self, record: &str, text: &str) -> bool {
        self.is_bare() && self.content(record).trim() == text
    }

    pub fn is_empty(&self, record: &str) -> bool {
        self.content.is_empty() || self.is_spelled(record, "")
    }

    pub fn ends_with(&self, record: &[u8], byte: u8) -> bool {
        record[self.content.clone()].last() == Some(&byte)
    }

    pub fn fault(&self) -> Option<&'static str> {
        match self.quoting {
            Quoting::Bare | Quoting::Quoted(_) => None,
            Quoting::NeverClosed => Some(
                "its opening quote is never closed; if quotes are only text here, use <option:quote none>",
            ),
            Quoting::TextAfterQuote => Some(
                "text follows its closing quote; inside a quoted cell, write a quote twice (\"\"), \
                 or if quotes are only text here, use <option:quote none>",
            ),
        }
    }
}

/// The content of a quoted cell. An escape that stands before anything else than a quote or
/// itself is text, as Spark reads it.
fn unquoted(content: &str, quote: char, escape: char) -> Cow<'_, str> {
    if memchr::memchr2(quote as u8, escape as u8, content.as_bytes()).is_none() {
        return content.into();
    }
    let (mut text, mut rest) = (String::with_capacity(content.len()), content);
    while let Some(at) = memchr::memchr2(quote as u8, escape as u8, rest.as_bytes()) {
        let is_pair = rest[at + 1..].starts_with([quote, escape]);
        let kept = at + usize::from(is_pair);
        text.extend([&rest[..at], &rest[kept..=kept]]);
        rest = &rest[kept + 1..];
    }
    (text + rest).into()
}

/// A cell of Hive's text. MySQL and PostgreSQL have the same form, with more letters.
fn unescaped(content: &str, escape: char) -> String {
    let (mut text, mut rest) = (String::with_capacity(content.len()), content.chars());
    while let Some(next) = rest.next() {
        text.push(match (next == escape).then(|| rest.next()).flatten() {
            None => next,
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('b') => '\x08',
            Some('v') => '\x0B',
            Some('f') => '\x0C',
            Some('0') => '\0',
            Some(escaped) => escaped,
        });
    }
    text
}

/// Fills `cells` with the first record of `bytes`, and gives the place of the line end after it.
/// With no line end, all of `bytes` is the record.
pub(super) fn split(bytes: &[u8], dialect: Dialect, cells: &mut Vec<Cell>) -> Option<usize> {
    let mut encoded = [0; 4];
    let delimiter = dialect.delimiter.encode_utf8(&mut encoded).as_bytes();
    let is_padding = |byte: u8| matches!(byte, b' ' | b'\t') && byte != delimiter[0];
    let skip_padding = |from: usize| {
        from + bytes[from..]
            .iter()
            .take_while(|&&byte| is_padding(byte))
            .count()
    };
    let bare_escape = dialect.escape.filter(|_| dialect.quote.is_none());
    let is_escaped = |before: &[u8]| {
        let run = |escape| {
            before
                .iter()
                .rev()
                .take_while(move |&&it| it == escape as u8)
        };
        bare_escape.is_some_and(|escape| run(escape).count() % 2 == 1)
    };
    let end_of_cell = |from: usize| {
        let rest = &bytes[from..];
        // Other characters may begin with the same byte as a delimiter beyond ASCII.
        let end = memchr::memchr3_iter(delimiter[0], b'\n', b'\r', rest).find(|&n| {
            (rest[n].is_ascii() || rest[n..].starts_with(delimiter)) && !is_escaped(&rest[..n])
        });
        end.map_or(bytes.len(), |n| from + n)
    };
    cells.clear();
    let mut start = 0;
    loop {
        if !dialect.is_dump {
            start = skip_padding(start);
        }
        let quote = (dialect.quote).filter(|&quote| bytes.get(start) == Some(&(quote as u8)));
        let closed = quote.map(|quote| {
            let escape = dialect.escape.unwrap_or(quote);
            (
                quote,
                closing_quote(bytes, quote as u8, escape as u8, start + 1),
            )
        });
        let (content, quoting, end) = match closed {
            None => {
                let end = end_of_cell(start);
                (start..end, Quoting::Bare, end)
            }
            Some((quote, Some(close))) => {
                let after = skip_padding(close + 1);
                match end_of_cell(after) {
                    end if end == after => (start + 1..close, Quoting::Quoted(quote), end),
                    end => (start + 1..close, Quoting::TextAfterQuote, end),
                }
            }
            Some((_, None)) => (start + 1..bytes.len(), Quoting::NeverClosed, bytes.len()),
        };
        if cells.len() < MAX_CELLS {
            cells.push(Cell {
                content,
                quoting,
                dialect,
            });
        } else {
            // One cell that is not empty stands for the surplus, so that the record is refused.
            cells[MAX_CELLS - 1] = Cell {
                content: 0..end,
                quoting: Quoting::Quoted('"'),
                dialect,
            };
        }
        if *bytes.get(end)? != delimiter[0] {
            return Some(end);
        }
        start = end + delimiter.len();
    }
}

/// More than a layout can have fields, and few enough that a line of delimiters costs little memory.
const MAX_CELLS: usize = 1 << 17;

fn closing_quote(bytes: &[u8], quote: u8, escape: u8, mut from: usize) -> Option<usize> {
    loop {
        let at = from + memchr::memchr2(quote, escape, bytes.get(from..)?)?;
        if bytes[at] == quote && bytes.get(at + 1) != Some(&quote) {
            return Some(at);
        }
        from = at + 2;
    }
}
