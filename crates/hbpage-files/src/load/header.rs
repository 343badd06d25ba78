//! The columns of a CSV or TSV file: from its header, or from a list that the caller gives.

use hbpage_engine::write::Extras;
use hbpage_engine::write::names::{self, DIFF, MISFIT, Names, Parsed, Slot};
use hbpage_model::{Error, ErrorKind, Field, Result};

use super::Options;
use super::cells::{self, Cell, Dialect, HIVE_DELIMITER};
use super::text::{Text, fault_at};

/// The last wins a tie, as in a header of one column.
const DELIMITERS: [char; 5] = [HIVE_DELIMITER, '|', ';', '\t', ','];
/// How many lines that are not blank may stand above the header.
const MAX_TITLE_LINES: usize = 30;
const MAX_TITLE_BYTES: usize = 1 << 20;
/// In a list of columns, this stands for one to pass over.
const PASS_OVER: &str = "-";
/// What other programs write for null. They are text here, unless the caller says otherwise.
const USUAL_NULLS: [&str; 7] = [r"\N", "NULL", "NA", "N/A", "#N/A", "None", "-"];

/// A line's number and its text.
type Line = (u64, String);

/// The names of the columns, and how to read the records under them.
pub(super) struct Header<'a> {
    names: &'a Names<'a>,
    nulls: &'a [String],
    ignores_extra: bool,
    /// The line that gave the names, and its text. `None` if the caller listed them.
    pub line: Option<Line>,
    pub dialect: Dialect,
    columns: Vec<Column>,
    /// For each field, how many columns it has.
    uses: Vec<usize>,
}

struct Column {
    name: String,
    /// See [`names::fold`].
    folded: String,
    slot: Slot,
}

/// A line among the records that names columns, as where files were joined.
pub(super) enum LaterHeader {
    Same,
    Reordered,
    /// It has most of the names, as a record may too.
    Similar,
}

/// The first line that names every key field, and the lines above it. `None` if the input is blank.
pub(super) fn find<'a>(
    text: &mut Text,
    names: &'a Names<'a>,
    options: &'a Options,
) -> Result<Option<(Header<'a>, Vec<Line>)>> {
    let (mut above, mut nearest, mut unreadable) = (Vec::new(), None::<Header<'a>>, None);
    while above.len() <= MAX_TITLE_LINES
        && above
            .last()
            .is_none_or(|(_, title): &Line| title.len() <= MAX_TITLE_BYTES)
        && let Some(raw) = text.next_line()?
    {
        let (line, content) = (raw.line, String::from_utf8_lossy(raw.bytes));
        if is_blank(&content) {
            continue;
        }
        if content.trim_start().starts_with("{\"") {
            let fault = "this is JSON, but not all that comes before it is; \
                         remove that, or use <option:format> jsonl";
            return Err(fault_at(text.name(), line, fault));
        }
        if unreadable.is_none() {
            let fault = raw.text().err().or_else(|| raw.unmarked_utf16());
            unreadable = fault.map(|fault| (line, fault));
        }
        let readings = dialects(options).map(|dialect| {
            let mut cells = Vec::new();
            cells::split(content.as_bytes(), dialect, &mut cells);
            let name = |cell: &Cell| cell.text(&content).unwrap_or_default().into_owned();
            Header {
                line: Some((line, content.to_string())),
                ..Header::new(names, options, dialect, cells.iter().map(name))
            }
        });
        let best = readings.max_by_key(|header| (header.known(), header.columns.len()));
        match best {
            Some(header) if header.known() > 0 && header.missing(true).is_empty() => {
                return Ok(Some((header, above)));
            }
            Some(title) if nearest.as_ref().is_none_or(|n| title.known() > n.known()) => {
                nearest = Some(title);
            }
            _ => {}
        }
        above.push((line, content.into_owned()));
    }
    match (nearest, unreadable) {
        (None, _) => Ok(None),
        (_, Some((line, fault))) => Err(fault_at(text.name(), line, fault)),
        (Some(nearest), None) => Err(nearest.not_a_header(text.name())),
    }
}

/// The columns that the caller lists. The first record shows the delimiter, unless that is given.
pub(super) fn listed<'a>(
    list: &[String],
    text: &Text,
    names: &'a Names<'a>,
    options: &'a Options,
) -> Result<Header<'a>> {
    let dialect = dialect_of_records(text, list.len(), options)?;
    let list = list.iter().map(|name| name.trim().to_owned());
    let mut header = Header::new(names, options, dialect, list);
    for column in &mut header.columns {
        if column.name == PASS_OVER {
            column.slot = Slot::Derived;
        } else if column.slot == Slot::Unknown {
            let unknown = names.describe_unknown(&column.name);
            return Err(Error::request(format!(
                "<option:columns>: {unknown}; write {PASS_OVER} for a column to pass over"
            )));
        }
    }
    match header
        .lacks_key("<option:columns>")
        .or_else(|| header.repeated("<option:columns>"))
    {
        Some(fault) => Err(Error::request(fault)),
        None => Ok(header),
    }
}

fn is_blank(line: &str) -> bool {
    let is_mark = |c: char| c == '"' || DELIMITERS.contains(&c);
    line.chars().all(|c| c.is_whitespace() || is_mark(c))
}

/// The ways in which the options allow a file to be read.
fn dialects(options: &Options) -> impl Iterator<Item = Dialect> {
    let quote = options.quote_char();
    let usual = (DELIMITERS.into_iter()).filter(move |&delimiter| Some(delimiter) != quote);
    let delimiters = options
        .delimiter
        .map_or_else(|| usual.collect(), |given| vec![given]);
    (delimiters.into_iter()).map(move |delimiter| Dialect::new(delimiter, quote))
}

/// The dialect in which the first record has `columns` cells, or else comes nearest.
fn dialect_of_records(text: &Text, columns: usize, options: &Options) -> Result<Dialect> {
    let records = text.opening().trim_ascii_start();
    let start = text.opening()[..text.opening().len() - records.len()].iter();
    // A tab before the first value is a delimiter.
    let tabs = start.rev().take_while(|&&byte| byte == b'\t').count();
    let records = &text.opening()[text.opening().len() - records.len() - tabs..];
    let counted = dialects(options).map(|dialect| {
        let mut cells = Vec::new();
        cells::split(records, dialect, &mut cells);
        (dialect, cells.len())
    });
    let mut counted: Vec<_> = counted.collect();
    if columns > 1 && counted.iter().any(|(_, cells)| *cells > 1) {
        counted.retain(|(_, cells)| *cells > 1);
        // Values often hold commas, and seldom a control character.
        counted.sort_by_key(|(dialect, cells)| {
            let rank = [HIVE_DELIMITER, '\t'].map(|control| dialect.delimiter != control);
            (rank[0], cells.abs_diff(columns), rank[1])
        });
        if let [(first, a), (second, b), ..] = counted[..]
            && (a, b) == (columns, columns)
            && !first.delimiter.is_control()
        {
            return Err(Error::request(format!(
                "{}: both {:?} and {:?} divide the first record into {columns} cells; \
                 choose one with <option:delimiter>",
                text.name(),
                first.delimiter,
                second.delimiter
            )));
        }
        counted.truncate(1);
    }
    Ok(counted.pop().expect("there is always a dialect").0)
}

impl<'a> Header<'a> {
    fn new(
        names: &'a Names<'a>,
        options: &'a Options,
        dialect: Dialect,
        columns: impl Iterator<Item = String>,
    ) -> Self {
        let column = |name: String| Column {
            slot: names.slot(&name),
            folded: names::fold(&name),
            name,
        };
        let columns: Vec<_> = columns.map(column).collect();
        let mut uses = vec![0; names.layout.fields().len()];
        for column in &columns {
            if let Slot::Field(index) = column.slot {
                uses[index] += 1;
            }
        }
        Self {
            names,
            nulls: &options.nulls,
            ignores_extra: options.rules.ignore_extra,
            line: None,
            dialect,
            columns,
            uses,
        }
    }

    /// How many cells a record has.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The field of each column, if it has one.
    pub fn fields(&self) -> impl Iterator<Item = Option<&'a Field>> {
        self.columns.iter().map(|column| match column.slot {
            Slot::Field(index) => Some(&self.names.layout.fields()[index]),
            _ => None,
        })
    }

    fn known(&self) -> usize {
        let slots = self.columns.iter().map(|column| column.slot);
        slots.filter(|slot| *slot != Slot::Unknown).count()
    }

    fn unknown(&self) -> impl Iterator<Item = &str> {
        (self.columns.iter())
            .filter(|column| column.slot == Slot::Unknown && !column.name.is_empty())
            .map(|column| column.name.as_str())
    }

    /// The fields without a column: those that the key needs, or the others.
    pub fn missing(&self, required: bool) -> Vec<&'a Field> {
        let uses = &self.uses;
        (self.names.inputs())
            .filter(|(index, field)| uses[*index] == 0 && names::is_required(field) == required)
            .map(|(_, field)| field)
            .collect()
    }

    /// `subject` is what gave the names.
    fn lacks_key(&self, subject: &str) -> Option<String> {
        let missing = self.missing(true);
        let remedy = names::how_to_set(missing.first()?);
        let mut fault = format!(
            "{subject} lacks {}, which the key needs",
            names::list(missing)
        );
        if let Some(name) = self.unknown().next() {
            fault += &format!(", and {}", self.names.describe_unknown(name));
        }
        Some(format!("{fault}; {remedy}"))
    }

    fn repeated(&self, subject: &str) -> Option<String> {
        let index = self.uses.iter().position(|&uses| uses > 1)?;
        let name = self.names.layout.fields()[index].name();
        Some(format!(
            "{subject} names `{name}` twice; remove one of the columns"
        ))
    }

    /// The error for a file in which this line comes nearest to a header.
    fn not_a_header(&self, file: &str) -> Error {
        let (line, text) = self.line.clone().unwrap_or_default();
        let fields = || self.names.inputs().map(|(_, field)| field);
        let mut message = match self.lacks_key("the header").filter(|_| self.known() > 0) {
            // A value of a record may happen to be a field's name.
            Some(fault) => format!(
                "{}\nIf the file has no header,",
                fault_at(file, line, fault).template()
            ),
            None => format!(
                "{file} has no header; its first line should name the columns: {}\nOr",
                names::list(fields())
            ),
        };
        message += " list the columns in the file's order, as in <option:columns> ";
        message += &Vec::from_iter(fields().map(Field::name)).join(",");
        if text.contains(HIVE_DELIMITER) {
            message += r". For Hive's text, add <option:delimiter> '\x01' <option:quote none> <option:null> '\N'";
        } else if self.width() == 1 && fields().nth(1).is_some() {
            message += ". For a delimiter other than a comma, tab, semicolon or bar, use <option:delimiter>";
        }
        Error::new(ErrorKind::Record, message)
    }

    /// Refuses names that cannot be loaded, and notes in `extras` those that will be passed over.
    pub fn check(&self, extras: &Extras) -> Result<(), String> {
        if let Some(fault) = self.repeated("the header") {
            return Err(fault);
        }
        for column in &self.columns {
            if column.slot == Slot::Change {
                return Err(DIFF.into());
            }
            extras.note(column.slot);
        }
        let unknown: Vec<_> = self.unknown().collect();
        extras.meet(&unknown, !self.missing(false).is_empty(), self.names)
    }

    /// Whether a line is a sound record of several values, and so cannot be a title.
    pub fn fits(&self, line: &str) -> bool {
        let mut cells = Vec::new();
        cells::split(line.as_bytes(), self.dialect, &mut cells);
        let filled = cells.iter().filter(|cell| !cell.is_empty(line)).count();
        filled > 1 && self.encode(self.names, line, &cells).is_ok()
    }

    /// Tells a header from a record, which matters most where every field is text.
    pub fn as_later_header(&self, record: &str, cells: &[Cell]) -> Option<LaterHeader> {
        let named = || (self.columns.iter().enumerate()).filter(|(_, c)| !c.folded.is_empty());
        if named().nth(1).is_none() {
            // A list of words may well hold its own heading in another spelling.
            let (_, text) = self.line.as_ref().filter(|_| named().next().is_some())?;
            return (record == text).then_some(LaterHeader::Same);
        }
        let folded = |cell: &Cell| names::fold(&cell.text(record).unwrap_or_default());
        // Nearly every record is told apart by this one cell.
        let first = folded(cells.get(named().next()?.0)?);
        named().find(|(_, column)| column.folded == first)?;

        let found: Vec<_> = cells.iter().map(folded).collect();
        if named().all(|(at, column)| found.get(at) == Some(&column.folded)) {
            return Some(LaterHeader::Same);
        }
        let shared = named().filter(|(_, column)| found.contains(&column.folded));
        let (shared, filled) = (
            shared.count(),
            found.iter().filter(|it| !it.is_empty()).count(),
        );
        match shared == filled && shared == named().count() {
            true => Some(LaterHeader::Reordered),
            false => (2 * shared > named().count()).then_some(LaterHeader::Similar),
        }
    }

    pub fn encode(
        &self,
        names: &Names<'_>,
        record: &str,
        cells: &[Cell],
    ) -> Result<Parsed, String> {
        self.check_shape(record, cells)?;
        let mut values = names.fixed_values();
        for (cell, column) in cells.iter().zip(&self.columns) {
            let is_null = self.nulls.iter().any(|null| cell.is_spelled(record, null));
            let text = cell.text(record).filter(|_| !is_null);
            match (column.slot, text) {
                (Slot::Field(index), Some(text)) => {
                    let value = names.value(index, text);
                    values[index] = value.map_err(|fault| with_null_hint(fault, cell, record))?;
                }
                (Slot::Misfit, Some(text)) if !text.is_empty() => return Err(MISFIT.into()),
                _ => {}
            }
        }
        names.encode(&values, |index| self.uses[index] > 0)
    }

    /// Every named column must have its cell, and a cell under no name must be empty.
    fn check_shape(&self, record: &str, cells: &[Cell]) -> Result<(), String> {
        let name = |at: usize| self.columns.get(at).map_or("", |column| &column.name);
        let source = if self.line.is_some() {
            "the header"
        } else {
            "<option:columns>"
        };
        // Unnamed columns at the start are a data frame's index. No stray delimiter can fill them.
        let is_index = |at: usize| self.line.is_some() && (0..=at).all(|at| name(at).is_empty());
        for (at, cell) in cells.iter().enumerate() {
            match (cell.fault(), name(at)) {
                (None, "") if is_index(at) => {
                    if !self.ignores_extra && !cell.is_empty(record) {
                        return Err(format!(
                            "cell {} holds a value but has no name in the header; name its column, \
                             or if it is a data frame's index, leave it out with <option:ignore_extra>",
                            at + 1
                        ));
                    }
                }
                (None, "") if !cell.is_empty(record) => {
                    let remedy = match self.dialect.quote {
                        Some(_) => "put quotes around a value that holds",
                        None => "without quotes, no value can hold",
                    };
                    return Err(format!(
                        "cell {} holds a value but has no name in {source}; {remedy} {:?}",
                        at + 1,
                        self.dialect.delimiter,
                    ));
                }
                (Some(fault), "" | PASS_OVER) => return Err(format!("cell {}: {fault}", at + 1)),
                (Some(fault), name) => return Err(format!("field `{name}`: {fault}")),
                (None, _) => {}
            }
        }
        match (cells.len()..self.columns.len()).find(|&at| !name(at).is_empty()) {
            Some(at) => Err(format!(
                "the record ends after cell {}, before `{}`; give it as many cells as {source}",
                cells.len(),
                name(at),
            )),
            None => Ok(()),
        }
    }
}

fn with_null_hint(fault: String, cell: &Cell, record: &str) -> String {
    let is_usual = |text: &str| {
        USUAL_NULLS
            .iter()
            .any(|null| null.eq_ignore_ascii_case(text))
    };
    match cell.text(record) {
        Some(text) if cell.is_bare() && is_usual(&text) => {
            format!("{fault}; if it means null, say so with <option:null> '{text}'")
        }
        _ => fault,
    }
}
