//! Reads the records of a CSV or TSV file, and notes what looks wrong about them.

use hbpage_engine::write::Extras;
use hbpage_engine::write::names::{self, Names};
use hbpage_model::Result;

use super::Options;
use super::ahead::each_record;
use super::cells::{Cell, Dialect, HIVE_NULL};
use super::escapes::Escapes;
use super::header::{self, Header, LaterHeader};
use super::oddities::{RoundedIds, Sightings, with_warnings};
use super::records::Record;
use super::text::{Text, fault_at};

/// Hands each record to `take`, and gives the warnings about the file as a whole.
pub(super) fn read(
    text: &mut Text,
    names: &Names<'_>,
    options: &Options,
    extras: &Extras,
    mut take: impl FnMut(Record<'_>) -> Result<()>,
) -> Result<Vec<String>> {
    let found = match &options.columns {
        Some(list) => Some((header::listed(list, text, names, options)?, Vec::new())),
        None => header::find(text, names, options)?,
    };
    let Some((mut header, titles)) = found.filter(|_| !text.is_blank()) else {
        return Ok(vec![format!("{} is empty", text.name())]);
    };
    let header_line = header.line.as_ref().map_or(1, |(line, _)| *line);
    (header.check(extras)).map_err(|fault| fault_at(text.name(), header_line, fault))?;
    if let Some((line, _)) = titles.iter().find(|(_, title)| header.fits(title)) {
        let fault = format!(
            "this record stands above the header on line {header_line}; move the header to the top"
        );
        return Err(fault_at(text.name(), *line, fault));
    }

    let mut oddities = Oddities::default();
    let mut escapes = Escapes::settle(&mut header, text, options);
    let watches_hive_null =
        !header.dialect.is_dump && options.nulls.iter().all(|null| null != HIVE_NULL);
    // The file of bad records loads as the input did only if it keeps the mark.
    let mark = if text.is_marked_as_utf8() {
        "\u{feff}"
    } else {
        ""
    };
    let header_text = header.line.as_ref().map(|(_, line)| [mark, line].concat());
    let (name, ahead) = (text.name().to_owned(), names.out_of_turn());
    let encode = |record: &str, cells: &[Cell]| header.encode(&ahead, record, cells).ok();
    let read = each_record(text, Some(header.dialect), encode, |raw, cells, encoded| {
        let mut take = |parsed| {
            take(Record {
                header: header_text.as_deref().map(str::as_bytes),
                ..Record::new(&raw, parsed)
            })
        };
        let (line, record) = match raw.text() {
            Ok(record) => (raw.line, record),
            Err(fault) => return take(Err(fault)),
        };
        match header.as_later_header(record, cells) {
            Some(LaterHeader::Same) => {
                oddities.repeated_header.add(line);
                return Ok(());
            }
            Some(LaterHeader::Reordered) => {
                let fault = "this is a header with the columns in another order; \
                             load each of the joined files by itself";
                return Err(fault_at(&name, line, fault));
            }
            Some(LaterHeader::Similar) => oddities.similar_header.add(line),
            None => {}
        }
        let fault = (escapes.fault(record, cells))
            .or_else(|| stray_quote(&header, record, options))
            .or_else(|| ruler(&header, line, record, cells));
        let parsed = match fault {
            Some(fault) => Err(fault),
            None => encoded.map_or_else(|| header.encode(names, record, cells), Ok),
        };
        // Quoted empty cells can make a key, but a blank row never does.
        let is_filler = |cell: &Cell| cell.is_empty(record) && (cell.is_bare() || parsed.is_err());
        if cells.iter().all(is_filler) {
            return Ok(());
        }
        escapes.watch(line, record, cells);
        if parsed.is_ok() {
            if swallows_records(&header, record, cells) {
                oddities.swallowing.add(line);
            }
            if watches_hive_null
                && record.contains('\\')
                && cells.iter().any(|cell| cell.is_spelled(record, HIVE_NULL))
            {
                oddities.hive_null.add(line);
            }
            if RoundedIds::may_be_in(record) {
                let values = header.fields().zip(cells);
                let values = values.filter_map(|(field, cell)| field.zip(cell.text(record)));
                oddities.rounded.look_at(line, values);
            }
        }
        take(parsed)
    });
    read.map_err(|error| with_warnings(error, oddities.warnings()))?;

    let mut warnings = Vec::new();
    if !titles.is_empty() {
        warnings.push(format!(
            "passed over the text above the header on line {header_line}"
        ));
    }
    let missing = header.missing(false);
    if !missing.is_empty() && options.rules.replace {
        warnings.push(format!(
            "no column for {}: null in every row loaded",
            names::list(missing)
        ));
    }
    warnings.extend(oddities.warnings().chain(escapes.warning()));
    Ok(warnings)
}

/// A line of dashes under the header, as in sqlcmd's output and Markdown, is a sound record
/// wherever every field is text.
fn ruler(header: &Header<'_>, line: u64, record: &str, cells: &[Cell]) -> Option<String> {
    header
        .line
        .as_ref()
        .filter(|(above, _)| above + 1 == line)?;
    let is_drawn = |cell: &Cell| {
        cell.is_bare()
            && cell
                .content(record)
                .trim_matches(['-', ':', ' '])
                .is_empty()
    };
    (record.contains("--") && cells.iter().all(is_drawn)).then(|| {
        "this line only underlines the header; remove it, or if it is a record, quote its cells"
            .into()
    })
}

/// With one column, any line could be a record, so no shape tells a stray quote from a cell of
/// several lines.
fn stray_quote(header: &Header<'_>, record: &str, options: &Options) -> Option<String> {
    let is_in_doubt = header.width() == 1 && options.quote.is_none() && options.escape.is_none();
    (is_in_doubt && record.contains(['\n', '\r'])).then(|| {
        "a quote opens a cell of several lines; if each line is a record, use <option:quote none>, \
         and otherwise <option:quote> '\"'"
            .into()
    })
}

/// Whether a record of several lines would be several records if its quotes were only text.
fn swallows_records(header: &Header<'_>, record: &str, cells: &[Cell]) -> bool {
    if header.width() < 2 || cells.iter().all(Cell::is_bare) || !record.contains(['\n', '\r']) {
        return false;
    }
    let Dialect { delimiter, .. } = header.dialect;
    let lines = || record.split(['\n', '\r']).filter(|line| !line.is_empty());
    let shaped = lines().filter(|line| line.split(delimiter).count() == header.width());
    2 * shaped.count() > lines().count().max(2)
}

#[derive(Default)]
struct Oddities {
    repeated_header: Sightings,
    similar_header: Sightings,
    swallowing: Sightings,
    hive_null: Sightings,
    rounded: RoundedIds,
}

impl Oddities {
    fn warnings(&self) -> impl Iterator<Item = String> {
        let warnings = [
            (self.repeated_header).describe("passed over a line that only names the columns"),
            self.similar_header.describe(
                "took a line as a record that looks like a header with other columns; \
                 if files were joined, load each by itself",
            ),
            self.swallowing.describe(
                "a quoted cell swallowed lines that are shaped like records; \
                 if the file's quotes are only text, load it again with <option:quote none>",
            ),
            self.hive_null.describe(
                r"`\N` was taken as text; if it means null, load the file again with <option:null> '\N'",
            ),
            self.rounded.warning(),
        ];
        warnings.into_iter().flatten()
    }
}
