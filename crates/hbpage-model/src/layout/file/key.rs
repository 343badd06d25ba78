//! What makes a key, or a qualifier, readable without guessing.

use std::collections::HashSet;

use super::Diagnostic;
use super::attributes::Item;
use crate::layout::key::find;
use crate::layout::prefix::{Buckets, Hash, TemplatePart};
use crate::layout::{Extent, Field, FieldSource, KeyPart, MAX_KEY_BYTES};
use crate::value::quote_bytes;

/// The fields that a template names, each of which it may name once.
pub(super) fn key_fields(
    template: &[TemplatePart],
    entries: &[Item<'_>],
    key: Item<'_>,
) -> Result<HashSet<usize>, Diagnostic> {
    const MAX_KEY_FIELDS: usize = 64;
    let mut in_key = HashSet::new();
    for part in template {
        if let TemplatePart::Field { index, stored } = part {
            let name = entries[*index].name;
            if *stored {
                return Err(key.fault(format!("`:stored` belongs only in `of`; write {{{name}}}")));
            } else if !in_key.insert(*index) {
                return Err(key.fault(format!(
                    "the key names `{name}` twice; give the second place a field of its own"
                )));
            }
        }
    }
    if in_key.len() > MAX_KEY_FIELDS {
        return Err(key.fault(format!(
            "a key has at most {MAX_KEY_FIELDS} fields; read the last ones as one"
        )));
    }
    Ok(in_key)
}

/// Puts the byte that closes a value of `OrderedBytes` wherever a template has its stored bytes.
pub(super) fn with_closers(
    template: Vec<TemplatePart>,
    fields: &[Field],
    is_key: bool,
) -> Vec<TemplatePart> {
    let mut parts = Vec::new();
    for part in template {
        let closer = match part {
            TemplatePart::Field { index, stored } if is_key || stored => {
                fields[index].codec.closer()
            }
            _ => None,
        };
        match (parts.last_mut(), part) {
            (Some(TemplatePart::Literal(closer)), TemplatePart::Literal(bytes)) => {
                closer.extend(bytes)
            }
            (_, part) => parts.push(part),
        }
        parts.extend(closer.map(|byte| TemplatePart::Literal(vec![byte])));
    }
    parts
}

/// Decides where each field ends.
pub(super) fn key_parts(
    template: Vec<TemplatePart>,
    fields: &[Field],
    key: Item<'_>,
) -> Result<Vec<KeyPart>, Diagnostic> {
    let mut parts = Vec::new();
    // The width of all that follows, or the first field there that has none.
    let mut after: Result<usize, &Field> = Ok(0);
    let mut least = 0;
    for part in with_closers(template, fields, true).into_iter().rev() {
        let width = match part {
            TemplatePart::Literal(bytes) => {
                let width = bytes.len();
                parts.push(KeyPart::Literal(bytes));
                Ok(width)
            }
            TemplatePart::Field { index, .. } => {
                let field = &fields[index];
                if field.within.is_some() {
                    return Err(key.fault(format!(
                        "`{}` is within an id, and has no bytes of its own; name the id instead",
                        field.name
                    )));
                }
                let extent = match (field.codec.width, parts.last(), after) {
                    (Some(width), ..) => Extent::Fixed(width),
                    (None, None, _) => Extent::Rest,
                    (None, Some(KeyPart::Literal(_)), _) if !field.holds_delimiter => {
                        Extent::Delimited
                    }
                    (None, _, Ok(width)) => Extent::AllButLast(width),
                    (None, Some(KeyPart::Literal(_)), Err(other)) => {
                        return Err(key.fault(format!(
                            "`{}` may hold its delimiter, so all after it must have a fixed width; give `{}` a `width`, or remove `holds_delimiter`",
                            field.name, other.name
                        )));
                    }
                    (None, _, Err(other)) => {
                        return Err(key.fault(format!(
                            "nothing says where `{0}` ends, since `{1}` has no fixed width either; give one of them a `width`, or put the delimiter after {{{0}}}",
                            field.name, other.name
                        )));
                    }
                };
                parts.push(KeyPart::Field { index, extent });
                field.codec.width.ok_or(field)
            }
        };
        least += width.unwrap_or(0);
        after = width.and_then(|width| Ok(width + after?));
    }
    if least > MAX_KEY_BYTES {
        return Err(key.fault(format!(
            "every key would have {least} bytes or more, and HBase allows {MAX_KEY_BYTES}; check the widths"
        )));
    }
    parts.reverse();
    Ok(parts)
}

/// An error holds the field at fault.
pub(super) fn check_hashes(
    hashes: &[Hash],
    parts: &[KeyPart],
    fields: &[Field],
) -> Result<(), (usize, String)> {
    let last_field = parts.iter().rev().find_map(|part| match part {
        KeyPart::Field { index, .. } => Some(*index),
        KeyPart::Literal(_) => None,
    });
    let mut hashed = HashSet::new();
    for hash in hashes {
        if hash.of.is_empty() && last_field == Some(hash.field) {
            let message =
                r#"no field follows it in the key; say what is hashed, as in of = "{user}""#;
            return Err((hash.field, message.into()));
        }
        let is_prefix = |&&input: &&usize| {
            matches!(
                fields[input].source,
                FieldSource::Prefix | FieldSource::Table
            )
        };
        if let Some(&input) = hash.inputs.iter().find(is_prefix) {
            let message = format!(
                "`of` names the prefix `{}`; name the fields behind it",
                fields[input].name
            );
            return Err((hash.field, message));
        }
        if let Some(&input) = hash.inputs.iter().find(|&&it| fields[it].within.is_some()) {
            let message = format!(
                "`of` names `{}`, which is within an id; name the id",
                fields[input].name
            );
            return Err((hash.field, message));
        }
        let is_in_cell =
            |&&input: &&usize| matches!(fields[input].source, FieldSource::CellPart(_));
        if let Some(&input) = hash.inputs.iter().find(is_in_cell) {
            let message = format!(
                "`of` names `{}`, which differs between the cells of one row; name fields of the key",
                fields[input].name
            );
            return Err((hash.field, message));
        }
        hashed.extend(hash.inputs.iter().copied());
    }
    let is_unused =
        |index: &usize| fields[*index].source == FieldSource::HashInput && !hashed.contains(index);
    match (0..fields.len()).find(is_unused) {
        Some(index) => {
            let name = &fields[index].name;
            Err((
                index,
                format!(
                    r#"it is stored nowhere; add {{{name}}} to `key`, or give it column = "family:qualifier""#
                ),
            ))
        }
        None => Ok(()),
    }
}

pub(super) fn check_buckets(buckets: &Buckets, parts: &[KeyPart]) -> Result<(), String> {
    let after_lead = match parts {
        [KeyPart::Literal(_), rest @ ..] | rest => rest,
    };
    match after_lead {
        [KeyPart::Field { index, .. }, ..] if *index != buckets.field => Err(
            "a bucket prefix must be the key's first field; describe a later one as plain text or an int".into(),
        ),
        [KeyPart::Field { extent: Extent::Fixed(_), .. }, ..] => Ok(()),
        [KeyPart::Field { .. }, KeyPart::Literal(delimiter), ..] => {
            let holds_it = |prefix: &&Vec<u8>| find(&[prefix, &delimiter[..]].concat(), delimiter) != Some(prefix.len());
            match buckets.prefixes.iter().find(holds_it) {
                Some(prefix) => Err(format!(
                    "the bucket {} holds the delimiter {}; leave the delimiter out of `values`",
                    quote_bytes(prefix),
                    quote_bytes(delimiter)
                )),
                None => Ok(()),
            }
        }
        _ => Err("its buckets differ in length; give it a `width`, or put the delimiter after it in `key`".into()),
    }
}
