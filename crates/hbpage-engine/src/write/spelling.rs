//! Encodes records so that each meets the row that it means, and keeps its spellings.
//!
//! Some values can be stored in several ways, as `12.5` and `12.50`. A program's record need not
//! keep the stored one: a data frame pads all its decimals to one scale. So such rows are looked up.

use std::collections::{BTreeSet, HashMap};

use hbpage_model::layout::{CellPart, FieldSource};
use hbpage_model::raw::{RowWrite, StoredRow, cell_key};
use hbpage_model::value::quote_bytes;
use hbpage_model::{
    Decimal, ErrorKind, Field, Kind, Layout, Query, Result, Row, Value, escape_bytes,
};
use serde::Serialize;

use super::names::{Names, RecordRules, is_loose_part, is_padded, is_required};
use super::object::{Object, read_object};
use super::{Extras, MAX_RECORD, Numbered, Writer, bad_record};
use crate::StoredTable;

/// The most records that one query looks up.
const RECORDS_A_QUERY: usize = 2000;

/// A record whose row must be looked up, and its place among all records.
type Doubtful = (usize, Object<'static>);

pub(super) async fn encode(
    layout: &Layout,
    rules: &RecordRules,
    records: impl IntoIterator<Item: Serialize>,
    table: &StoredTable,
) -> Result<Vec<RowWrite>> {
    let (mut writes, mut doubtful) = encode_as_given(layout, rules, records)?;
    // Rows do not show what is only hashed, so the rows of two such records would look alike.
    let only_hashes = |field: &Field| *field.source() == FieldSource::HashInput;
    let is_alone = has_loose_key(layout) && layout.fields().iter().any(only_hashes);
    for records in doubtful.chunks_mut(if is_alone { 1 } else { RECORDS_A_QUERY }) {
        let found = look_up(layout, records, &writes, table).await?;
        let names = Names::new(layout, rules)?;
        for ((index, object), rows) in records.iter_mut().zip(found) {
            let write = &mut writes[*index];
            (respell(&names, object, write, &rows)).map_err(|fault| bad_record(*index, fault))?;
        }
    }
    Ok(writes)
}

fn encode_as_given(
    layout: &Layout,
    rules: &RecordRules,
    records: impl IntoIterator<Item: Serialize>,
) -> Result<(Vec<RowWrite>, Vec<Doubtful>)> {
    let (names, is_loose) = (Names::new(layout, rules)?, has_loose_key(layout));
    let mut doubtful = Vec::new();
    let encode = |(index, record)| {
        let bad = |fault| bad_record(index, fault);
        let text = serde_json::to_string(&record).map_err(|fault| bad(fault.to_string()))?;
        if text.len() > MAX_RECORD {
            return Err(bad("it is longer than the limit of 16 MiB".into()));
        }
        let mut object = read_object(&text, &names, &mut Extras::refused()).map_err(bad)?;
        let mut values = layout.fields().iter().zip(&object.values);
        if is_loose || values.any(|(field, value)| is_padded(field, value)) {
            let padded = object.values.clone();
            unpad(layout, &mut object, None);
            let write = object.encode(&names);
            object.values = padded;
            doubtful.push((index, object.into_owned()));
            return write.map_err(bad);
        }
        object.encode(&names).map_err(bad)
    };
    let writes = records.into_iter().enumerate().map(encode);
    Ok((writes.collect::<Result<_>>()?, doubtful))
}

/// For each record, the stored rows whose keys hold its values.
async fn look_up(
    layout: &Layout,
    records: &[Doubtful],
    writes: &[RowWrite],
    table: &StoredTable,
) -> Result<Vec<Vec<Row>>> {
    let (mut query, is_loose) = (Query::new().all_cells(false), has_loose_key(layout));
    if is_loose {
        query = query.all_keys(true);
        for (index, field) in naming_fields(layout).filter(|(_, field)| !is_loose_part(field)) {
            let text = |(_, object): &Doubtful| object.values[index].text(layout.timezone());
            query = query.eq_any(field.name(), BTreeSet::from_iter(records.iter().map(text)));
        }
    } else {
        let key = |(index, _): &Doubtful| match layout.cell_rows() {
            Some(_) => escape_bytes(&cell_key::split(&writes[*index].key).0),
            None => escape_bytes(&writes[*index].key),
        };
        query = query.eq_any("_key", BTreeSet::from_iter(records.iter().map(key)));
    }
    // Equal for all spellings of one key.
    let likeness = |key: &[u8], text: &dyn Fn(usize) -> String| match is_loose {
        true => (naming_fields(layout).filter(|(_, field)| field.is_shown()))
            .map(|(index, _)| text(index).into_bytes())
            .collect(),
        false => vec![key.to_vec()],
    };
    let plain = |value: &Value<'_>| match value {
        Value::Decimal(decimal) => shortest(decimal).to_string(),
        value => value.text(layout.timezone()),
    };
    let of_record = |(index, object): &Doubtful| {
        likeness(&writes[*index].key, &|field| plain(&object.values[field]))
    };
    let mut found: HashMap<_, _> = (records.iter().map(|it| (of_record(it), Vec::new()))).collect();
    let mut rows = table.rows(&query)?;
    while let Some(batch) = rows.next_batch().await? {
        for row in batch
            .into_iter()
            .filter(|row| layout.has_valid_key(row.stored()))
        {
            let text = |field| plain(&row.field(field).unwrap_or(Value::Null));
            if let Some(alike) = found.get_mut(&likeness(row.stored().key(), &text)) {
                alike.push(row);
            }
        }
    }
    Ok(records
        .iter()
        .map(|it| found[&of_record(it)].clone())
        .collect())
}

/// Encodes the record again, for the one of `rows` that it means.
fn respell(
    names: &Names<'_>,
    object: &mut Object<'static>,
    write: &mut RowWrite,
    rows: &[Row],
) -> Result<(), String> {
    let layout = names.layout;
    let meant = match rows {
        [] => return Ok(()),
        [only] => only,
        [first, second, ..] => {
            let key = object.encode(names).map(|as_given| as_given.key).ok();
            let exact = rows
                .iter()
                .find(|row| Some(row.stored().key()) == key.as_deref());
            exact.ok_or_else(|| {
                format!(
                    "the rows {} and {} both hold its key's values; spell them as the one that it means",
                    quote_bytes(first.key()),
                    quote_bytes(second.key())
                )
            })?
        }
    };
    unpad(layout, object, Some(meant));
    *write = object.encode(names)?;
    write.key = meant.stored().key().to_vec();
    if layout.cell_rows().is_some()
        && let (Some((column, _)), Some(cell)) =
            (write.cells.first_mut(), meant.stored().cells().next())
    {
        column.qualifier = cell.qualifier.to_vec().into();
    }
    Ok(())
}

/// Spells each padded decimal as `stored` does if that is the same number, or else as briefly as can be.
fn unpad(layout: &Layout, object: &mut Object<'_>, stored: Option<&Row>) {
    for (index, (field, value)) in layout.fields().iter().zip(&mut object.values).enumerate() {
        if is_padded(field, value)
            && let Value::Decimal(decimal) = value
        {
            *decimal = match stored.map(|row| row.field(index)) {
                Some(Ok(Value::Decimal(stored))) if stored == *decimal => stored.into_owned(),
                _ => shortest(decimal),
            };
        }
    }
}

/// Does for the cells of a load's batch what [`unpad`] does for a record.
pub async fn unpad_cells(writer: Writer<'_>, batch: &mut [Numbered]) -> Result<()> {
    let layout = writer.layout;
    for (index, field) in layout.fields().iter().enumerate() {
        let is_whole_cell = field.source().is_cell_value() && field.pointer().is_none();
        if !is_whole_cell || field.kind() != Kind::Decimal || field.scale().is_some() {
            continue;
        }
        // Each write with a padded value, the place of its cell, and the number.
        let mut padded = Vec::new();
        for Numbered { write, .. } in &mut *batch {
            let at = write
                .cells
                .iter()
                .position(|(column, _)| match field.source() {
                    FieldSource::Cell(own) => own == column,
                    _ => true,
                });
            if let Some(at) = at
                && let Some(Ok(value)) = write.cells[at].1.as_deref().map(|it| field.read(it))
                && is_padded(field, &value)
                && let Value::Decimal(decimal) = value
            {
                let number = Value::Decimal(shortest(&decimal));
                if let Ok(bytes) = layout.encode_value(index, Some(&number)) {
                    write.cells[at].1 = bytes;
                    padded.push((write, at, number));
                }
            }
        }
        padded.sort_by(|a, b| a.0.key.cmp(&b.0.key));
        let (writes, mut stored) = (
            Vec::from_iter(padded.iter().map(|it| &*it.0)),
            HashMap::new(),
        );
        let note = |_, row: &StoredRow| {
            stored.extend(
                layout
                    .bytes_of(row, index)
                    .map(|it| (row.key().to_vec(), it.to_vec())),
            );
        };
        match writer.read_back(&writes, layout.families(), note).await {
            // A user who may only write cannot look.
            Err(error) if error.kind() == ErrorKind::Denied => {}
            read => read?,
        }
        for (write, at, number) in padded {
            if let Some(old) = stored.get(&write.key)
                && let (Ok(Value::Decimal(a)), Value::Decimal(b)) = (field.read(old), &number)
                && a == *b
            {
                write.cells[at].1 = Some(old.clone());
            }
        }
    }
    Ok(())
}

fn shortest(decimal: &Decimal<'_>) -> Decimal<'static> {
    let text = match decimal.scale() {
        0 => decimal.as_str(),
        _ => decimal.as_str().trim_end_matches('0').trim_end_matches('.'),
    };
    text.parse()
        .unwrap_or_else(|_| decimal.clone().into_owned())
}

/// The fields that tell one row from another.
fn naming_fields(layout: &Layout) -> impl Iterator<Item = (usize, &Field)> {
    layout.fields().iter().enumerate().filter(|(_, field)| {
        is_required(field)
            && (layout.has_versions()
                || *field.source() != FieldSource::CellPart(CellPart::Timestamp))
    })
}

/// Whether equal values can make different keys.
fn has_loose_key(layout: &Layout) -> bool {
    layout.fields().iter().any(is_loose_part)
}
