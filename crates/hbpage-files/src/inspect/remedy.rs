//! The attribute that would let a layout read a misfit.

use hbpage_model::layout::{Extent, KeyPart};
use hbpage_model::{Kind, Layout, Row};

use super::cells::{null_attribute, spells_null};
use super::misread::is_written_out;
use super::{is_text, stored_bytes};

/// What to add to the row's layout, if the cause of its misfit is a known one.
pub(super) fn for_misfit(row: &Row) -> Option<String> {
    let layout = row.columns().layout();
    match layout.is_valid_key(row.key()) {
        true => for_cell(layout, row),
        false => negative_bucket(layout, row.key()).or_else(|| held_delimiter(layout, row.key())),
    }
}

fn for_cell(layout: &Layout, row: &Row) -> Option<String> {
    let mut fields = layout.fields().iter().enumerate();
    let (index, field) =
        fields.find(|(index, field)| field.is_shown() && row.field(*index).is_err())?;
    let cell = stored_bytes(row, index).filter(|_| field.source().is_cell_value())?;
    let name = field.name();
    if spells_null(cell) {
        let nulls = field.nulls().iter().map(Vec::as_slice).chain([cell]);
        let attribute = null_attribute(nulls);
        Some(format!("if that means null, give `{name}` {attribute}"))
    } else if field.binary_int_width().is_some() && is_written_out(cell) {
        Some(format!(
            "`{name}` is binary, but has text in that cell; write it again, or if all are text, remove `encoding` and `width`"
        ))
    } else if field.kind() == Kind::Text
        && field.pointer().is_none()
        && str::from_utf8(cell).is_err()
    {
        Some(format!(
            r#"name the `charset` of `{name}`, such as charset = "gbk", or use the type bytes"#
        ))
    } else {
        None
    }
}

fn negative_bucket(layout: &Layout, key: &[u8]) -> Option<String> {
    let buckets = layout.buckets()?;
    let key = match layout.key_parts() {
        [KeyPart::Literal(lead), ..] => key.strip_prefix(&lead[..])?,
        _ => key,
    };
    let is_binary = !is_text(&buckets.prefixes[0]);
    let is_negative = |bytes: &[u8]| match is_binary {
        true => matches!(bytes, [0x80..=0xFF, ..]),
        false => matches!(bytes, [b'-', b'0'..=b'9', ..]),
    };
    let is_new = is_negative(key) && !buckets.prefixes.iter().any(|prefix| is_negative(prefix));
    is_new.then(|| {
        format!(
            r#"the bucket is negative, as Java's plain % leaves it, so queries miss these rows; give `{}` sign = "keep""#,
            layout.fields()[buckets.field].name()
        )
    })
}

/// Only a field that is followed by fixed widths can hold its delimiter.
fn held_delimiter(layout: &Layout, key: &[u8]) -> Option<String> {
    let mut tail = 0;
    let mut literal: &[u8] = &[];
    for part in layout.key_parts().iter().rev() {
        match part {
            KeyPart::Literal(bytes) => (tail, literal) = (tail + bytes.len(), bytes),
            KeyPart::Field {
                extent: Extent::Fixed(width),
                ..
            } => tail += width,
            KeyPart::Field {
                index,
                extent: Extent::Delimited,
            } => {
                let end = key.len().checked_sub(tail)?;
                let place = layout.place(key, *index)?;
                let start =
                    key.len() - layout.after(key, *index)?.len() - literal.len() - place.len();
                let field = &layout.fields()[*index];
                let ends_later = start + place.len() < end && key[end..].starts_with(literal);
                let name = field.name();
                let remedy =
                    format!("if `{name}` can hold its delimiter, give it holds_delimiter = true");
                return (ends_later && field.is_key()).then_some(remedy);
            }
            KeyPart::Field { .. } => return None,
        }
    }
    None
}
