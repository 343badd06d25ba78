//! Reading a layout file. Every refusal names the line and the remedy.

mod attributes;
mod cell;
mod cell_rows;
mod index;
mod prefix;
mod stamps;
mod template;
mod value;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::tz::{TimeZone, TimeZoneDatabase};
use toml::de::DeTable;

use self::attributes::{Attributes, Item};
use self::cell_rows::CellsTemplate;
use self::template::Token;
use super::key::{Key, find};
use super::prefix::{Buckets, Hash, TemplatePart};
use super::{
    Extent, Field, FieldSource, KeyPart, Layout, MAX_FILE_BYTES, MAX_KEY_BYTES, Shape, nearest,
    table_name,
};
use crate::value::{quote, quote_bytes};
use crate::{Error, ErrorKind, Result};

pub(super) const TOO_LARGE: &str = "a layout has at most 1 MiB; is this the right file?";

/// What is wrong, and at which byte of the file.
struct Diagnostic {
    at: usize,
    message: String,
}

/// `origin` names the file in messages.
pub(super) fn read(text: &str, origin: &str) -> Result<Layout> {
    if text.len() > MAX_FILE_BYTES {
        return Err(Error::new(ErrorKind::Layout, TOO_LARGE));
    }
    let text = text.trim_start_matches('\u{FEFF}');
    let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let locate = |Diagnostic { at, message }| {
        let line = line_ends.partition_point(|&end| end < at) + 1;
        format!("{origin}:{line}: {message}")
    };
    layout(text, &locate).map_err(|fault| Error::new(ErrorKind::Layout, locate(fault)))
}

/// `locate` words a warning, with its file and line.
fn layout(text: &str, locate: &impl Fn(Diagnostic) -> String) -> Result<Layout, Diagnostic> {
    let document = DeTable::parse(text).map_err(|error| syntax_fault(text, &error))?;
    let known = [
        "table",
        "key",
        "cells",
        "versions",
        "time",
        "timezone",
        "fields",
        "indexes",
        "index_table",
        "server_timestamps",
        "timestamp_unit",
        "fixed_visibility",
    ];
    let top = Attributes::new(document.get_ref(), text, 0, "", &known)?;
    let table = top.require("table", r#"add a line such as table = "orders""#)?;
    let table = table_name(table.text()?).map_err(|cause| table.fault(cause))?;
    let key = top.require("key", r#"add a line such as key = "{user}_{day}""#)?;
    let zone = top.get("timezone").map_or(Ok(TimeZone::UTC), zone)?;
    let entries = top.require("fields", "add a [fields] section")?.entries()?;

    let indices: HashMap<_, _> = entries
        .iter()
        .zip(0..)
        .map(|(entry, index)| (entry.name, index))
        .collect();
    let index_of = |name: &str, user: Item<'_>| {
        indices.get(name).copied().ok_or_else(|| {
            let remedy = match nearest(name, entries.iter().map(|entry| entry.name)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "add it there".into(),
            };
            user.fault(format!("{} is not in [fields]; {remedy}", quote(name)))
        })
    };
    let any_parts = |template: Item<'_>| -> Result<Vec<TemplatePart>, Diagnostic> {
        let tokens =
            template::parse(template.escapable_text()?).map_err(|cause| template.fault(cause))?;
        let resolve = |token| match token {
            Token::Literal(bytes) => Ok(TemplatePart::Literal(bytes)),
            Token::Field { name, stored } => Ok(TemplatePart::Field {
                index: index_of(name, template)?,
                stored,
            }),
        };
        tokens.into_iter().map(resolve).collect()
    };
    let template_parts = |template: Item<'_>| match any_parts(template)? {
        parts if parts.iter().any(|part| part.index().is_some()) => Ok(parts),
        _ => Err(template.fault(format!(
            "{} names no field; put each name in braces, as in {{user}}",
            quote(template.text()?)
        ))),
    };
    let key_template = template_parts(key)?;
    let in_key = key_fields(&key_template, &entries, key)?;
    let cells = top
        .get("cells")
        .map(|item| CellsTemplate::new(item, any_parts(item)?, &entries, &in_key));
    let cells = cells.transpose()?;
    let needs_cells = r#"a layout with a line such as cells = "e:{at}""#;
    if cells.is_none() {
        top.forbid(&["versions"], needs_cells)?;
    }

    let (mut fields, mut buckets, mut hashes) = (Vec::new(), None, Vec::new());
    let (mut warnings, mut stamp_unit) = (Vec::new(), stamps::unit(&top)?);
    for (index, entry) in entries.iter().enumerate() {
        let attributes = field_attributes(entry)?;
        warnings.extend(cell::column_warning(&attributes).map(locate));
        if cells.is_none() {
            attributes.forbid(&["from"], needs_cells)?;
        }
        if !prefix::is_prefix(&attributes) {
            let in_cells = cells.as_ref().and_then(|cells| cells.part_of(index));
            let source = (in_key.contains(&index).then_some(FieldSource::Key))
                .or(in_cells.map(FieldSource::CellPart));
            fields.push(value::field(
                entry.name,
                &attributes,
                source,
                &zone,
                &mut stamp_unit,
            )?);
            continue;
        }
        if !in_key.contains(&index) {
            return Err(attributes.fault(format!(
                "a prefix belongs in the key; add {{{}}} to `key`",
                entry.name
            )));
        }
        let prefix = prefix::prefix(entry.name, &attributes)?;
        if let Some(prefixes) = prefix.buckets
            && buckets.replace(Buckets::new(index, prefixes)).is_some()
        {
            return Err(attributes.fault(
                "a key has at most one bucket prefix; list the combinations as `values` of one",
            ));
        }
        if let Some(function) = prefix.function {
            let of = attributes
                .get("of")
                .map_or(Ok(Vec::new()), template_parts)?;
            let mut seen = HashSet::new();
            let inputs = of
                .iter()
                .filter_map(TemplatePart::index)
                .filter(|index| seen.insert(*index))
                .collect();
            hashes.push(Hash {
                field: index,
                inputs,
                function,
                of,
            });
        }
        fields.push(prefix.field);
    }
    hashes.sort_by_cached_key(|hash| {
        key_template
            .iter()
            .position(|part| part.index() == Some(hash.field))
    });

    let blame = |index: usize, message: String| {
        entries[index].fault(format!("field `{}`: {message}", entries[index].name))
    };
    let parts = key_parts(key_template, &fields, key)?;
    check_hashes(&hashes, &parts, &fields).map_err(|(index, message)| blame(index, message))?;
    if let Some(buckets) = &buckets {
        check_buckets(buckets, &parts).map_err(|message| blame(buckets.field, message))?;
    }

    let mut columns: Vec<_> = (fields.iter().zip(0..))
        .filter_map(|(field, index)| match &field.source {
            FieldSource::Cell(column) => Some((column.clone(), index)),
            _ => None,
        })
        .collect();
    // A field that is the whole cell comes before those that point into it.
    columns
        .sort_by_cached_key(|(column, index)| (column.clone(), fields[*index].pointer.is_some()));
    let mut sharers = Vec::new();
    columns.dedup_by(|(column, sharer), (kept, owner)| {
        sharers.extend((column == kept).then_some((*sharer, *owner)));
        column == kept
    });
    if let Some(&(sharer, owner)) =
        (sharers.iter()).find(|(sharer, _)| fields[*sharer].pointer.is_none())
    {
        let other = &fields[owner].name;
        return Err(blame(
            sharer,
            format!("`{other}` has the same column; remove one of the two"),
        ));
    }
    let mut families: Vec<_> = columns
        .iter()
        .map(|(column, _)| column.family.clone())
        .collect();
    families.dedup();
    let versions = top.flag("versions")?;
    let cell_rows = cells
        .map(|cells| cells.finish(&fields, &entries, versions))
        .transpose()?;
    families.extend(cell_rows.iter().filter_map(|cells| cells.family.clone()));

    let time = top.get("time").map(|time| {
        let index = index_of(time.text()?, time)?;
        match fields[index].kind().is_time() && fields[index].is_shown() {
            true => Ok(index),
            false => Err(time.fault(format!(
                "`time` must name a date or timestamp in the key or a column, and `{}` is not one; change its type, or remove `time`",
                fields[index].name
            ))),
        }
    });
    if let Some(section) = top.get("indexes").filter(|_| top.get("cells").is_some()) {
        return Err(section.fault("a layout with `cells` can have no indexes; remove [indexes]"));
    }
    let indexes = (top.get("indexes")).map(|section| index::indexes(section, &fields, &index_of));
    let index_table = top
        .get("index_table")
        .map(|name| index::table(name, &table));
    let shape = Shape {
        text: text.to_owned(),
        indexes: indexes.transpose()?.unwrap_or_default(),
        index_table: index_table.transpose()?,
        stamps: stamps::read(&top, stamp_unit)?,
        has_fixed_visibility: top.flag("fixed_visibility")?,
        template: key.text()?.to_owned(),
        time: time.transpose()?,
        key: Key::new(parts, &fields),
        zone,
        fields,
        buckets,
        hashes,
        columns,
        sharers,
        cell_rows,
        families,
        warnings,
    };
    Ok(Layout {
        table,
        shape: Arc::new(shape),
    })
}

fn syntax_fault(text: &str, error: &toml::de::Error) -> Diagnostic {
    const LOOKALIKES: [char; 7] = [
        '\u{A0}', '\u{3000}', '\u{201C}', '\u{201D}', '\u{2018}', '\u{2019}', '\u{FF0C}',
    ];
    let at = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let remedy = match line.chars().find(|c| LOOKALIKES.contains(c)) {
        Some(lookalike) => format!(
            "; replace U+{:04X} with a plain space, quote or comma",
            u32::from(lookalike)
        ),
        None if error.message().contains("escape") => {
            "; put text with backslashes in 'single quotes'".into()
        }
        None => String::new(),
    };
    let message = format!(
        "{} is not valid TOML: {}{remedy}",
        quote(line),
        error.message()
    );
    Diagnostic { at, message }
}

impl TemplatePart {
    fn index(&self) -> Option<usize> {
        match self {
            Self::Field { index, .. } => Some(*index),
            Self::Literal(_) => None,
        }
    }
}

/// The bundled database is used so that a layout means the same on every machine.
fn zone(item: Item<'_>) -> Result<TimeZone, Diagnostic> {
    let name = item.text()?.trim();
    let zone = match name.starts_with(['+', '-']) {
        true => jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name),
        false => TimeZoneDatabase::bundled().get(name),
    };
    zone.ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        item.fault(format!(
            r#"{} is not a time zone; write a name such as "Asia/Shanghai", or an offset such as "+08:00""#,
            quote(name)
        ))
    })
}

pub(super) fn zone_name(zone: &TimeZone) -> String {
    match zone.iana_name() {
        Some(name) => name.to_owned(),
        None => zone
            .to_offset(jiff::Timestamp::UNIX_EPOCH)
            .seconds()
            .to_string(),
    }
}

fn field_attributes<'a>(entry: &Item<'a>) -> Result<Attributes<'a>, Diagnostic> {
    let name = entry.name;
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_word {
        return Err(entry.fault(format!(
            "{} cannot name a field; use letters, digits and `_`, and begin with a letter",
            quote(name)
        )));
    }
    if matches!(name, "_key" | "_written" | "_error") {
        return Err(entry.fault(format!("the name `{name}` is reserved; rename the field")));
    }
    entry.attributes(&[value::ATTRIBUTES, prefix::ATTRIBUTES].concat())
}

fn key_fields(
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

/// Decides where each field ends.
fn key_parts(
    template: Vec<TemplatePart>,
    fields: &[Field],
    key: Item<'_>,
) -> Result<Vec<KeyPart>, Diagnostic> {
    let mut parts = Vec::new();
    // The width of all that follows, or the first field there that has none.
    let mut after: Result<usize, &Field> = Ok(0);
    let mut least = 0;
    for part in template.into_iter().rev() {
        let width = match part {
            TemplatePart::Literal(bytes) => {
                let width = bytes.len();
                parts.push(KeyPart::Literal(bytes));
                Ok(width)
            }
            TemplatePart::Field { index, .. } => {
                let field = &fields[index];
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
fn check_hashes(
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
        if let Some(&input) = hash
            .inputs
            .iter()
            .find(|&&input| fields[input].source == FieldSource::Prefix)
        {
            let message = format!(
                "`of` names the prefix `{}`; name the fields behind it",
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

fn check_buckets(buckets: &Buckets, parts: &[KeyPart]) -> Result<(), String> {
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
