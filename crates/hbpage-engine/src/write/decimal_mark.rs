//! Numbers with a decimal mark that the user has declared.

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

pub(super) fn parse_declared(
    field: &Field,
    text: &str,
    mark: DecimalMark,
) -> Result<Value<'static>, String> {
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
