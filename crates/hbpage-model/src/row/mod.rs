//! Rows, decoded when their values are asked for.

mod change;
mod columns;
mod json;
mod misfit;
mod serde;

use std::fmt;

pub use self::change::{CHANGE, Change};
pub use self::columns::Columns;
use self::columns::Origin;
pub use self::json::write_json;
pub use self::serde::JsonValue;
use crate::layout::{Field, FieldSource};
use crate::raw::StoredRow;
use crate::raw::cell_key::CellRow;
use crate::value::{Value, escape_bytes, write_escaped_with};

/// One row of a table, seen through a layout.
///
/// A row that does not fit its layout is a *misfit*: [`Row::error`] gives the cause, and the
/// values that cannot be read are null. Serializing a row gives the object that pages hold.
#[derive(Clone)]
pub struct Row {
    stored: StoredRow,
    columns: Columns,
}

/// Takes the selected values of a row, in order.
pub trait Receiver<'a> {
    /// May take a value by its stored bytes, and then is not given it decoded.
    fn take_stored(&mut self, _: &Field, _: &'a [u8]) -> bool {
        false
    }

    fn take(&mut self, position: usize, field: &Field, value: Value<'a>);
}

impl<'a, F: FnMut(usize, Value<'a>)> Receiver<'a> for F {
    #[inline]
    fn take(&mut self, position: usize, _: &Field, value: Value<'a>) {
        self(position, value);
    }
}

impl Row {
    #[inline]
    #[doc(hidden)]
    pub fn new(stored: StoredRow, columns: Columns) -> Self {
        Self { stored, columns }
    }

    #[inline]
    #[doc(hidden)]
    pub fn into_columns(self) -> Columns {
        self.columns
    }

    #[doc(hidden)]
    pub fn stored(&self) -> &StoredRow {
        &self.stored
    }

    /// The whole stored key. In a layout with `cells`, the cells of one stored row share it.
    pub fn key(&self) -> &[u8] {
        self.columns.layout().key_of(&self.stored)
    }

    /// The table that holds the row: the layout's, or one of its set.
    pub fn table(&self) -> String {
        self.columns.layout().table_of(&self.stored)
    }

    /// The newest timestamp among the fetched cells: milliseconds since 1970, unless the layout has
    /// another `timestamp_unit`. For that of the whole row, select `_written`.
    pub fn written(&self) -> i64 {
        let timestamps = self.stored.cells().map(|cell| cell.timestamp);
        timestamps.max().unwrap_or_default()
    }

    /// The family, qualifier and value of each fetched cell, as stored. See
    /// [`Query::all_cells`](crate::Query::all_cells).
    pub fn cells(&self) -> impl Iterator<Item = (&[u8], &[u8], &[u8])> {
        self.stored
            .cells()
            .filter(|cell| !cell.family.is_empty())
            .map(|cell| match self.columns.layout().cell_rows() {
                Some(_) => (cell.family, cell.qualifier, CellRow::of(&self.stored).value),
                None => (cell.family, cell.qualifier, cell.value),
            })
    }

    /// The key taken apart: each field, prefixes too, with its bytes.
    pub fn key_fields(&self) -> Vec<(&Field, &[u8])> {
        let layout = self.columns.layout();
        let mut places = Vec::new();
        let _ = layout.split(self.key(), |index, place| {
            places.push((&layout.fields()[index], place))
        });
        places
    }

    /// What the query selected.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// A field's value, or `None` if rows have no such field.
    ///
    /// A cell that the query did not select may not have been fetched, and is then null. So is
    /// `_written`, unless it is selected or the query asks for [all cells](crate::Query::all_cells).
    pub fn get(&self, name: &str) -> Option<Value<'_>> {
        let origin = match self.columns.selected().first() {
            Some((_, Origin::Change)) if name == CHANGE => Origin::Change,
            _ => Origin::of(self.columns.layout(), name).ok()?,
        };
        let value = match origin {
            Origin::Written if !self.columns.know_written() => Ok(Value::Null),
            origin => self.built_in(origin),
        };
        Some(value.unwrap_or(Value::Null))
    }

    /// The selected values, in the order of [`Row::columns`].
    pub fn values(&self) -> Vec<Value<'_>> {
        let mut values = Vec::with_capacity(self.columns.len());
        self.decode(|_, value| values.push(value));
        values
    }

    /// Why the row does not fit its layout, if it does not.
    pub fn error(&self) -> Option<String> {
        self.decode(|_, _| {})
    }

    /// One field of the layout.
    #[doc(hidden)]
    pub fn field(&self, index: usize) -> Result<Value<'_>, String> {
        self.columns.layout().read_field(&self.stored, index)
    }

    /// Hands each selected value and its position to `each`, and returns [`Row::error`].
    #[inline]
    #[doc(hidden)]
    pub fn decode<'a>(&'a self, mut each: impl FnMut(usize, Value<'a>)) -> Option<String> {
        self.hand_to(&mut each)
    }

    /// Returns [`Row::error`].
    #[inline]
    #[doc(hidden)]
    pub fn hand_to<'a>(&'a self, receiver: &mut impl Receiver<'a>) -> Option<String> {
        const FEW_FIELDS: usize = 16;
        let layout = self.columns.layout();
        let fields = layout.fields();
        let (mut few, mut many) = ([None; FEW_FIELDS], Vec::new());
        let places: &mut [Option<&[u8]>] = few.get_mut(..fields.len()).unwrap_or_else(|| {
            many.resize(fields.len(), None);
            &mut many
        });

        let mut error = match layout.cell_rows() {
            Some(cells) => layout.split_cell(cells, &self.stored, |index, place| {
                places[index] = Some(place)
            }),
            None => self.find_places(places),
        };
        for &(sharer, owner) in layout.sharers() {
            places[sharer] = places[owner];
        }
        let mut blame = |field: &Field, cause: String| {
            error.get_or_insert_with(|| format!("field `{}`: {cause}", field.name()));
            Value::Null
        };
        for (position, (field, origin)) in self.columns.selected().iter().enumerate() {
            let value = match *origin {
                Origin::Field(index) => match places[index] {
                    Some(place) if receiver.take_stored(field, place) => continue,
                    Some(place) => field.read(place),
                    None => Ok(field.missing()),
                },
                built_in => self.built_in(built_in),
            };
            let value = value.unwrap_or_else(|cause| blame(field, cause));
            receiver.take(position, field, value);
        }
        for &index in self.columns.unselected() {
            let (field, Some(place)) = (&fields[index], places[index]) else {
                continue;
            };
            let checked = match field.source() {
                FieldSource::Prefix => layout.check_prefix(index, place),
                _ => field.read(place).map(drop),
            };
            if let Err(cause) = checked {
                blame(field, cause);
            }
        }
        error
    }

    /// Notes the bytes of each field under its index. Gives the cause if the key has another shape.
    #[inline]
    fn find_places<'a>(&'a self, places: &mut [Option<&'a [u8]>]) -> Option<String> {
        let layout = self.columns.layout();
        let shape = layout.split(layout.own_key(self.stored.key()), |index, place| {
            places[index] = Some(place)
        });
        if let Some((index, shard)) = layout.shard_of(&self.stored) {
            places[index] = Some(shard);
        }
        if !layout.families().is_empty() {
            let mut next_column = 0;
            for cell in self.stored.cells() {
                if let Some(index) = layout.field_of_cell(&cell, &mut next_column) {
                    places[index].get_or_insert(cell.value);
                }
            }
        }
        shape.err().map(|fault| layout.explain_fault(fault))
    }

    fn built_in(&self, origin: Origin) -> Result<Value<'_>, String> {
        match origin {
            Origin::Field(index) => self.field(index),
            Origin::Key => Ok(Value::Bytes(self.key().into())),
            Origin::Written => (self.columns.layout().written(&self.stored)).ok_or_else(|| {
                format!(
                    "the cell timestamp {} is no time; say what it counts with `timestamp_unit` in the layout",
                    self.written()
                )
            }),
            Origin::Table => Ok(Value::Text(self.table().into())),
            Origin::Cells => Ok(Value::Text(self.cells_as_text().into())),
            Origin::Change => Ok(self.change()),
        }
    }

    /// `family:qualifier=value` for each cell, with spaces between. Whatever could be taken for the
    /// start of another cell is escaped, so different rows never give the same text.
    fn cells_as_text(&self) -> String {
        let mut text = Vec::new();
        for (family, qualifier, value) in self.cells() {
            let first_space = memchr::memchr(b' ', value).unwrap_or(value.len());
            let (word, rest) = value.split_at(first_space);
            write_escaped_with(family, b" =", &mut text);
            text.push(b':');
            write_escaped_with(qualifier, b" =", &mut text);
            text.push(b'=');
            write_escaped_with(word, b"", &mut text);
            write_escaped_with(rest, b"=", &mut text);
            text.push(b' ');
        }
        text.pop();
        text.into_iter().map(char::from).collect()
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = f.debug_struct("Row");
        let error = self.decode(|position, value| {
            row.field(self.columns.selected()[position].0.name(), &value);
        });
        if let Some(error) = error {
            row.field("_key", &escape_bytes(self.key()))
                .field("_error", &error);
        }
        row.finish()
    }
}
