//! The attributes that say where a value lies in a row's cells, and which cells are null.

use encoding_rs::Encoding as Charset;

use super::Diagnostic;
use super::attributes::{Attributes, Item};
use crate::layout::FieldSource;
use crate::layout::codec::encode_text;
use crate::layout::pointer::Pointer;
use crate::layout::schema::{self, Files, Wanted};
use crate::raw::Column;
use crate::value::{quote, unescape_bytes};

/// Each cell is compared with them all.
const MAX_NULLS: usize = 64;

/// `in_template` is the field's source if `key` or `cells` names it.
pub(super) fn source(
    attributes: &Attributes<'_>,
    in_template: Option<FieldSource>,
) -> Result<FieldSource, Diagnostic> {
    const MAX_FAMILY_BYTES: usize = 127;
    if let Some(part) = super::cell_rows::from(attributes)? {
        if in_template.is_some() || attributes.get("column").is_some() {
            return Err(attributes.fault_in("from", "it is stored elsewhere too; remove `from`"));
        }
        return Ok(FieldSource::CellPart(part));
    }
    let Some(item) = attributes.get("column") else {
        return Ok(in_template.unwrap_or(FieldSource::HashInput));
    };
    if in_template.is_some() {
        return Err(
            item.fault("it is in the key and has a column too; give the column a field of its own")
        );
    }
    let bytes = bytes::Bytes::from(item.bytes()?);
    match bytes.iter().position(|&byte| byte == b':') {
        Some(colon @ 1..=MAX_FAMILY_BYTES) => Ok(FieldSource::Cell(Column {
            family: bytes.slice(..colon),
            qualifier: bytes.slice(colon + 1..),
        })),
        _ => Err(item.expected(r#""family:qualifier", such as "d:amount""#)),
    }
}

/// Warns of a column that is written like a wildcard or a template. `\x2A` is a `*` that is meant.
pub(super) fn column_warning(attributes: &Attributes<'_>) -> Option<Diagnostic> {
    let item = attributes.get("column")?;
    let column = item.text().ok()?;
    let is_template = column
        .split_once('{')
        .is_some_and(|(_, rest)| rest.contains('}'));
    let mark = column.chars().find(|&c| match c {
        '*' | '?' => true,
        '%' => column.ends_with('%'),
        '{' => is_template,
        _ => false,
    })?;
    Some(item.fault(format!(
        "{} is the literal name of one column, not a pattern; to read many columns as rows, use \
         `cells`; or write \\x{:02X} for a `{mark}` that is part of the name",
        quote(column),
        u32::from(mark)
    )))
}

pub(super) fn pointer(
    attributes: &Attributes<'_>,
    charset: Option<&'static Charset>,
    schemas: &Files,
) -> Result<Option<Pointer>, Diagnostic> {
    let example = r#"a JSON pointer, such as "/server/id" or "/items/0"; in a name, write ~1 for / and ~0 for ~"#;
    let parse = |item: Item<'_>| {
        Pointer::parse(item.text()?, charset).ok_or_else(|| item.expected(example))
    };
    let Some(schema) = attributes.get("schema") else {
        attributes.forbid(&["message"], "fields with a `schema`")?;
        return attributes.get("pointer").map(parse).transpose();
    };
    attributes.forbid(
        &["charset"],
        "text and JSON, and a schema's strings are UTF-8",
    )?;
    let mut pointer =
        parse(attributes.require("pointer", r#"name a member, as in pointer = "/status""#)?)?;
    let wanted = Wanted {
        file: schema.text()?,
        message: attributes.text("message")?,
        steps: &pointer.steps,
        is_count: attributes.get("unit").is_some(),
    };
    let member = schema::member(&wanted, schemas);
    let member = member
        .map_err(|cause| schema.fault(format!("the schema {}: {cause}", quote(wanted.file))))?;
    pointer.schema = Some(member);
    Ok(Some(pointer))
}

/// The spellings listed under `null`, as they are stored.
pub(super) fn nulls(
    attributes: &Attributes<'_>,
    charset: Option<&'static Charset>,
) -> Result<Vec<Vec<u8>>, Diagnostic> {
    let Some(item) = attributes.get("null") else {
        return Ok(Vec::new());
    };
    let items = match item.text() {
        Ok(_) => vec![item],
        Err(_) => item.list()?,
    };
    if items.len() > MAX_NULLS {
        return Err(item.expected(&format!("a list of at most {MAX_NULLS} spellings")));
    }
    let spellings = items.iter().map(|item| null_spelling(item, charset));
    let mut spellings = spellings.collect::<Result<Vec<_>, _>>()?;
    spellings.sort_unstable();
    spellings.dedup();
    Ok(spellings)
}

/// `\xHH` is a byte. Any other backslash stands for itself, as in Hive's `\N`.
fn null_spelling(
    item: &Item<'_>,
    charset: Option<&'static Charset>,
) -> Result<Vec<u8>, Diagnostic> {
    let mut rest = item.escapable_text()?;
    let mut bytes = Vec::new();
    while let Some(first) = rest.chars().next() {
        let escape = rest.get(..4).filter(|text| text.starts_with(r"\x"));
        let (length, stored) = match escape.and_then(|text| unescape_bytes(text).ok()) {
            Some(byte) => (4, byte),
            None => {
                let stored = encode_text(&rest[..first.len_utf8()], charset);
                let stored = stored.map_err(|cause| item.fault(cause))?;
                (first.len_utf8(), stored.into())
            }
        };
        bytes.extend(stored);
        rest = &rest[length..];
    }
    Ok(bytes)
}
