//! Encodes records so that each meets the row that it means, and keeps its spellings.
//!
//! Some values can be stored in several ways, as `12.5` and `12.50`. A record need not keep
//! the stored one: a data frame pads all its decimals to one scale. So such rows are looked up.

use std::collections::{BTreeSet, HashMap};

use hbpage_model::layout::{CellPart, FieldSource};
use hbpage_model::raw::{RowWrite, StoredRow};
use hbpage_model::value::quote_bytes;
use hbpage_model::{
    Decimal, ErrorKind, Field, Kind, Layout, Query, Result, Row, Value, escape_bytes,
};
use serde::{Deserialize, Serialize};

use super::names::{Names, Parsed, RecordRules, is_loose_part, is_padded, is_required};
use super::object::{Object, read_object};
use super::{Extras, MAX_RECORD, Numbered, Writer, bad_record};
use crate::StoredTable;

/// A record whose row must be looked up, and its place among all records.
type Doubtful = (usize, Object<'static>);

/// A record's write, and its value for each field.
type Sought<'a> = (&'a RowWrite, &'a [Value<'static>]);

pub(super) async fn encode(
    layout: &Layout,
    rules: &RecordRules,
    records: impl IntoIterator<Item: Serialize>,
    table: &StoredTable,
) -> Result<Vec<RowWrite>> {
    let (mut writes, mut doubtful) = encode_as_given(layout, rules, records)?;
    for records in doubtful.chunks_mut(records_a_query(layout)) {
        let sought = (records.iter()).map(|(index, object)| (&writes[*index], &object.values[..]));
        let found = look_up(layout, &Vec::from_iter(sought), table).await?;
        let names = Names::new(layout, rules)?;
        for ((index, object), rows) in records.iter_mut().zip(found) {
            let write = &mut writes[*index];
            (respell(&names, object, write, &rows)).map_err(|fault| bad_record(*index, fault))?;
        }
    }
    Ok(writes)
}

/// The key under which a row is stored and, in a layout with `cells`, its qualifier.
#[derive(Serialize, Deserialize)]
pub struct StoredKey(Vec<u8>, Option<Vec<u8>>);

impl StoredKey {
    fn of(row: &Row) -> Self {
        let cell = row
            .columns()
            .layout()
            .cell_rows()
            .and(row.stored().cells().next());
        Self(
            row.stored().key().to_vec(),
            cell.map(|it| it.qualifier.to_vec()),
        )
    }

    pub fn give_to(self, write: &mut RowWrite) {
        write.key = self.0;
        if let (Some((column, _)), Some(qualifier)) = (write.cells.first_mut(), self.1) {
            column.qualifier = qualifier.into();
        }
    }
}

/// For each of a load's records, the key of its row if that is stored in another spelling, or else
/// why the record is refused.
pub async fn stored_keys(
    table: &StoredTable,
    records: Vec<Parsed>,
) -> Result<Vec<Result<Option<StoredKey>, String>>> {
    let mut keys = Vec::new();
    for records in records.chunks(records_a_query(&table.layout)) {
        let sought = Vec::from_iter(records.iter().map(|it| (&it.write, &it.key_values[..])));
        let found = match look_up(&table.layout, &sought, table).await {
            // A user who may only write cannot look.
            Err(error) if error.kind() == ErrorKind::Denied => vec![Vec::new(); records.len()],
            found => found?,
        };
        keys.extend(
            records
                .iter()
                .zip(found)
                .map(|(Parsed { write, .. }, rows)| {
                    let meant = meant(&rows, Some(&write.key))?;
                    Ok((meant.filter(|row| row.stored().key() != write.key)).map(StoredKey::of))
                }),
        );
    }
    Ok(keys)
}

fn records_a_query(layout: &Layout) -> usize {
    // Rows do not show what is only hashed, so the rows of two such records would look alike.
    let only_hashes = |field: &Field| *field.source() == FieldSource::HashInput;
    match has_loose_key(layout) && layout.fields().iter().any(only_hashes) {
        true => 1,
        false => 10_000,
    }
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
        let mut object = read_object(&text, &names, &Extras::refused()).map_err(bad)?;
        let mut values = layout.fields().iter().zip(&object.values);
        if is_loose || values.any(|(field, value)| is_padded(field, value)) {
            let padded = object.values.clone();
            unpad(layout, &mut object, None);
            let write = object.encode(&names);
            object.values = padded;
            doubtful.push((index, object.into_owned()));
            return write.map(|it| it.write).map_err(bad);
        }
        object.encode(&names).map(|it| it.write).map_err(bad)
    };
    let writes = records.into_iter().enumerate().map(encode);
    Ok((writes.collect::<Result<_>>()?, doubtful))
}

/// For each record, the stored rows whose keys hold its values.
async fn look_up(
    layout: &Layout,
    records: &[Sought<'_>],
    table: &StoredTable,
) -> Result<Vec<Vec<Row>>> {
    let (mut query, is_loose) = (Query::new().all_cells(false), has_loose_key(layout));
    if is_loose {
        query = query.all_keys(true);
        for (index, field) in naming_fields(layout).filter(|(_, field)| !is_loose_part(field)) {
            let text = |(_, values): &Sought<'_>| values[index].text(layout.timezone());
            query = query.eq_any(field.name(), BTreeSet::from_iter(records.iter().map(text)));
        }
    } else {
        let key =
            |(write, _): &Sought<'_>| escape_bytes(layout.own_key(&layout.row_key(&write.key)));
        query = query.eq_any("_key", BTreeSet::from_iter(records.iter().map(key)));
    }
    // Equal for all spellings of one key.
    let likeness = |key: &[u8], text: &dyn Fn(usize) -> String| match is_loose {
        true => (naming_fields(layout).filter(|(_, field)| field.is_shown()))
            .map(|(index, _)| text(index).into_bytes())
            .chain((layout.table_set()).map(|set| set.tag_of(key).to_be_bytes().to_vec()))
            .collect(),
        false => vec![key.to_vec()],
    };
    let plain = |value: &Value<'_>| match value {
        Value::Decimal(decimal) => shortest(decimal).to_string(),
        value => value.text(layout.timezone()),
    };
    let of_record = |(write, values): &Sought<'_>| likeness(&write.key, &|it| plain(&values[it]));
    let mut found: HashMap<_, _> = (records.iter().map(|it| (of_record(it), Vec::new()))).collect();
    let mut rows = table.rows(&query)?;
    while let Some(batch) = rows.next_batch().await? {
        for row in batch
            .into_iter()
            .filter(|row| layout.has_valid_key(row.stored()))
        {
            let text = |field| plain(&row.field(field).unwrap_or(Value::Null));
            if let Some(alike) = found.get_mut(&likeness(&layout.home_key(row.stored()), &text)) {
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
    if rows.is_empty() {
        return Ok(());
    }
    let as_given = object.encode(names).ok().map(|it| it.write.key);
    if let Some(meant) = meant(rows, as_given.as_deref())? {
        unpad(names.layout, object, Some(meant));
        *write = object.encode(names)?.write;
        StoredKey::of(meant).give_to(write);
    }
    Ok(())
}

/// Which of the rows that hold a record's values it means, if it spells its key as `key`.
fn meant<'r>(rows: &'r [Row], key: Option<&[u8]>) -> Result<Option<&'r Row>, String> {
    let [first, second, ..] = rows else {
        return Ok(rows.first());
    };
    let exact = rows.iter().find(|row| Some(row.stored().key()) == key);
    exact.map(Some).ok_or_else(|| {
        format!(
            "the rows {} and {} both hold its key's values; spell them as the one that it means",
            quote_bytes(first.key()),
            quote_bytes(second.key())
        )
    })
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

/// Does for the cells of a load's batch what `unpad` does for a record.
pub async fn unpad_cells(writer: Writer<'_>, batch: &mut [Numbered]) -> Result<()> {
    let layout = writer.layout;
    for (index, field) in layout.fields().iter().enumerate() {
        let is_whole_cell = field.source().is_cell_value() && !field.is_derived();
        if !is_whole_cell || field.kind() != Kind::Decimal || field.scale().is_some() {
            continue;
        }
        // Each write with a padded value, the place of its cell, and the number.
        let mut padded = Vec::new();
        for Numbered { write, .. } in &mut *batch {
            let is_own = |column: &_| match field.source() {
                FieldSource::Cell(own) => own == column,
                _ => true,
            };
            if let Some(at) = write.cells.iter().position(|(column, _)| is_own(column))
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
        let writes = Vec::from_iter(padded.iter().map(|it| &*it.0));
        let mut stored = HashMap::new();
        let note = |_, row: &StoredRow| {
            let cell = layout.bytes_of(row, index);
            stored.extend(cell.map(|it| (row.key().to_vec(), it.to_vec())));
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
pub fn has_loose_key(layout: &Layout) -> bool {
    layout.fields().iter().any(is_loose_part)
}
