//! The decimal mark of a file's numbers, as declared, or as each column shows it.

use std::sync::OnceLock;

use hbpage_model::value::quote;
use hbpage_model::{Field, Kind, Value};

/// What stands before a number's fraction. The other mark may then group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// Reads the numbers of one column.
#[derive(Default)]
pub(super) struct NumberReader {
    declared: Option<DecimalMark>,
    /// The first number with a decimal comma.
    with_comma: OnceLock<String>,
    /// The first number like `1.234`, which a file with decimal commas means as a whole one.
    doubtful: OnceLock<String>,
}

impl NumberReader {
    pub fn new(declared: Option<DecimalMark>) -> Self {
        Self {
            declared,
            ..Self::default()
        }
    }

    pub fn parse(&self, field: &Field, text: &str) -> Result<Value<'static>, String> {
        let text = text.trim();
        if let Some(mark) = self.declared {
            return parse_declared(field, text, mark);
        }
        let value = field.parse(text)?;
        if field.kind() == Kind::Int {
            return Ok(value);
        }
        let (own, other) = match text.rfind([',', '.']).map(|last| text.split_at(last)) {
            Some((whole, fraction)) if fraction.starts_with(',') && !whole.contains(',') => {
                (&self.with_comma, &self.doubtful)
            }
            Some((whole, fraction)) if fraction.len() == 4 && is_grouped(whole, fraction) => {
                (&self.doubtful, &self.with_comma)
            }
            _ => return Ok(value),
        };
        if let Some(earlier) = other.get() {
            return Err(format!(
                "{} and an earlier {} leave open whether a point groups thousands; \
                 load the whole file again with --decimal-mark comma or --decimal-mark point",
                quote(text),
                quote(earlier)
            ));
        }
        own.get_or_init(|| text.to_owned());
        Ok(value)
    }
}

/// Whether `first` and `rest`, which starts with a mark, could be groups of a whole number.
fn is_grouped(first: &str, rest: &str) -> bool {
    let first = first.trim_start_matches(['-', '+', '\u{2212}']);
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && are_digits(first)
        && are_digits(&rest[1..])
}

fn parse_declared(field: &Field, text: &str, mark: DecimalMark) -> Result<Value<'static>, String> {
    let (decimal, grouping, name) = match mark {
        DecimalMark::Point => ('.', ',', "point"),
        DecimalMark::Comma => (',', '.', "comma"),
    };
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let is_grouped = |last: usize| whole.len() - last == 4 && !whole.starts_with('0');
    if fraction.contains([',', '.']) || !whole.rfind(grouping).is_none_or(is_grouped) {
        return Err(format!(
            "{} is not a number with a decimal {name}",
            quote(text)
        ));
    }
    let whole = whole.replace(grouping, "");
    let is_whole = field.kind() == Kind::Int && fraction.bytes().all(|digit| digit == b'0');
    match fraction.is_empty() || is_whole {
        true => field.parse(&whole),
        false => field.parse(&format!("{whole}.{fraction}")),
    }
}
