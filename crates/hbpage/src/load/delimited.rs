//! CSV and TSV: finding the header, then reading the records under it.

use super::cells::{self, Cell};
use super::extras::Extras;
use super::names::{self, MISFIT, Names, Slot};
use super::records::Record;
use super::text::{Text, fault_at};
use crate::raw::RowWrite;
use crate::{Error, ErrorKind, Field, Result, Value};

/// The last wins a tie, as in a header of one column.
const SEPARATORS: [u8; 4] = *b"|;\t,";
/// How many lines that are not blank may stand above the header.
const MAX_TITLE_LINES: usize = 30;
const MAX_TITLE_BYTES: usize = 1 << 20;

pub(super) fn read(
    text: &mut Text,
    names: &Names<'_>,
    extras: &mut Extras,
    mut take: impl FnMut(Record<'_>) -> Result<()>,
) -> Result<Vec<String>> {
    let Some((header, titles)) = find_header(text, names)? else {
        return Ok(vec![format!("{} is empty", text.name())]);
    };
    if let Some(fault) = header.fault(extras) {
        return Err(fault_at(text.name(), header.line, fault));
    }
    if let Some(title) = titles.iter().find(|title| header.fits(&title.text)) {
        let fault = format!(
            "this record stands above the header on line {}; move the header to the top",
            header.line
        );
        return Err(fault_at(text.name(), title.line, fault));
    }
    let mut cells = Vec::new();
    while let Some(piece) = text.next(|bytes| cells::split(bytes, header.separator, &mut cells))? {
        let write = match piece.text() {
            Ok(record) => match header.encode(record, &cells) {
                Err(_) if header.is_filler(record, &cells) => continue,
                write => write,
            },
            Err(fault) => Err(fault),
        };
        take(Record {
            line: piece.line,
            bytes: piece.bytes,
            header: Some(header.text.as_bytes()),
            write,
        })?;
    }
    Ok(header.warnings(&titles))
}

/// A line taken as a header.
struct Header<'a> {
    names: &'a Names<'a>,
    line: u64,
    text: String,
    separator: u8,
    columns: Vec<(String, Slot)>,
}

/// The first line that names every key field, and the lines above it. `None` if the input is blank.
fn find_header<'a>(
    text: &mut Text,
    names: &'a Names<'a>,
) -> Result<Option<(Header<'a>, Vec<Header<'a>>)>> {
    let mut above: Vec<Header<'a>> = Vec::new();
    let mut unreadable = None;
    while above.len() <= MAX_TITLE_LINES
        && above
            .last()
            .is_none_or(|title| title.text.len() <= MAX_TITLE_BYTES)
        && let Some(piece) = text.next_line()?
    {
        let (line, content) = (piece.line, String::from_utf8_lossy(piece.bytes));
        if content
            .chars()
            .all(|c| c.is_whitespace() || "\",;|".contains(c))
        {
            continue;
        }
        if content.trim_start().starts_with("{\"") {
            let fault = "this is JSON, but not all that comes before it is; \
                         remove that, or use --format jsonl";
            return Err(fault_at(text.name(), line, fault));
        }
        if unreadable.is_none() {
            unreadable = piece.text().err().map(|fault| (line, fault));
        }
        let readings = SEPARATORS.map(|separator| Header::new(names, line, &content, separator));
        let best = readings
            .into_iter()
            .max_by_key(|header| (header.known(), header.columns.len()));
        match best {
            Some(header) if header.missing(true).is_empty() => return Ok(Some((header, above))),
            title => above.extend(title),
        }
    }
    let Some(nearest) = above.iter().rev().max_by_key(|header| header.known()) else {
        return Ok(None);
    };
    Err(match (nearest.known(), unreadable) {
        (_, Some((line, fault))) => fault_at(text.name(), line, fault),
        (0, None) => Error::new(
            ErrorKind::Record,
            format!(
                "{} has no header; its first line should name the columns: {}",
                text.name(),
                names::list(names.inputs().map(|(_, field)| field)),
            ),
        ),
        (_, None) => {
            let missing = names::list(nearest.missing(true));
            let mut fault = format!("the header lacks {missing}, which the key needs");
            if let Some(name) = nearest.unknown().next() {
                fault += &format!(", and {}", names.describe_unknown(name));
            }
            fault_at(text.name(), nearest.line, fault)
        }
    })
}

impl<'a> Header<'a> {
    fn new(names: &'a Names<'a>, line: u64, text: &str, separator: u8) -> Self {
        let mut cells = Vec::new();
        cells::split(text.as_bytes(), separator, &mut cells);
        let column = |cell: &Cell| {
            let name = cell.text(text).unwrap_or_default().into_owned();
            let slot = names.slot(&name);
            (name, slot)
        };
        Self {
            names,
            line,
            text: text.to_owned(),
            separator,
            columns: cells.iter().map(column).collect(),
        }
    }

    fn known(&self) -> usize {
        let slots = self.columns.iter().map(|(_, slot)| *slot);
        slots.filter(|slot| *slot != Slot::Unknown).count()
    }

    fn unknown(&self) -> impl Iterator<Item = &str> {
        (self.columns.iter())
            .filter(|(name, slot)| *slot == Slot::Unknown && !name.is_empty())
            .map(|(name, _)| name.as_str())
    }

    /// How many columns each field has.
    fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.names.layout.fields().len()];
        for (_, slot) in &self.columns {
            if let Slot::Field(index) = slot {
                uses[*index] += 1;
            }
        }
        uses
    }

    /// The fields without a column: those that the key needs, or the others.
    fn missing(&self, required: bool) -> Vec<&'a Field> {
        let uses = self.uses();
        (self.names.inputs())
            .filter(|(index, field)| uses[*index] == 0 && names::is_required(field) == required)
            .map(|(_, field)| field)
            .collect()
    }

    fn fault(&self, extras: &mut Extras) -> Option<String> {
        if let Some(index) = self.uses().iter().position(|&uses| uses > 1) {
            let name = self.names.layout.fields()[index].name();
            return Some(format!(
                "the header names `{name}` twice; remove one of the columns"
            ));
        }
        let a_field_is_missing = !self.missing(false).is_empty();
        (self.unknown()).find_map(|name| extras.meet(name, a_field_is_missing, self.names).err())
    }

    fn warnings(&self, titles: &[Header<'_>]) -> Vec<String> {
        let mut warnings = Vec::new();
        if !titles.is_empty() {
            let line = self.line;
            warnings.push(format!(
                "passed over the text above the header on line {line}"
            ));
        }
        let missing = self.missing(false);
        if !missing.is_empty() {
            let missing = names::list(missing);
            warnings.push(format!("no column for {missing}: null in every row loaded"));
        }
        warnings
    }

    /// Whether a line is a sound record of several values, and so cannot be a title.
    fn fits(&self, line: &str) -> bool {
        let mut cells = Vec::new();
        cells::split(line.as_bytes(), self.separator, &mut cells);
        let filled = cells.iter().filter(|cell| !cell.is_empty(line)).count();
        filled > 1 && self.encode(line, &cells).is_ok()
    }

    /// An empty row, or the header again, as where files were joined.
    fn is_filler(&self, record: &str, cells: &[Cell]) -> bool {
        record.trim_start_matches('\u{feff}') == self.text
            || cells.iter().all(|cell| cell.is_empty(record))
    }

    fn encode(&self, record: &str, cells: &[Cell]) -> Result<RowWrite, String> {
        self.check_shape(record, cells)?;
        let layout = self.names.layout;
        let mut values = vec![Value::Null; layout.fields().len()];
        for (cell, (_, slot)) in cells.iter().zip(&self.columns) {
            match *slot {
                Slot::Field(index) => {
                    if let Some(text) = cell.text(record) {
                        values[index] = self.names.value(index, text)?;
                    }
                }
                Slot::Misfit if !cell.is_empty(record) => return Err(MISFIT.into()),
                Slot::Misfit | Slot::Derived | Slot::Unknown => {}
            }
        }
        layout.encode(&values).map_err(|fault| fault.to_string())
    }

    /// Every named column must have its cell, and a cell under no name must be empty.
    fn check_shape(&self, record: &str, cells: &[Cell]) -> Result<(), String> {
        let name = |at: usize| self.columns.get(at).map_or("", |(name, _)| name);
        for (at, cell) in cells.iter().enumerate() {
            match (cell.fault(), name(at)) {
                (None, "") if !cell.is_empty(record) => {
                    return Err(format!(
                        "cell {} holds a value but has no name in the header; \
                         put quotes around a value that holds {:?}",
                        at + 1,
                        char::from(self.separator),
                    ));
                }
                (Some(fault), "") => return Err(format!("cell {}: {fault}", at + 1)),
                (Some(fault), name) => return Err(format!("field `{name}`: {fault}")),
                (None, _) => {}
            }
        }
        match (cells.len()..self.columns.len()).find(|&at| !name(at).is_empty()) {
            Some(at) => Err(format!(
                "the record ends after cell {}, before `{}`; give it as many cells as the header",
                cells.len(),
                name(at),
            )),
            None => Ok(()),
        }
    }
}
