//! What a load is told, and what it tells back.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use hbpage_engine::write::RecordRules;
use hbpage_model::{Error, Interface, Progress, Result, setters};

use super::DecimalMark;

/// How the records of an input are spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A header and rows of cells. The header shows whether commas, tabs, semicolons or bars separate them.
    Delimited,
    /// One JSON object a line.
    JsonLines,
}

const MAX_REGIONS: usize = 4096;

#[derive(Clone)]
pub(super) struct OnRefused(pub Arc<dyn Fn(&Error) + Send + Sync>);

impl fmt::Debug for OnRefused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a function")
    }
}

/// The settings of `Table::load`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(super) format: Option<Format>,
    pub(super) encoding: Option<String>,
    pub(super) rules: RecordRules,
    pub(super) columns: Option<Vec<String>>,
    pub(super) delimiter: Option<char>,
    /// The outer `None` is the default, and the inner one means that no cell is quoted.
    pub(super) quote: Option<Option<char>>,
    pub(super) escape: Option<char>,
    pub(super) nulls: Vec<String>,
    pub(super) regions: Option<usize>,
    pub(super) jobs: Option<usize>,
    pub(super) skip_bad: Option<PathBuf>,
    pub(super) on_refused: Option<OnRefused>,
    pub(super) progress: Progress,
}

impl Options {
    /// UTF-8 input, whose first bad record ends the load.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Sets the format. By default, input that opens with a JSON object is JSON Lines.
        fn format(format: Format) => format = Some(format);

        /// Reads text in this encoding, such as `gbk`, unless a byte order mark names another.
        fn encoding(label: impl Into<String>) => encoding = Some(label.into());

        /// Says how the input spells fractions. By default, a number that could be read two ways is refused.
        fn decimal_mark(mark: DecimalMark) => rules.decimal_mark = Some(mark);

        /// Says that the input has no header, and that these are its columns. `-` passes one over.
        fn columns(names: impl IntoIterator<Item: Into<String>>)
            => columns = Some(names.into_iter().map(Into::into).collect());

        /// Sets what stands between cells, in place of what the first line suggests. Hive's is `'\x01'`.
        fn delimiter(delimiter: char) => delimiter = Some(delimiter);

        /// Sets the ASCII character that encloses a cell, `"` by default. With `None`, quotes are text.
        fn quote(quote: Option<char>) => quote = Some(quote);

        /// Sets the ASCII character that makes the next one text: in quoted cells as Spark writes them
        /// or, with no quotes, as Hive does.
        fn escape(escape: char) => escape = Some(escape);

        /// Leaves a stored column as it is where a record has a null. By default it is deleted.
        fn merge(merge: bool) => rules.merge = merge;

        /// Deletes the stored column of a field that a record does not mention. By default it stays.
        fn replace(replace: bool) => rules.replace = replace;

        /// Makes a new table with this many regions, cut so as to share the input's keys evenly.
        ///
        /// The input is then read twice, and a stream is first copied to a temporary file.
        fn regions(regions: usize) => regions = Some(regions);

        /// Sets how many batches may be on their way to the store at once.
        fn jobs(jobs: usize) => jobs = Some(jobs);

        /// Passes over columns and members that name no field, in silence.
        ///
        /// By default they bring a warning, or an error if a field is missing too, since that looks like a misspelling.
        fn ignore_extra(ignore: bool) => rules.ignore_extra = ignore;

        /// Carries on past bad records, and copies them, under the input's header, to a new file.
        ///
        /// Text that is not UTF-8 still ends the load, unless [`encoding`](Self::encoding) is set.
        fn skip_bad(path: impl Into<PathBuf>) => skip_bad = Some(path.into());

        /// Calls `tell` with the line and fault of each record that [`skip_bad`](Self::skip_bad) sets aside.
        fn on_refused(tell: impl Fn(&Error) + Send + Sync + 'static)
            => on_refused = Some(OnRefused(Arc::new(tell)));

        /// Keeps `progress` up to date while the load runs.
        fn progress(progress: Progress) => progress = progress;
    }

    /// Takes an unquoted cell with this text as null. Each call adds a spelling.
    pub fn null(mut self, text: impl Into<String>) -> Self {
        self.nulls.push(text.into().trim().to_owned());
        self
    }

    /// Gives a field the same value in every record, spelled as in a quoted cell.
    pub fn set(mut self, field: impl Into<String>, value: impl Into<String>) -> Self {
        self.rules.fixed.push((field.into(), value.into()));
        self
    }

    pub(super) fn quote_char(&self) -> Option<char> {
        self.quote.unwrap_or(Some('"'))
    }

    /// Whether text that is invalid in the encoding is only a bad record. Otherwise the encoding
    /// is in doubt, and with it every record.
    pub(super) fn skips_undecodable(&self) -> bool {
        self.skip_bad.is_some() && self.encoding.is_some()
    }

    /// An option that is set, and means nothing for JSON Lines.
    pub(super) fn only_for_delimited(&self) -> Option<&'static str> {
        let options = [
            (self.columns.is_some(), "<option:columns>"),
            (self.delimiter.is_some(), "<option:delimiter>"),
            (self.quote.is_some(), "<option:quote>"),
            (self.escape.is_some(), "<option:escape>"),
            (!self.nulls.is_empty(), "<option:null>"),
        ];
        (options.into_iter()).find_map(|(is_set, name)| is_set.then_some(name))
    }

    /// Refuses settings that no input could satisfy.
    pub(super) fn check(&self) -> Result<()> {
        let quote = self.quote_char();
        Err(Error::request(
            if self
                .regions
                .is_some_and(|regions| !(1..=MAX_REGIONS).contains(&regions))
            {
                format!("<option:regions> must be from 1 to {MAX_REGIONS}")
            } else if quote.is_some_and(|quote| !quote.is_ascii_punctuation()) {
                "<option:quote> must be an ASCII punctuation mark, or none".into()
            } else if matches!(self.delimiter, Some('\n' | '\r')) {
                "<option:delimiter> cannot be a line end".into()
            } else if self.delimiter.is_some() && self.delimiter == quote {
                "<option:delimiter> and <option:quote> must differ".into()
            } else if self.escape.is_some_and(|escape| {
                !escape.is_ascii_punctuation() || [quote, self.delimiter].contains(&Some(escape))
            }) {
                "<option:escape> must be an ASCII punctuation mark other than the quote and the delimiter"
                    .into()
            } else if self.columns.as_ref().is_some_and(Vec::is_empty) {
                "<option:columns> needs at least one name".into()
            } else {
                return Ok(());
            },
        ))
    }
}

/// What a finished load did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Records written, those replaced among them.
    pub records: u64,
    /// Records that gave way to, or were merged with, a later record of the input with the same key.
    pub replaced: u64,
    /// The earliest line whose key had come before, as `(line before, that line)`.
    pub first_repeat: Option<(u64, u64)>,
    /// Records set aside by [`Options::skip_bad`].
    pub refused: u64,
    /// Whether the load made the table.
    pub created: bool,
    /// What was passed over or assumed, such as a title above the header.
    pub warnings: Vec<String>,
    warnings_with_flags: Vec<String>,
}

impl Report {
    /// The warnings as the `hbpage` command words them, like [`Error::with_flags`].
    pub fn warnings_with_flags(&self) -> &[String] {
        &self.warnings_with_flags
    }

    /// Warnings have placeholders for options, as errors do.
    pub(super) fn reword_warnings(&mut self) {
        let word =
            |reader: Interface| Vec::from_iter(self.warnings.iter().map(|it| reader.word(it)));
        (self.warnings, self.warnings_with_flags) =
            (word(Interface::Rust), word(Interface::CommandLine));
    }
}
