//! Tests of layouts as a whole, and what they share.

mod bytes;
mod members;
mod order;
mod refusals;
mod rows;
mod sets;
mod user_input;
mod usual_keys;

use super::encode::FieldError;
use super::testing::{example, stored};
use super::{Field, Layout};
use crate::raw::{Cell, RowWrite, StoredRow};
use crate::{Columns, Row, Value, unescape_bytes};

/// The key is on line 2 and the fields begin on line 5, in a zone that changes its clocks.
fn text_of(key: &str, fields: &str) -> String {
    format!("table = 't'\nkey = '{key}'\ntimezone = 'America/New_York'\n[fields]\n{fields}\n")
}

fn layout(key: &str, fields: &str) -> Layout {
    Layout::parse(&text_of(key, fields)).unwrap()
}

fn key_field(attributes: &str) -> Field {
    layout("{f}", &format!("f = {{ {attributes} }}")).fields()[0].clone()
}

fn cell_field(attributes: &str) -> Field {
    let fields = format!("f = {{ {attributes}, column = 'd:f' }}\nk = {{ type = 'text' }}");
    layout("{k}", &fields).fields()[0].clone()
}

/// Encodes a row from the typed text of some fields.
pub(crate) fn encode(layout: &Layout, typed: &[(&str, &str)]) -> Result<RowWrite, FieldError> {
    let mut values = vec![Value::Null; layout.fields().len()];
    for (name, text) in typed {
        let index = layout.index_of(name).unwrap();
        values[index] = layout.fields()[index].parse(text).unwrap();
    }
    layout.encode(&values)
}

/// A row of family `d` in the shell's notation. Its cells are written a second apart.
fn row(layout: &Layout, select: &[&str], key: &str, cells: &[(&str, &str)]) -> Row {
    let values: Vec<_> = cells
        .iter()
        .map(|(_, value)| unescape_bytes(value).unwrap())
        .collect();
    let cells =
        (cells.iter().zip(&values).zip(1..)).map(|(((qualifier, _), value), second)| Cell {
            family: b"d",
            qualifier: qualifier.as_bytes(),
            timestamp: second * 1000,
            value,
        });
    let stored = StoredRow::from_cells(&unescape_bytes(key).unwrap(), cells).unwrap();
    let select: Vec<_> = select.iter().map(|&name| name.to_owned()).collect();
    Row::new(stored, Columns::new(layout, &select).unwrap())
}
