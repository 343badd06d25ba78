//! Reading a layout file. Every refusal names the line and the remedy.

mod attributes;
mod cell;
mod cell_rows;
mod fields;
mod index;
mod key;
mod number;
mod prefix;
mod set;
mod stamps;
mod template;
mod value;
mod within;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use jiff::tz::{TimeZone, TimeZoneDatabase};
use toml::de::DeTable;

use self::attributes::{Attributes, Item};
use self::cell_rows::CellsTemplate;
use self::fields::{Fields, Section};
use self::key::{check_buckets, check_hashes, key_fields, key_parts, with_closers};
use self::set::Tables;
use super::key::Key;
use super::schema::Files;
use super::{Field, Layout, MAX_FILE_BYTES, Shape};
use crate::raw::Stamps;
use crate::value::quote;
use crate::{Error, ErrorKind, Result};

const TOO_LARGE: &str = "a layout has at most 1 MiB; is this the right file?";
const NEEDS_CELLS: &str = r#"a layout with a line such as cells = "e:{at}""#;
const SETTINGS: &[&str] = &[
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
    "schemas",
];

/// What is wrong, and at which byte of the file.
struct Diagnostic {
    at: usize,
    message: String,
}

/// The text of a layout's file, or of a schema's.
pub(super) fn text_of(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path)?;
    if file
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?
        > MAX_FILE_BYTES
    {
        return Err(io::Error::other(TOO_LARGE));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}

/// `origin` names the file in messages, and schemas are read from its `directory`. `table` replaces
/// the file's own.
pub(super) fn read(
    text: &str,
    origin: &str,
    directory: Option<&Path>,
    table: Option<&str>,
) -> Result<Layout> {
    if text.len() > MAX_FILE_BYTES {
        return Err(Error::new(ErrorKind::Layout, TOO_LARGE));
    }
    let text = text.trim_start_matches('\u{FEFF}');
    let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let locate = |Diagnostic { at, message }| {
        let line = line_ends.partition_point(|&end| end < at) + 1;
        format!("{origin}:{line}: {message}")
    };
    layout(text, directory, table, &locate)
        .map_err(|fault| Error::new(ErrorKind::Layout, locate(fault)))
}

/// `locate` words a warning, with its file and line.
fn layout(
    text: &str,
    directory: Option<&Path>,
    other_table: Option<&str>,
    locate: &impl Fn(Diagnostic) -> String,
) -> Result<Layout, Diagnostic> {
    let document = DeTable::parse(text).map_err(|error| syntax_fault(text, &error))?;
    let top = Attributes::new(document.get_ref(), text, 0, "", SETTINGS)?;
    let table = top.require("table", r#"add a line such as table = "orders""#)?;
    let tables = Tables::new(table, other_table)?;
    let key = top.require("key", r#"add a line such as key = "{user}_{day}""#)?;
    let zone = top.get("timezone").map_or(Ok(TimeZone::UTC), zone)?;
    let schemas = match top.get("schemas") {
        Some(given) => {
            let entries = given.entries()?.into_iter();
            let texts = entries.map(|it| Ok((it.name.to_owned(), it.text()?.to_owned())));
            Files::given(texts.collect::<Result<_, _>>()?)
        }
        None => Files::in_directory(directory.map(Path::to_owned)),
    };
    let entries = top.require("fields", "add a [fields] section")?.entries()?;
    let section = Section::new(entries, schemas);

    let key_template = section.template_with_a_field(key)?;
    let in_key = key_fields(&key_template, &section.entries, key)?;
    let cells = (top.get("cells"))
        .map(|item| CellsTemplate::new(item, section.template(item)?, &section.entries, &in_key))
        .transpose()?;
    if cells.is_none() {
        top.forbid(&["versions"], NEEDS_CELLS)?;
    }
    let mut stamp_unit = top.choice("timestamp_unit", &Stamps::UNITS)?;
    let Fields {
        mut fields,
        buckets,
        mut hashes,
        mut shards,
        warnings,
    } = section.read((&in_key, &tables), cells.as_ref(), &zone, &mut stamp_unit)?;
    tables.fix_idle_shards(&mut fields);

    let place_of = |field| key_template.iter().position(|it| it.index() == Some(field));
    hashes.sort_by_cached_key(|hash| place_of(hash.field));
    let mut every_hash = Vec::new();
    for hash in hashes
        .iter_mut()
        .chain(shards.iter_mut().flat_map(|it| &mut it.hash))
    {
        hash.of = with_closers(std::mem::take(&mut hash.of), &fields, false);
        every_hash.push(hash.clone());
    }
    let parts = key_parts(key_template, &fields, key)?;
    check_hashes(&every_hash, &parts, &fields)
        .map_err(|(index, fault)| section.blame(index, fault))?;
    if let Some(buckets) = &buckets {
        check_buckets(buckets, &parts).map_err(|fault| section.blame(buckets.field, fault))?;
    }

    let (columns, sharers) = section.columns(&fields)?;
    let mut families = Vec::from_iter(columns.iter().map(|(column, _)| column.family.clone()));
    families.dedup();
    let versions = top.flag("versions")?;
    let cell_rows = cells
        .map(|cells| cells.finish(&fields, &section.entries, versions))
        .transpose()?;
    families.extend(cell_rows.iter().filter_map(|cells| cells.family.clone()));

    let time = top
        .get("time")
        .map(|time| time_field(time, &section, &fields));
    if let Some(indexes) = top.get("indexes").filter(|_| cell_rows.is_some()) {
        return Err(indexes.fault("a layout with `cells` can have no indexes; remove [indexes]"));
    }
    let indexes = (top.get("indexes")).map(|item| index::indexes(item, &fields, &section));
    let index_table = top
        .get("index_table")
        .map(|name| index::table(name, &tables.name));
    let text = match top.get("schemas") {
        Some(_) => text.to_owned(),
        None => text.to_owned() + &section.schemas.section(),
    };
    if text.len() > MAX_FILE_BYTES {
        return Err(top.fault("a layout and its schemas together have at most 1 MiB"));
    }
    let shape = Shape {
        usual_keys: Default::default(),
        text,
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
        warnings: warnings.into_iter().map(locate).collect(),
    };
    let mut layout = Layout {
        table: tables.name.clone(),
        shape: Arc::new(shape),
        set: None,
    };
    layout.set = tables.into_set(&layout, &section, shards)?.map(Arc::new);
    Ok(layout)
}

fn time_field(
    time: Item<'_>,
    section: &Section<'_>,
    fields: &[Field],
) -> Result<usize, Diagnostic> {
    let index = section.index_of(time.text()?, time)?;
    match fields[index].kind().is_time() && fields[index].is_shown() {
        true => Ok(index),
        false => Err(time.fault(format!(
            "`time` must name a date or timestamp in the key or a column, and `{}` is not one; change its type, or remove `time`",
            fields[index].name
        ))),
    }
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
        None => {
            let offset = zone.to_offset(jiff::Timestamp::UNIX_EPOCH);
            offset.seconds().to_string()
        }
    }
}
