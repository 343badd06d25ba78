//! Reads an input of either format as a run of row writes.

use hbpage_engine::write::{Extras, Names, Parsed};
use hbpage_model::raw::RowWrite;
use hbpage_model::{Error, Layout, Result, Value};

use super::text::{RawRecord, Text};
use super::{Format, Input, Options, delimited, json_lines};

/// One record of the input.
pub(super) struct Record<'a> {
    pub line: u64,
    /// Its text, in UTF-8 unless that is its fault.
    pub bytes: &'a [u8],
    /// Whether its bytes are valid in the input's encoding.
    pub is_decoded: bool,
    /// The header that it stands under.
    pub header: Option<&'a [u8]>,
    /// What to write, or what is wrong with it.
    pub write: Result<RowWrite, String>,
    /// See [`Parsed::key_values`].
    pub key_values: Vec<Value<'static>>,
}

impl<'a> Record<'a> {
    pub fn new(raw: &RawRecord<'a>, parsed: Result<Parsed, String>) -> Self {
        let is_decoded = parsed.is_ok() || raw.text().is_ok();
        let (write, key_values) = match parsed {
            Ok(Parsed { write, key_values }) => (Ok(write), key_values),
            Err(fault) => (Err(fault), Vec::new()),
        };
        Self {
            line: raw.line,
            bytes: raw.bytes,
            is_decoded,
            header: None,
            write,
            key_values,
        }
    }
}

/// Hands each record to `take`, and gives the warnings about the input as a whole.
pub(super) fn read(
    input: Input,
    layout: &Layout,
    options: &Options,
    take: impl FnMut(Record<'_>) -> Result<()>,
) -> Result<Vec<String>> {
    let names = Names::new(layout, &options.rules)?;
    let mut text = Text::open(input, options)?;
    let format = match options.format {
        Some(format) => format,
        // With no header, the first cell may itself hold JSON.
        None if options.columns.is_none() && json_lines::opens(text.opening()) => Format::JsonLines,
        None => Format::Delimited,
    };
    let extras = Extras::new(&options.rules);
    let mut warnings = match (format, options.only_for_delimited()) {
        (Format::Delimited, _) => delimited::read(&mut text, &names, options, &extras, take)?,
        (Format::JsonLines, None) => json_lines::read(&mut text, &names, &extras, take)?,
        (Format::JsonLines, Some(option)) => {
            return Err(Error::request(format!(
                "{option} is for CSV and TSV, and {} is read as JSON Lines",
                text.name()
            )));
        }
    };
    warnings.extend(extras.warnings(&names));
    Ok(warnings)
}
