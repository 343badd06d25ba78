//! Guessing each column's type from its sampled values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use hbpage_model::raw::StoredRow;
use hbpage_model::value::{quote, quote_bytes};
use hbpage_model::{Decimal, Field, Layout, Value, escape_bytes};

use super::misread::{are_digits, usual_length};
use super::segment::{bytes_or_number, common_length, integer};
use super::sketch::{Guess, Width, toml_string};
use super::time::{self, Times};
use super::{is_text, most, rounds_in_javascript};

/// More than this, and the qualifiers are probably data.
pub(super) const MAX_COLUMNS: usize = 200;

/// What programs and people write in a cell for null.
const NULL_SPELLINGS: [&str; 12] = [
    HIVE_NULL, "NA", "N/A", "n/a", "#N/A", "NULL", "null", "Null", "None", "nil", "-", "?",
];
const HIVE_NULL: &str = r"\N";

/// A family and a qualifier.
pub(super) type Column<'a> = (&'a [u8], &'a [u8]);

/// Each column's sampled values, without the markers that only make a row exist.
pub(super) fn by_column(rows: &[StoredRow]) -> BTreeMap<Column<'_>, Vec<&[u8]>> {
    let mut columns = BTreeMap::<_, Vec<_>>::new();
    for cell in rows.iter().flat_map(|row| row.cells()) {
        if !is_phoenix_marker(cell.qualifier, cell.value)
            && (cell.qualifier != b"_0" || !cell.value.is_empty())
        {
            columns
                .entry((cell.family, cell.qualifier))
                .or_default()
                .push(cell.value);
        }
    }
    columns
}

pub(super) fn spells_null(cell: &[u8]) -> bool {
    NULL_SPELLINGS.iter().any(|null| null.as_bytes() == cell)
}

/// Whether Phoenix wrote these rows.
pub(super) fn are_phoenix(rows: &[StoredRow]) -> bool {
    let is_marked = |row: &&StoredRow| {
        row.cells()
            .any(|it| is_phoenix_marker(it.qualifier, it.value))
    };
    most(rows.iter().filter(is_marked).count(), rows.len())
}

fn is_phoenix_marker(qualifier: &[u8], value: &[u8]) -> bool {
    matches!(qualifier, b"_0" | b"\0\0\0\0") && value == b"x"
}

pub(super) fn spell((family, qualifier): Column<'_>) -> String {
    format!("{}:{}", escape_bytes(family), escape_bytes(qualifier))
}

/// A column as a layout file has it. Marks that would look like wildcards are escaped.
pub(super) fn quoted(column: Column<'_>) -> String {
    let escape =
        |text: String, mark: char| text.replace(mark, &format!(r"\x{:02X}", u32::from(mark)));
    toml_string(&"*?%{".chars().fold(spell(column), escape))
}

/// Also gives how many columns were left out.
pub(super) fn guesses(rows: &[StoredRow], times: &Times, is_phoenix: bool) -> (Vec<Guess>, usize) {
    let mut columns: Vec<_> = by_column(rows).into_iter().collect();
    let left_out = columns.len().saturating_sub(MAX_COLUMNS);
    columns.sort_by_key(|(_, values)| std::cmp::Reverse(values.len()));
    columns.truncate(MAX_COLUMNS);
    columns.sort_unstable_by_key(|(column, _)| *column);
    let guess = |(column, values): (Column<'_>, Vec<&[u8]>)| {
        let name = name(column.1);
        let mut guess = nullable(&values, |values| typed(&name, values, times, is_phoenix));
        let column = quoted(column);
        guess.attributes += &format!(", column = {column}");
        guess.comments.extend(json_member(&values).map(|(kind, pointer)| {
            format!(r#"This is JSON. A member can be a field, as in {{ type = "{kind}", column = {column}, pointer = {pointer} }}."#)
        }));
        guess.named(&name)
    };
    (columns.into_iter().map(guess).collect(), left_out)
}

/// The `null` attribute that lists these cells, which must be printable.
pub(super) fn null_attribute<'a>(cells: impl Iterator<Item = &'a [u8]>) -> String {
    let spell = |cell: &[u8]| match cell == HIVE_NULL.as_bytes() {
        true => format!("'{HIVE_NULL}'"),
        false => toml_string(&escape_bytes(cell)),
    };
    format!("null = [{}]", Vec::from_iter(cells.map(spell)).join(", "))
}

/// Judges the type by the cells that are neither empty nor a spelling of null, and lists the latter.
fn nullable(values: &[&[u8]], guess: impl Fn(&[&[u8]]) -> Guess) -> Guess {
    let is_null = |value: &&[u8]| value.is_empty() || spells_null(value);
    let (nulls, others): (Vec<&[u8]>, Vec<_>) = values.iter().copied().partition(is_null);
    let mut nulls = BTreeSet::from_iter(nulls);
    let has_empty = nulls.remove(&b""[..]);
    let mut guess = match others.is_empty() {
        true => of_type(r#"type = "text""#).unsure("no sampled cell has a value."),
        false => guess(&others),
    };
    let is_of = |kind: &str| guess.attributes.starts_with(&format!(r#"type = "{kind}""#));
    if is_of("text") || is_of("bytes") {
        // Among words, `NA` may be a word.
        nulls.retain(|null| *null == HIVE_NULL.as_bytes());
    } else if has_empty {
        guess
            .comments
            .push("Some cells are empty, and read as null.".into());
    }
    if guess.attributes.contains("encoding") {
        // Among numbers of one byte, `-` is 45.
        let width = usual_length(others.iter().copied());
        nulls.retain(|null| null.len() > 2 || Some(null.len()) != width);
    }
    if !nulls.is_empty() {
        guess.attributes += &format!(", {}", null_attribute(nulls.into_iter()));
    }
    guess
}

/// `name` is the field's, and `values` are not empty.
fn typed(name: &str, values: &[&[u8]], times: &Times, is_phoenix: bool) -> Guess {
    let name = name.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let says_time = says(&["time", "date", "_at", "ts", "created", "updated"]);
    let form = times.whole(values, if says_time { 0 } else { 9 });
    let has_offset = |value: &&[u8]| {
        str::from_utf8(value).is_ok_and(|text| text.parse::<jiff::Timestamp>().is_ok())
    };
    if let Some(form) = form.filter(|form| !form.needs_utc()) {
        form.guess()
    } else if values.iter().all(has_offset) {
        // With no format the offset is honored, whatever the layout's zone.
        of_type(r#"type = "timestamp""#)
    } else if let Some(guess) =
        days(values).filter(|_| !is_phoenix && (says(&["date", "day"]) || name == "dt"))
    {
        guess
    } else if values.iter().all(|value| is_text(value)) {
        text(values, is_phoenix)
    } else {
        (super::ordered::cell(values).filter(|_| !is_phoenix))
            .or_else(|| other_charset(values))
            .or_else(|| ints_among_text(values))
            .unwrap_or_else(|| binary(values, is_phoenix))
    }
}

/// A date as Flink, Spark and Avro store it.
fn days(values: &[&[u8]]) -> Option<Guess> {
    let believable = time::believable();
    let are_days = |read: fn(&[u8]) -> Option<i32>| {
        let instant = |days: i32| jiff::Timestamp::from_second(i64::from(days) * 86_400).ok();
        let is_believed = |days| instant(days).is_some_and(|at| believable.contains(&at));
        values.iter().all(|it| read(it).is_some_and(is_believed))
    };
    fn five_digits(value: &[u8]) -> Option<i32> {
        let text = str::from_utf8(value).ok().filter(|text| text.len() == 5)?;
        text.parse().ok()
    }
    let storage = if are_days(five_digits) {
        ""
    } else if are_days(|value| Some(i32::from_be_bytes(value.try_into().ok()?))) {
        r#", encoding = "java", width = 4"#
    } else {
        return None;
    };
    let guess = of_type(&format!(r#"type = "date", unit = "d"{storage}"#));
    Some(guess.unsure("this may be a number that only looks like days since 1970."))
}

/// The bytes do not say which charset they are in, so the reader is shown a value to judge by.
fn other_charset(values: &[&[u8]]) -> Option<Guess> {
    let read = |value: &[u8]| {
        let text = encoding_rs::GBK.decode_without_bom_handling_and_without_replacement(value)?;
        // All common characters have two high bytes, and few binary numbers do.
        let high = value.iter().filter(|&&byte| byte >= 0xA1).count();
        let is_common = high == 2 * text.chars().filter(|c| !c.is_ascii()).count();
        is_text(text.as_bytes()).then(|| (text.into_owned(), is_common))
    };
    let texts: Vec<_> = values.iter().copied().map(read).collect::<Option<_>>()?;
    let common: Vec<_> = texts.iter().filter(|(_, is_common)| *is_common).collect();
    let (example, _) = common.iter().find(|(text, _)| !text.is_ascii())?;
    most(common.len(), texts.len()).then(|| {
        of_type(r#"type = "text", charset = "gbk""#).unsure(&format!(
            "this is not UTF-8. If {} makes no sense, name another `charset`, or use the type bytes.",
            quote(example)
        ))
    })
}

/// Counters, of which somebody has set a few by hand.
fn ints_among_text(values: &[&[u8]]) -> Option<Guess> {
    let (texts, ints): (Vec<&[u8]>, Vec<_>) =
        values.iter().copied().partition(|value| are_digits(value));
    let width = usual_length(ints.iter().copied()).filter(|width| [4, 8].contains(width))?;
    let is_small = |int: &&[u8]| int.len() == width && matches!(int[0], 0 | 0xFF);
    let example = texts.iter().find(|text| text.len() != width)?;
    (ints.len() > texts.len() && ints.iter().all(is_small)).then(|| {
        let attributes = format!(r#"type = "int", encoding = "java", width = {width}"#);
        of_type(&attributes).unsure(&format!(
            "some cells hold text, such as {}; they are misfits.",
            quote_bytes(example)
        ))
    })
}

/// If the cells are JSON objects, the type and the quoted pointer of one member.
fn json_member(values: &[&[u8]]) -> Option<(&'static str, String)> {
    type Object = serde_json::Map<String, serde_json::Value>;
    let few = super::spread(values, 20);
    let parse = |value: &&[u8]| serde_json::from_slice(value).ok();
    let objects: Vec<Object> = few.iter().filter_map(parse).collect();
    most(objects.len(), few.len()).then_some(())?;
    objects.iter().flatten().find_map(|(name, value)| {
        let kind = match value {
            serde_json::Value::String(_) => "text",
            serde_json::Value::Bool(_) => "bool",
            serde_json::Value::Number(number) if number.is_i64() => "int",
            serde_json::Value::Number(_) => "decimal",
            _ => return None,
        };
        let is_plain = name.len() <= 40 && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        is_plain.then(|| (kind, format!(r#""/{name}""#)))
    })
}

/// The field for the value of a layout with `cells`.
pub(super) fn value_guess(values: &[&[u8]], times: &Times) -> Guess {
    let mut guess = nullable(values, |values| typed("value", values, times, false));
    guess.attributes += r#", from = "value""#;
    guess.named("value")
}

pub(super) fn name(qualifier: &[u8]) -> String {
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
        let int: i64 = text.parse().ok()?;
        (int.to_string() == text).then_some(int)
    };
    let is_decimal =
        |text: &str| Decimal::parse(text).is_ok_and(|decimal| decimal.as_str() == text);
    let is_java_float =
        |text: &str| text.contains('.') && text.contains('E') && text.parse::<f64>().is_ok();
    let is_number = |text: &&str| is_decimal(text) || is_java_float(text);
    if !is_phoenix
        && most(texts().filter(is_number).count(), values.len())
        && let Some(other) = texts().find(|text| !is_number(text))
    {
        return of_type(r#"type = "text""#).unsure(&format!(
            "most cells are numbers, but not {}. As text, 9 sorts after 60; give it a number's type, \
             and list what means null under `null`.",
            quote(other)
        ));
    }
    let is_time = |text: &&str| text.contains('-') && text.parse::<jiff::civil::DateTime>().is_ok();
    if most(texts().filter(is_time).count(), values.len()) {
        return of_type(r#"type = "text""#).unsure(
            "most cells look like times, but not all in one form. To compare them as times, \
             give it their type, and list what means null under `null`.",
        );
    }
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
    } else if texts().all(|text| is_number(&text)) {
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
                "table = 't'\nkey = '{{k}}'\n[fields]\nv = {{ type = '{kind}', encoding = '{encoding}', strict = false, column = 'd:v' }}\nk.type = 'text'"
            );
            Layout::parse(&text).ok()?.field("v").cloned()
        };
        let all = ["float", "decimal"].map(|kind| [(kind, "java"), (kind, "phoenix")]);
        all.into_iter().flatten().filter_map(reader).collect()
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
    let length = common_length(values);
    let leads = if is_phoenix { [0x80, 0x7F] } else { [0, 0xFF] };
    let is_small = |value: &&[u8]| value.first().is_some_and(|byte| leads.contains(byte));
    let is_bool = |value: &&[u8]| [0, true_byte].contains(&value[0]);
    let are_small = values.iter().all(is_small);
    // A short of a few thousand reaches into its first byte.
    let is_near_zero = |value: &&[u8]| leads.iter().any(|lead| lead >> 4 == value[0] >> 4);
    match length {
        Some(1) if values.iter().all(is_bool) => of_type(&binary("bool")),
        Some(2 | 4 | 8) if are_small => integer(values, is_phoenix),
        Some(2) if values.iter().any(is_small) && values.iter().all(is_near_zero) => {
            integer(values, is_phoenix)
        }
        Some(8) if reads_well(0) => of_type(&binary("float")),
        Some(4) if reads_well(0) => of_type(&(binary("float") + ", width = 4")),
        _ if reads_well(2) => of_type(&binary("decimal")),
        Some(length @ ..=8) if length.is_power_of_two() || are_small => bytes_or_number(length),
        _ => of_type(r#"type = "bytes""#),
    }
}
