//! Reads an input of either format as a run of row writes.

use super::extras::Extras;
use super::names::Names;
use super::text::Text;
use super::{Format, Input, Options, delimited, json};
use crate::raw::RowWrite;
use crate::{Layout, Result};

/// One record of the input.
pub(super) struct Record<'a> {
    pub line: u64,
    /// Its text, in UTF-8 unless that is its fault.
    pub bytes: &'a [u8],
    /// The header that it stands under.
    pub header: Option<&'a [u8]>,
    /// What to write, or what is wrong with it.
    pub write: Result<RowWrite, String>,
}

/// Hands each record to `take`, and gives the warnings about the input as a whole.
pub(super) fn read(
    input: Input,
    layout: &Layout,
    options: &Options,
    take: impl FnMut(Record<'_>) -> Result<()>,
) -> Result<Vec<String>> {
    let mut text = Text::open(input, options)?;
    let names = Names::new(layout, options.decimal_mark);
    let format = match options.format {
        Some(format) => format,
        None if json::opens(text.opening()?) => Format::JsonLines,
        None => Format::Delimited,
    };
    let mut extras = match options.ignore_extra {
        true => Extras::Ignored,
        false => Extras::Noted(Default::default()),
    };
    let mut warnings = Vec::new();
    match format {
        Format::Delimited => warnings = delimited::read(&mut text, &names, &mut extras, take)?,
        Format::JsonLines => json::read(&mut text, &names, &mut extras, take)?,
    }
    warnings.extend(extras.warning());
    Ok(warnings)
}
