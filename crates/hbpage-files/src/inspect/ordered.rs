//! Recognizing HBase's `OrderedBytes`, in which a type byte comes before each value.

use std::sync::LazyLock;

use hbpage_model::{Field, Kind, Layout, Value};

use super::segment::cut;
use super::sketch::{Guess, KeyGuess, Width};
use super::time::Times;
use super::{is_text, rounds_in_javascript};

const TYPES: [&str; 9] = [
    r#"type = "text""#,
    r#"type = "int""#,
    r#"type = "int", width = 4"#,
    r#"type = "int", width = 2"#,
    r#"type = "int", width = 1"#,
    r#"type = "float""#,
    r#"type = "float", width = 4"#,
    r#"type = "bytes""#,
    r#"type = "decimal""#,
];

/// Each type in each direction, with a field that reads such cells.
static READERS: LazyLock<Vec<(String, Field)>> = LazyLock::new(|| {
    let reader = |(kind, direction)| {
        let attributes = format!(r#"{kind}, encoding = "ordered"{direction}"#);
        let text = format!(
            "table = 't'\nkey = '{{k}}'\n[fields]\nv = {{ {attributes}, column = 'd:v' }}\nk.type = 'text'"
        );
        Some((attributes, Layout::parse(&text).ok()?.field("v")?.clone()))
    };
    let all = ["", ", descending = true"].map(|direction| TYPES.map(|kind| (kind, direction)));
    all.into_iter().flatten().filter_map(reader).collect()
});

/// The type of a column whose cells are each one such value.
pub(super) fn cell(values: &[&[u8]]) -> Option<Guess> {
    READERS.iter().find_map(|reader| guess(reader, values))
}

/// The fields of a stretch of the keys, if it holds such values and nothing else. The type bytes
/// are printable, so text never counts.
pub(super) fn fields(values: &[&[u8]], times: &Times) -> Option<Vec<KeyGuess>> {
    const MAX_FIELDS: usize = 16;
    let (mut rest, mut fields) = (values.to_vec(), Vec::new());
    values.iter().any(|value| !is_text(value)).then_some(())?;
    while rest.iter().any(|value| !value.is_empty()) && fields.len() < MAX_FIELDS {
        let field;
        (field, rest) = READERS.iter().find_map(|reader @ (attributes, field)| {
            let closer = if attributes.contains("descending") {
                0xFF
            } else {
                0
            };
            // A layout finds no end to a decimal or a blob, so these must come last.
            let (own, rest) = cut(&rest, |value| match (field.width(), field.kind()) {
                (Some(width), _) => width,
                (_, Kind::Text) => memchr::memchr(closer, value).map_or(0, |end| end + 1),
                _ => value.len(),
            });
            let guess = guess(reader, &own).filter(|_| {
                own.iter()
                    .all(|it| it.len() > 1 || field.kind() == Kind::Decimal)
            })?;
            Some((
                times.whole(&own, 9).map_or(guess, |form| form.guess()),
                rest,
            ))
        })?;
        fields.push(KeyGuess::Field(field));
    }
    rest.iter().all(|value| value.is_empty()).then_some(fields)
}

fn guess((attributes, field): &(String, Field), values: &[&[u8]]) -> Option<Guess> {
    // A null is one byte, whatever the type.
    let has_width = |value: &[u8]| {
        value.len() == 1 || field.width().unwrap_or(value.len().max(1)) == value.len()
    };
    let read = |value| field.read(value).ok().filter(|_| has_width(value));
    let values: Vec<_> = values.iter().copied().map(read).collect::<Option<_>>()?;
    values.iter().any(|value| !value.is_null()).then_some(())?;
    // A byte closes text, so it needs no width either.
    let is_settled = field.width().is_some() || field.kind() == Kind::Text;
    let mut guess = Guess::new(
        attributes,
        if is_settled {
            Width::Fixed
        } else {
            Width::Varies
        },
    );
    if (values.iter()).any(|it| matches!(it, Value::Int(int) if rounds_in_javascript(*int))) {
        guess.attributes += r#", json = "string""#;
    }
    Some(match field.kind() {
        Kind::Decimal => guess.unsure("other short binary values can look like such a decimal."),
        _ => guess,
    })
}
