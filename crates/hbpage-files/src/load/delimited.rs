//! Reads the records of a CSV or TSV file, and notes what looks wrong about them.

use hbpage_engine::write::Extras;
use hbpage_engine::write::names::{self, Names};
use hbpage_model::Result;

use super::Options;
use super::cells::{self, Cell, Dialect, HIVE_NULL};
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
    extras: &mut Extras,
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

    let (mut cells, mut oddities) = (Vec::new(), Oddities::default());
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
    let mut read_records = || {
        while let Some(raw) = text.next(|bytes| cells::split(bytes, header.dialect, &mut cells))? {
            let (line, content) = (raw.line, raw.text());
            let is_decoded = content.is_ok();
            let write = match content {
                Ok(record) => {
                    match header.as_later_header(record, &cells) {
                        Some(LaterHeader::Same) => {
                            oddities.repeated_header.add(line);
                            continue;
                        }
                        Some(LaterHeader::Reordered) => {
                            let fault = "this is a header with the columns in another order; \
                                     load each of the joined files by itself";
                            return Err(fault_at(text.name(), line, fault));
                        }
                        Some(LaterHeader::Similar) => oddities.similar_header.add(line),
                        None => {}
                    }
                    let fault = escapes.fault(record, &cells);
                    let fault = fault.or_else(|| stray_quote(&header, record, options));
                    let fault = fault.or_else(|| ruler(&header, line, record, &cells));
                    let write = fault.map_or_else(|| header.encode(record, &cells), Err);
                    // Quoted empty cells can make a key, but a blank row never does.
                    let is_filler =
                        |cell: &Cell| cell.is_empty(record) && (cell.is_bare() || write.is_err());
                    if cells.iter().all(is_filler) {
                        continue;
                    }
                    if write.is_ok() && swallows_records(&header, record, &cells) {
                        oddities.swallowing.add(line);
                    }
                    if write.is_ok()
                        && watches_hive_null
                        && cells.iter().any(|cell| cell.is_spelled(record, HIVE_NULL))
                    {
                        oddities.hive_null.add(line);
                    }
                    escapes.watch(line, record, &cells);
                    if write.is_ok() && RoundedIds::may_be_in(record) {
                        let values = header.fields().zip(&cells);
                        let values =
                            values.filter_map(|(field, cell)| field.zip(cell.text(record)));
                        oddities.rounded.look_at(line, values);
                    }
                    write
                }
                Err(fault) => Err(fault),
            };
            take(Record {
                line,
                bytes: raw.bytes,
                is_decoded,
                header: header_text.as_deref().map(str::as_bytes),
                write,
            })?;
        }
        Ok(())
    };
    read_records().map_err(|error| with_warnings(error, oddities.warnings()))?;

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
        "a quote opens a cell of several lines; if each line is a record, use --quote none, \
         and otherwise --quote '\"'"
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
                 if the file's quotes are only text, load it again with --quote none",
            ),
            self.hive_null.describe(
                r"`\N` was taken as text; if it means null, load the file again with --null '\N'",
            ),
            self.rounded.warning(),
        ];
        warnings.into_iter().flatten()
    }
}
