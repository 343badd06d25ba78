//! Guessing each column's type from its sampled values.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::segment::{common, integer};
use super::sketch::{Guess, Width, toml_string};
use super::time::Times;
use super::{is_text, rounds_in_javascript};
use crate::{Decimal, Field, Layout, Value, escape_bytes};

/// More than this, and the qualifiers are probably data.
const MAX_COLUMNS: usize = 200;

/// A family and a qualifier.
pub(super) type Column<'a> = (&'a [u8], &'a [u8]);

/// Each column's sampled values, without the markers that only make a row exist.
pub(super) fn by_column(rows: &[hbpage_hbase::Row]) -> BTreeMap<Column<'_>, Vec<&[u8]>> {
    let mut columns = BTreeMap::<_, Vec<_>>::new();
    for cell in rows.iter().flat_map(|row| row.cells()) {
        if !is_phoenix_marker(&cell) && (cell.qualifier != b"_0" || !cell.value.is_empty()) {
            columns
                .entry((cell.family, cell.qualifier))
                .or_default()
                .push(cell.value);
        }
    }
    columns
}

pub(super) fn is_phoenix_marker(cell: &hbpage_hbase::Cell<'_>) -> bool {
    matches!(cell.qualifier, b"_0" | b"\0\0\0\0") && cell.value == b"x"
}

pub(super) fn spell((family, qualifier): Column<'_>) -> String {
    format!("{}:{}", escape_bytes(family), escape_bytes(qualifier))
}

/// Also gives how many columns were left out.
pub(super) fn guesses(
    rows: &[hbpage_hbase::Row],
    times: &Times,
    is_phoenix: bool,
) -> (Vec<Guess>, usize) {
    let mut columns: Vec<_> = by_column(rows).into_iter().collect();
    let left_out = columns.len().saturating_sub(MAX_COLUMNS);
    columns.sort_by_key(|(_, values)| std::cmp::Reverse(values.len()));
    columns.truncate(MAX_COLUMNS);
    columns.sort_unstable_by_key(|(column, _)| *column);
    let guess = |(column, values): (Column<'_>, Vec<&[u8]>)| {
        let name = name(column.1);
        let says_time = ["time", "date", "_at", "ts", "created", "updated"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        let mut guess = match times.whole(&values, if says_time { 0 } else { 9 }) {
            Some(form) => form.guess(),
            None if values.iter().all(|value| is_text(value)) => text(&values, is_phoenix),
            None => binary(&values, is_phoenix),
        };
        guess.attributes += &format!(", column = {}", toml_string(&spell(column)));
        guess.named(&name)
    };
    (columns.into_iter().map(guess).collect(), left_out)
}

fn name(qualifier: &[u8]) -> String {
    let word: String = match (qualifier, str::from_utf8(qualifier)) {
        ([0x80, number], _) => number.to_string(),
        (_, Ok(text)) => text
            .chars()
            .take(40)
            .map(|c| if c.is_alphanumeric() { c } else { '_' })
            .collect(),
        _ => String::new(),
    };
    match word.starts_with(char::is_alphabetic) {
        true => word,
        false => format!("c{word}"),
    }
}

fn of_type(attributes: &str) -> Guess {
    Guess::new(attributes, Width::Varies)
}

/// A number is one only if printing it gives the same text, so that `007` stays as it is.
fn text(values: &[&[u8]], is_phoenix: bool) -> Guess {
    let texts = || values.iter().filter_map(|value| str::from_utf8(value).ok());
    let int = |text: &str| {
        text.parse::<i64>()
            .ok()
            .filter(|int| int.to_string() == text)
    };
    let is_decimal =
        |text: &str| Decimal::parse(text).is_ok_and(|decimal| decimal.as_str() == text);
    let is_java_float =
        |text: &str| text.contains('.') && text.contains('E') && text.parse::<f64>().is_ok();
    of_type(if is_phoenix {
        r#"type = "text""#
    } else if texts().all(|text| matches!(text, "true" | "false")) {
        r#"type = "bool""#
    } else if texts().all(|text| int(text).is_some()) {
        match texts().filter_map(int).any(rounds_in_javascript) {
            true => r#"type = "int", json = "string""#,
            false => r#"type = "int""#,
        }
    } else if texts().all(is_decimal) {
        r#"type = "decimal""#
    } else if texts().all(|text| is_decimal(text) || is_java_float(text)) {
        r#"type = "float""#
    } else {
        r#"type = "text""#
    })
}

fn binary(values: &[&[u8]], is_phoenix: bool) -> Guess {
    /// Floats, then decimals, each as Java and as Phoenix store them.
    static READERS: LazyLock<Vec<Field>> = LazyLock::new(|| {
        let reader = |(kind, encoding)| {
            let text = format!(
                "table = 't'\nkey = '{{k}}'\n[fields]\nv = {{ type = '{kind}', encoding = '{encoding}', column = 'd:v' }}\nk.type = 'text'"
            );
            Layout::parse(&text).ok()?.field("v").cloned()
        };
        let all = [
            ("float", "java"),
            ("float", "phoenix"),
            ("decimal", "java"),
            ("decimal", "phoenix"),
        ];
        all.into_iter().filter_map(reader).collect()
    });
    let reads_well = |reader: usize| {
        values.iter().all(
            |value| match READERS[reader + usize::from(is_phoenix)].read(value) {
                Ok(Value::Float(float)) => float == 0.0 || (1e-9..1e15).contains(&float.abs()),
                Ok(Value::Decimal(decimal)) => decimal.as_str().len() <= 40,
                _ => false,
            },
        )
    };
    let encoding = if is_phoenix { "phoenix" } else { "java" };
    let binary = |kind: &str| format!(r#"type = "{kind}", encoding = "{encoding}""#);
    let true_byte = if is_phoenix { 1 } else { 0xFF };
    let length = common(values, |value| Some(value.len()));
    let is_small = |value: &&[u8]| {
        value
            .first()
            .is_some_and(|byte| if is_phoenix { [0x80, 0x7F] } else { [0, 0xFF] }.contains(byte))
    };
    let are_small_ints = matches!(length, Some(2 | 4 | 8)) && values.iter().all(is_small);
    match length {
        Some(1)
            if values
                .iter()
                .all(|value| [0, true_byte].contains(&value[0])) =>
        {
            of_type(&binary("bool"))
        }
        _ if are_small_ints => integer(values, is_phoenix),
        Some(8) if reads_well(0) => of_type(&binary("float")),
        Some(4) if reads_well(0) => of_type(&(binary("float") + ", width = 4")),
        _ if reads_well(2) => of_type(&binary("decimal")),
        Some(1 | 2 | 4 | 8) => {
            integer(values, is_phoenix).unsure("nothing says that these bytes are a number.")
        }
        _ => of_type(r#"type = "bytes""#),
    }
}
