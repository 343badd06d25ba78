//! Files in which a character, usually `\`, makes the next one text.
//!
//! Spark escapes only inside quotes, and leaves `C:\tmp\` as it is. Hive has no quotes, and
//! escapes everywhere.

use super::Options;
use super::cells::{self, Cell, Dialect, HIVE_DELIMITER, HIVE_NULL};
use super::header::Header;
use super::oddities::Sightings;
use super::text::Text;

/// Finds the records whose escapes would be misread.
pub(super) struct Escapes {
    dialect: Dialect,
    width: usize,
    /// Whether nothing so far tells Spark's way from Hive's.
    is_in_doubt: bool,
    /// Lines with `\\` inside quotes. `None` once the file has shown that it has no escapes.
    doubled: Option<Sightings>,
}

impl Escapes {
    /// Completes the header's dialect, from the options and the first records.
    pub fn settle(header: &mut Header<'_>, text: &Text, options: &Options) -> Self {
        let mut escapes = Self {
            dialect: Dialect {
                escape: options.escape,
                is_for_excel: text.is_marked_as_utf8(),
                ..header.dialect
            },
            width: header.width(),
            is_in_doubt: options.escape.is_some() && options.quote.is_none(),
            doubled: options.escape.is_none().then(Sightings::default),
        };
        let has_hives_delimiter = header.dialect.delimiter == HIVE_DELIMITER;
        if escapes.is_in_doubt && escapes.shows_hives_way(text.opening(), has_hives_delimiter) {
            (escapes.dialect.quote, escapes.is_in_doubt) = (None, false);
        }
        let is_unquoted = escapes.dialect.quote.is_none();
        escapes.dialect.is_dump = match options.nulls.iter().any(|null| null == HIVE_NULL) {
            true => is_unquoted || has_hives_delimiter,
            false => is_unquoted && options.escape.is_some(),
        };
        header.dialect = escapes.dialect;
        escapes
    }

    fn shows_hives_way(&mut self, mut records: &[u8], has_hives_delimiter: bool) -> bool {
        let mut cells = Vec::new();
        loop {
            let end = cells::split(records, self.dialect, &mut cells);
            if self.splits_at_escape(records, &cells) {
                return true;
            }
            self.is_in_doubt &= !cells.iter().any(Cell::is_quoted);
            match end {
                Some(end) => records = &records[end + 1..],
                None => return has_hives_delimiter && self.is_in_doubt,
            }
        }
    }

    /// Whether the record has too many cells, and an escape stands where one of them ends.
    fn splits_at_escape(&self, record: &[u8], cells: &[Cell]) -> bool {
        let escape = self.dialect.escape.unwrap_or('\\') as u8;
        cells.len() > self.width && cells.iter().any(|cell| cell.ends_with(record, escape))
    }

    /// Notes a record that reads well with and without `--escape`, but differently.
    pub fn watch(&mut self, line: u64, record: &str, cells: &[Cell]) {
        let Some(doubled) = &mut self.doubled else {
            return;
        };
        let quoted = || cells.iter().filter(|cell| cell.is_quoted());
        let has = |text| quoted().any(|cell| cell.content(record).contains(text));
        if has("\"\"") {
            self.doubled = None;
        } else if has(r"\\") {
            doubled.add(line);
        }
    }

    pub fn warning(&self) -> Option<String> {
        self.doubled.as_ref()?.describe(
            r"`\\` was taken as two characters; if Spark wrote the file, load it again with <option:escape> '\'",
        )
    }

    /// What is wrong with a record, if it has to do with escapes.
    pub fn fault(&mut self, record: &str, cells: &[Cell]) -> Option<String> {
        let Dialect { quote, escape, .. } = self.dialect;
        let is_split = self.splits_at_escape(record.as_bytes(), cells);
        let Some(escape) = escape else {
            let is_broken = is_split || cells.iter().any(|cell| cell.fault().is_some());
            let escapes_quote = |quote| is_broken && record.contains(&format!("\\{quote}"));
            return if quote.is_some_and(escapes_quote) {
                Some(r"`\` stands before a quote; if it escapes it, as in Spark's CSV, use <option:escape> '\'".into())
            } else {
                is_split.then(|| r"`\` stands before a delimiter; if it escapes it, as under Hive's ESCAPED BY, use <option:escape> '\'".into())
            };
        };
        if is_split && quote.is_some() {
            return Some(format!(
                "`{escape}` stands before a delimiter; if it escapes it, as in Hive's text, add <option:quote none>"
            ));
        }
        self.is_in_doubt = self.is_in_doubt && !cells.iter().any(Cell::is_quoted);
        let mut escaped = record
            .match_indices(escape)
            .map(|(at, _)| &record[at + 1..]);
        (self.is_in_doubt && escaped.any(|rest| rest.starts_with([escape, 'n', 'r']))).then(|| {
            format!(
                "`{escape}` outside quotes is text in Spark's CSV, and an escape in Hive's text; \
                 add <option:quote> '\"' for Spark, or <option:quote none> for Hive"
            )
        })
    }
}
