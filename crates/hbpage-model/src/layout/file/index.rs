//! `[indexes]` and `index_table`.

use std::sync::Arc;

use super::Diagnostic;
use super::attributes::Item;
use super::fields::Section;
use crate::layout::{Field, Index, split_direction, table_name};
use crate::value::quote;

const MAX_NAME_BYTES: usize = 64;

pub(super) fn table(name: Item<'_>, indexed: &str) -> Result<Arc<str>, Diagnostic> {
    match table_name(name.text()?).map_err(|cause| name.fault(cause))? {
        table if *table == *indexed => {
            Err(name.fault("`index_table` must be another table than `table`, which is only read"))
        }
        table => Ok(table),
    }
}

pub(super) fn indexes(
    section: Item<'_>,
    fields: &[Field],
    names: &Section<'_>,
) -> Result<Vec<Index>, Diagnostic> {
    let entries = section.entries();
    let entries = entries.map_err(|_| section.expected("a section, written [indexes]"))?;
    let read = |entry: Item<'_>| {
        index(entry, fields, names).map_err(|Diagnostic { at, message }| {
            let cause = message.strip_prefix(&format!("field `{}`: ", entry.name));
            let message = format!("index {}: {}", quote(entry.name), cause.unwrap_or(&message));
            Diagnostic { at, message }
        })
    };
    entries.into_iter().map(read).collect()
}

fn index(entry: Item<'_>, fields: &[Field], names: &Section<'_>) -> Result<Index, Diagnostic> {
    const EXAMPLE: &str = r#"write it as { on = ["user", "amount:desc"] }"#;
    let is_allowed = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    if !entry.name.starts_with(char::is_alphanumeric)
        || !entry.name.chars().all(is_allowed)
        || entry.name.len() > MAX_NAME_BYTES
    {
        return Err(entry.fault(
            "a name has up to 64 letters, digits, _ and -, and starts with a letter or digit",
        ));
    }
    if entry.entries().is_err() {
        return Err(entry.fault(match entry.name {
            "index_table" => "this line belongs at the top of the file, above [fields]",
            _ => EXAMPLE,
        }));
    }
    let list = entry.attributes(&["on"])?.require("on", EXAMPLE)?;
    let mut on = Vec::new();
    for term in list.list()? {
        let (name, descending) = split_direction(term.text()?.trim())
            .map_err(|_| term.fault("write each field as FIELD, FIELD:asc or FIELD:desc"))?;
        let field = names.index_of(name, term)?;
        if !fields[field].is_shown() {
            return Err(term.fault(format!(
                "rows hold no value of `{name}`; index another field"
            )));
        } else if on.iter().any(|(earlier, _)| *earlier == field) {
            return Err(term.fault(format!("`{name}` is named twice; remove one")));
        }
        on.push((field, descending));
    }
    if on.is_empty() {
        return Err(list.fault(format!("`on` names no field; {EXAMPLE}")));
    }
    let name = entry.name.to_owned();
    Ok(Index { name, on })
}
