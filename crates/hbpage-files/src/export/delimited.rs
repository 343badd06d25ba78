//! Rows as lines of CSV or TSV.
//!
//! The `csv` crate cannot quote one cell and not the next, which is how the empty string is
//! told from null.

use std::io::{self, BufRead};

use hbpage_model::row::Receiver;
use hbpage_model::{Columns, Field, Kind, Row, Value, escape_bytes};
use jiff::tz::TimeZone;

use super::Format;
use super::encoder::Encoding;
use crate::load::spreadsheet::{self, looks_like_formula};

const BYTE_ORDER_MARK: &str = "\u{FEFF}";

#[derive(Clone)]
pub(super) struct Delimited {
    columns: Columns,
    cells: Cells,
    misfit_columns: &'static [&'static str],
}

impl Delimited {
    pub fn new(encoding: Encoding, columns: &Columns) -> Self {
        Self {
            columns: columns.clone(),
            cells: Cells {
                for_excel: encoding.for_excel,
                escape: encoding.escape.map(|escape| escape as u8),
                ..Cells::new(encoding.format)
            },
            misfit_columns: columns.misfit_names(),
        }
    }

    /// A wide header names the misfit columns.
    pub fn header(&self, is_wide: bool, out: &mut Vec<u8>) {
        if self.cells.for_excel {
            out.extend_from_slice(BYTE_ORDER_MARK.as_bytes());
        }
        let extra = self.misfit_columns.iter().copied().filter(|_| is_wide);
        let names = self.columns.names().chain(extra);
        for (index, name) in names.enumerate() {
            if index > 0 {
                out.push(self.cells.separator);
            }
            self.cells.text(name, out);
        }
        out.push(b'\n');
    }

    /// Appends the row's line, without its end. Only a misfit's has the misfit columns.
    pub fn row(&self, row: &Row, out: &mut Vec<u8>) -> Option<String> {
        let start = out.len();
        let error = row.hand_to(&mut Line { format: self, out });
        out.pop();
        // Most readers would skip a lone null as a blank line.
        if out.len() == start {
            out.extend_from_slice(b"\"\"");
        }
        for name in self.misfit_columns.iter().filter(|_| error.is_some()) {
            out.push(self.cells.separator);
            if let Value::Text(text) = row.misfit_value(name, error.as_deref()) {
                self.cells.text(&text, out);
            }
        }
        error
    }

    /// Reads into `out` the line of one row, which may hold line breaks. False at the end.
    pub fn read_line(&self, earlier: &mut dyn BufRead, out: &mut Vec<u8>) -> io::Result<bool> {
        let mut quotes = 0;
        out.clear();
        loop {
            let start = out.len();
            if earlier.read_until(b'\n', out)? == 0 {
                return Ok(false);
            }
            let line = &out[start..];
            let is_escaped = |at: usize| {
                let before = line[..at].iter().rev();
                before
                    .take_while(|&&it| Some(it) == self.cells.escape)
                    .count()
                    % 2
                    == 1
            };
            quotes += (memchr::memchr_iter(b'"', line).filter(|&at| !is_escaped(at))).count();
            if quotes % 2 == 0 {
                return Ok(true);
            }
        }
    }

    /// Appends a sound row's line, with empty misfit columns before its end.
    pub fn widen(&self, line: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&line[..line.len() - 1]);
        out.extend(self.misfit_columns.iter().map(|_| self.cells.separator));
        out.push(b'\n');
    }
}

/// Writes each cell with a separator after it.
struct Line<'o> {
    format: &'o Delimited,
    out: &'o mut Vec<u8>,
}

impl Receiver<'_> for Line<'_> {
    #[inline]
    fn take_stored(&mut self, field: &Field, stored: &[u8]) -> bool {
        let (cells, start) = (self.format.cells, self.out.len());
        if !field.write_plain(stored, self.out) {
            return false;
        }
        if (cells.for_excel || cells.escape.is_some()) && cells.alters(field, &self.out[start..]) {
            self.out.truncate(start);
            return false;
        }
        self.out.push(cells.separator);
        true
    }

    fn take(&mut self, _: usize, _: &Field, value: Value<'_>) {
        let Delimited { columns, cells, .. } = self.format;
        cells.value(&value, columns.layout().timezone(), self.out);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cells {
    separator: u8,
    for_excel: bool,
    /// What stands before a quote inside quotes, if not a second one.
    escape: Option<u8>,
}

impl Cells {
    pub fn new(format: Format) -> Self {
        Self {
            separator: if format == Format::Tsv { b'\t' } else { b',' },
            for_excel: false,
            escape: None,
        }
    }

    /// Appends a cell and a separator.
    #[inline]
    pub fn value(self, value: &Value<'_>, zone: &TimeZone, out: &mut Vec<u8>) {
        let start = out.len();
        match value {
            Value::Text(text) => self.text(text, out),
            Value::Bytes(bytes) => self.text(&escape_bytes(bytes), out),
            Value::Int(_) | Value::Decimal(_) if self.for_excel => {
                value.write_text(zone, out);
                if has_too_many_digits(&out[start..]) {
                    literal(&out.split_off(start), out);
                }
            }
            _ => value.write_text(zone, out),
        }
        out.push(self.separator);
    }

    /// Whether the options may spell a value otherwise than as these plain bytes.
    fn alters(self, field: &Field, plain: &[u8]) -> bool {
        let needs_guard = |text| looks_like_formula(text) || spreadsheet::is_converted(text);
        match (self.escape, field.kind()) {
            (Some(escape), _) => plain.contains(&escape),
            (None, Kind::Text) => str::from_utf8(plain).is_ok_and(needs_guard),
            (None, Kind::Int | Kind::Decimal) => has_too_many_digits(plain),
            (None, _) => false,
        }
    }

    fn text(self, text: &str, out: &mut Vec<u8>) {
        let disarm = self.for_excel && looks_like_formula(text);
        if self.for_excel && !disarm && spreadsheet::is_converted(text) {
            return literal(text.as_bytes(), out);
        }
        // Readers differ on what an escape means outside quotes.
        let has_escape = self.escape.is_some_and(|it| text.as_bytes().contains(&it));
        if !disarm && !has_escape && !needs_quotes(text) {
            return out.extend_from_slice(text.as_bytes());
        }
        out.extend_from_slice(if disarm { b"\"'" } else { b"\"" });
        let (text, escape, mut copied) = (text.as_bytes(), self.escape.unwrap_or(b'"'), 0);
        for at in memchr::memchr2_iter(b'"', escape, text) {
            out.extend_from_slice(&text[copied..at]);
            out.push(escape);
            copied = at;
        }
        out.extend_from_slice(&text[copied..]);
        out.push(b'"');
    }
}

/// Appends `="text"` as a quoted cell: a formula that a spreadsheet shows as `text`.
fn literal(text: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&[br#""="""#, text, br#"""""#].concat());
}

/// Whether a spreadsheet would round this number.
fn has_too_many_digits(number: &[u8]) -> bool {
    let significant = number.iter().skip_while(|it| !matches!(it, b'1'..=b'9'));
    significant.filter(|it| it.is_ascii_digit()).count() > spreadsheet::DIGITS
}

/// Whether a reader that trims cells, or guesses the separator, could read `text` otherwise.
fn needs_quotes(text: &str) -> bool {
    let special = |byte| matches!(byte, b'"' | b',' | b';' | b'\t' | b'\r' | b'\n');
    // Folded rather than cut short, so that it compiles to vector instructions.
    text.bytes()
        .fold(text.is_empty(), |found, byte| found | special(byte))
        || text.starts_with(|c: char| c.is_whitespace() || c == '\u{FEFF}')
        || text.ends_with(char::is_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(text: &str, for_excel: bool) -> String {
        let mut out = Vec::new();
        Cells {
            for_excel,
            ..Cells::new(Format::Csv)
        }
        .text(text, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn only_what_a_reader_could_mistake_is_quoted() {
        for plain in ["a", "a b", "=1+1", "用户", "it's", "\\x00"] {
            assert_eq!(cell(plain, false), plain);
        }
        for quoted in [
            "",
            " a",
            "a ",
            "a\u{3000}",
            "\u{FEFF}a",
            "a,b",
            "a;b",
            "a\tb",
            "a\rb",
            "a\nb",
        ] {
            assert_eq!(cell(quoted, false), format!("\"{quoted}\""));
        }
        assert_eq!(cell("\"a\"b", false), "\"\"\"a\"\"b\"");
    }

    #[test]
    fn formulas_are_disarmed_for_excel() {
        for formula in [
            "=1+1", "+1", "-1+2", "@SUM(A1)", "\t1", "\r1", "  =A1", "＝A1",
        ] {
            assert_eq!(cell(formula, true), format!("\"'{formula}\""));
        }
        assert_eq!(cell("a=b", true), "a=b");
    }
}
