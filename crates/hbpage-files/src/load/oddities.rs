//! What does not stop a load, but may not be what the file's author meant.

use hbpage_model::{Error, Field, Kind};

use super::spreadsheet;

/// A load that fails has no report, so its error tells of the records that it wrote.
pub(super) fn with_warnings(error: Error, warnings: impl IntoIterator<Item = String>) -> Error {
    (warnings.into_iter()).fold(error, |error, it| {
        error.followed_by(format_args!("warning: {it}"))
    })
}

/// The lines that have one oddity.
#[derive(Default)]
pub(super) struct Sightings {
    count: u64,
    first_line: Option<u64>,
}

impl Sightings {
    pub fn add(&mut self, line: u64) {
        self.count += 1;
        self.first_line.get_or_insert(line);
    }

    pub fn describe(&self, what: &str) -> Option<String> {
        let line = self.first_line?;
        Some(match self.count - 1 {
            0 => format!("line {line}: {what}"),
            more => format!("line {line} and {more} more: {what}"),
        })
    }
}

/// Ids that a spreadsheet has rounded. A field of numbers refuses them, but they are valid text.
#[derive(Default)]
pub(super) struct RoundedIds {
    lines: Sightings,
    first: String,
}

impl RoundedIds {
    /// Whether a record is worth looking at value by value.
    pub fn may_be_in(record: &str) -> bool {
        let bytes = record.as_bytes();
        memchr::memchr_iter(b'+', bytes).any(|plus| matches!(bytes[..plus], [.., b'E' | b'e']))
    }

    pub fn look_at<'f>(
        &mut self,
        line: u64,
        mut values: impl Iterator<Item = (&'f Field, impl AsRef<str>)>,
    ) {
        let rounded = values.find(|(field, text)| {
            matches!(field.kind(), Kind::Text | Kind::Bytes)
                && spreadsheet::is_rounded(text.as_ref())
        });
        if let Some((field, text)) = rounded {
            self.lines.add(line);
            if self.first.is_empty() {
                let text = hbpage_model::value::quote(text.as_ref());
                self.first = format!("field `{}` took {text} as text", field.name());
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        self.lines.describe(&format!(
            "{}, but with that exponent a spreadsheet may have rounded a long id; \
             if so, save the column as text and load it again, and delete any row with such a key",
            self.first
        ))
    }
}
