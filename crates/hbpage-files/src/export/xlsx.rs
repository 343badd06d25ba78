//! Excel workbooks.
//!
//! A value is a number or a date only where Excel keeps all of it; otherwise it is text.

use std::collections::HashMap;
use std::io;

use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Field, Kind, Row, Value, escape_bytes, panics};
use jiff::civil::{Date, DateTime, Time};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::encoder::{Encoded, Encoder, Output, Sink, refusal};
use super::piece::{Piece, PieceSize};

/// The rows of a sheet, less the header.
const MAX_ROWS: u32 = 1_048_575;
/// Excel keeps this many digits of a number.
const MAX_DIGITS: usize = crate::load::spreadsheet::DIGITS;
/// Excel's day 0, which holds from March 1900, after the leap day that it invents.
const DAY_ZERO: DateTime = DateTime::constant(1899, 12, 30, 0, 0, 0, 0);
const FIRST_DAY: Date = Date::constant(1900, 3, 1);
const ROWS_SHEET: usize = 0;
const MISFITS_SHEET: usize = 1;

/// The library takes cells one by one, so the rows reach the sink as they are.
pub(super) struct XlsxEncoder(pub Columns);

impl Encoder for XlsxEncoder {
    fn encode(&self, rows: Vec<StoredRow>) -> io::Result<Encoded> {
        let measure = |row: &Row| Ok((row.stored().size(), row.error()));
        let mut encoded = Encoded::new(rows, &self.0, measure)?;
        encoded.body.rows = (0..encoded.rows.len()).map(|at| encoded.row(at)).collect();
        Ok(encoded)
    }

    fn piece_size(&self) -> PieceSize {
        PieceSize {
            rows: usize::MAX,
            bytes: 1 << 20,
            may_end_early: true,
        }
    }

    fn pack(&self, _: &mut Piece) -> io::Result<()> {
        Ok(())
    }

    fn sink(&self) -> Box<dyn Sink> {
        Box::new(XlsxSink::new(&self.0))
    }
}

struct XlsxSink {
    columns: Columns,
    book: Workbook,
    styles: Styles,
    rows: u32,
    misfits: u32,
}

impl XlsxSink {
    fn new(columns: &Columns) -> Self {
        Self {
            columns: columns.clone(),
            book: Workbook::new(),
            styles: Styles::default(),
            rows: 0,
            misfits: 0,
        }
    }

    fn start(&mut self, out: &dyn Output) -> Result<(), XlsxError> {
        if let Some(directory) = out.directory() {
            self.book.set_tempdir(directory)?;
        }
        let columns = self
            .columns
            .iter()
            .map(|field| (field.name(), width(field)));
        add_sheet(&mut self.book, "Rows", columns)
    }

    fn add_row(&mut self, row: &Row) -> io::Result<()> {
        if self.rows == MAX_ROWS {
            return Err(refusal(
                "an xlsx sheet holds 1,048,575 rows under its header, and the query has more; \
                 narrow it, or",
            ));
        }
        self.rows += 1;
        let sheet = self.book.worksheet_from_index(ROWS_SHEET).map_err(to_io)?;
        let mut failure = None;
        let error = row.decode(|index, value| {
            let place = (self.rows, u16::try_from(index).unwrap_or(u16::MAX));
            if let Err(cause) = write_cell(sheet, place, &value, &self.columns, &mut self.styles) {
                failure.get_or_insert((index, cause));
            }
        });
        match failure {
            None => {}
            Some((index, XlsxError::MaxStringLengthExceeded)) => {
                let field = self.columns.iter().nth(index).map_or("", Field::name);
                return Err(refusal(format_args!(
                    "field `{field}` of row {} is longer than the 32,767 characters of an xlsx \
                     cell; leave it out with <option:select>, or",
                    escape_bytes(row.key())
                )));
            }
            Some((_, cause)) => return Err(to_io(cause)),
        }
        error.map_or(Ok(()), |error| self.add_misfit(row, &error).map_err(to_io))
    }

    /// Misfits get a sheet of their own, since the first one's header cannot be changed.
    fn add_misfit(&mut self, row: &Row, error: &str) -> Result<(), XlsxError> {
        if self.misfits == 0 {
            let columns = [("row", 10), ("_key", 40), ("_error", 80)];
            add_sheet(&mut self.book, "Misfits", columns.into_iter())?;
        }
        self.misfits += 1;
        let sheet = self.book.worksheet_from_index(MISFITS_SHEET)?;
        sheet.write_number(self.misfits, 0, self.rows + 1)?;
        sheet.write_string(self.misfits, 1, escape_bytes(row.key()))?;
        sheet.write_string(self.misfits, 2, error)?;
        Ok(())
    }

    fn save(&mut self, out: &mut dyn Output) -> Result<(), XlsxError> {
        let last_column = u16::try_from(self.columns.len().saturating_sub(1)).unwrap_or(u16::MAX);
        let sheet = self.book.worksheet_from_index(ROWS_SHEET)?;
        sheet.autofilter(0, 0, self.rows, last_column)?;
        let mut out = io::BufWriter::with_capacity(64 << 10, out);
        self.book.save_to_writer(&mut out)?;
        Ok(io::Write::flush(&mut out)?)
    }

    /// Runs `work` on a started workbook. The library panics when it cannot write its
    /// temporary file, as on a full disk.
    fn guarded<T>(
        &mut self,
        out: &mut dyn Output,
        work: impl FnOnce(&mut Self, &mut dyn Output) -> io::Result<T>,
    ) -> io::Result<T> {
        let outcome = panics::contain(|| {
            if self.book.worksheets().is_empty() {
                self.start(out).map_err(to_io)?;
            }
            work(self, out)
        });
        outcome.unwrap_or_else(|panic| {
            let cause = os_error_in(&panic).map_or(panic, |cause| cause.to_string());
            Err(io::Error::other(format!(
                "the sheet's temporary file could not be written: {cause}; is the disk full?"
            )))
        })
    }
}

/// The system's error that a panic's message quotes, as in `Os { code: 28, … }`.
fn os_error_in(panic: &str) -> Option<io::Error> {
    let (code, _) = panic.split_once("Os { code: ")?.1.split_once(',')?;
    code.parse().ok().map(io::Error::from_raw_os_error)
}

/// A workbook is one zip archive, written at the end: it cannot be resumed.
impl Sink for XlsxSink {
    fn write(&mut self, piece: &Piece, out: &mut dyn Output) -> io::Result<()> {
        let mut rows = (piece.parts.iter()).flat_map(|(body, rows)| &body.rows[rows.clone()]);
        self.guarded(out, |sink, _| rows.try_for_each(|row| sink.add_row(row)))
    }

    fn finish(&mut self, out: &mut dyn Output) -> io::Result<()> {
        self.guarded(out, |sink, out| sink.save(out).map_err(to_io))
    }

    fn state(&self) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn restore(&mut self, _state: &[u8], _written: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

fn to_io(cause: XlsxError) -> io::Error {
    match cause {
        XlsxError::IoError(cause) => cause,
        other => io::Error::other(other.to_string()),
    }
}

fn add_sheet<'a>(
    book: &mut Workbook,
    name: &str,
    columns: impl Iterator<Item = (&'a str, u16)>,
) -> Result<(), XlsxError> {
    let sheet = book.add_worksheet_with_constant_memory()?;
    sheet.set_name(name)?.set_freeze_panes(1, 0)?;
    let bold = Format::new().set_bold();
    for (column, (title, width)) in (0..=u16::MAX).zip(columns) {
        sheet.set_column_width(column, width)?;
        sheet.write_string_with_format(0, column, title, &bold)?;
    }
    Ok(())
}

/// In characters: a date or number that does not fit its column shows as `####`.
fn width(field: &Field) -> u16 {
    match field.kind() {
        Kind::Bool | Kind::Date => 12,
        Kind::Timestamp | Kind::Bytes => 24,
        Kind::Text | Kind::Int | Kind::Float | Kind::Decimal => 20,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Style {
    Fixed { scale: usize },
    Day,
    Second,
    Millisecond,
}

#[derive(Default)]
struct Styles(HashMap<Style, Format>);

impl Styles {
    fn get(&mut self, style: Style) -> &Format {
        self.0.entry(style).or_insert_with(|| {
            Format::new().set_num_format(match style {
                Style::Fixed { scale: 0 } => "0".to_owned(),
                Style::Fixed { scale } => format!("0.{}", "0".repeat(scale)),
                Style::Day => "yyyy-mm-dd".to_owned(),
                Style::Second => "yyyy-mm-dd hh:mm:ss".to_owned(),
                Style::Millisecond => "yyyy-mm-dd hh:mm:ss.000".to_owned(),
            })
        })
    }
}

fn write_cell(
    sheet: &mut Worksheet,
    (row, column): (u32, u16),
    value: &Value<'_>,
    columns: &Columns,
    styles: &mut Styles,
) -> Result<(), XlsxError> {
    let is_id = || {
        columns
            .iter()
            .nth(column.into())
            .is_some_and(Field::json_string)
    };
    match value {
        Value::Null => return Ok(()),
        Value::Bool(flag) => sheet.write_boolean(row, column, *flag),
        Value::Float(number) if number.is_finite() => sheet.write_number(row, column, *number),
        Value::Int(_) if is_id() => sheet.write_string(row, column, columns.text(value)),
        _ => match as_number(value, columns) {
            Some((number, style)) => {
                sheet.write_number_with_format(row, column, number, styles.get(style))
            }
            None => sheet.write_string(row, column, columns.text(value)),
        },
    }
    .map(drop)
}

/// The number that stands for `value` in Excel, if one does so exactly.
fn as_number(value: &Value<'_>, columns: &Columns) -> Option<(f64, Style)> {
    match value {
        Value::Int(int) => (int.unsigned_abs() < 10_u64.pow(MAX_DIGITS as u32))
            .then_some((*int as f64, Style::Fixed { scale: 0 })),
        Value::Decimal(decimal) => {
            let (text, scale) = (decimal.as_str(), decimal.scale());
            let fits = text.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS;
            fits.then_some((text.parse().ok()?, Style::Fixed { scale }))
        }
        Value::Date(date) => Some((serial(date.to_datetime(Time::midnight()))?, Style::Day)),
        Value::Timestamp(instant) => {
            let local = columns.layout().timezone().to_datetime(*instant);
            let style = match local.subsec_nanosecond() {
                0 => Style::Second,
                nanoseconds if nanoseconds % 1_000_000 == 0 => Style::Millisecond,
                _ => return None,
            };
            Some((serial(local)?, style))
        }
        _ => None,
    }
}

fn serial(time: DateTime) -> Option<f64> {
    (time.date() >= FIRST_DAY).then(|| time.duration_since(DAY_ZERO).as_secs_f64() / 86_400.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::export::tests::{columns, row};

    #[test]
    fn the_row_after_the_last_of_a_sheet_is_refused() {
        let columns = columns(&["id"]);
        let (mut sink, row) = (XlsxSink::new(&columns), row(&columns, "k", &[]));
        sink.rows = MAX_ROWS - 1;
        let mut add_row = || sink.guarded(&mut Vec::new(), |sink, _| sink.add_row(&row));
        add_row().unwrap();
        let refusal = add_row().unwrap_err();
        assert!(refusal.to_string().contains("1,048,575 rows"));
    }
}
