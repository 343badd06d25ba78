//! What the targets in `fuzz/` run. Whatever the input, none of it may panic.

use hbpage_model::layout::FieldSource;
use hbpage_model::plan::Plan;
use hbpage_model::raw::{Cell, Column};
use hbpage_model::{Columns, Layout, Query, Row, Value};

use crate::export::{Format, write_rows};

/// Parts the key of a row from its cells, and each cell from the next.
const SEPARATOR: u8 = 0xFE;

/// Decodes a row. If it is sound and can be written, what is written must read the same.
pub fn row(layout: &Layout, bytes: &[u8]) {
    let row = row_of(layout, bytes);
    write_rows(
        &mut Vec::new(),
        Format::Csv,
        row.columns(),
        std::slice::from_ref(&row),
    )
    .unwrap();
    let mut json = Vec::new();
    row.write_json(&mut json);
    assert_eq!(json, serde_json::to_vec(&row).unwrap());
    if row.error().is_some() || layout.check_writable().is_err() {
        return;
    }
    let values = (0..layout.fields().len()).map(|index| row.field(index).unwrap_or(Value::Null));
    let Ok(written) = layout.encode(&values.collect::<Vec<_>>()) else {
        return;
    };
    let cells = written.cells.iter();
    let cells = cells.filter_map(|(column, value)| Some((column, value.as_deref()?)));
    let reread = assemble(layout, &written.key, cells);
    assert_eq!(format!("{reread:?}"), format!("{row:?}"));
}

/// Plans and explains a condition, and tests a row against it. A refusal is printed.
pub fn condition(layout: &Layout, text: &str, row: &[u8]) {
    let query = Query::new().filter(text);
    let plan = match Plan::new(layout, &query) {
        Ok(plan) => plan,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    assert!(!query.explain(layout).unwrap().to_string().is_empty());
    let row = row_of(layout, row);
    for lane in &plan.lanes {
        plan.keeps(lane, row.stored());
    }
}

fn row_of(layout: &Layout, bytes: &[u8]) -> Row {
    let mut parts = bytes.split(|byte| *byte == SEPARATOR);
    let key = parts.next().unwrap_or_default();
    let columns = layout
        .fields()
        .iter()
        .filter_map(|field| match field.source() {
            FieldSource::Cell(column) => Some(column),
            _ => None,
        });
    assemble(
        layout,
        key,
        columns.zip(parts).filter(|(_, value)| !value.is_empty()),
    )
}

fn assemble<'a>(
    layout: &Layout,
    key: &[u8],
    cells: impl Iterator<Item = (&'a Column, &'a [u8])>,
) -> Row {
    let marker = Cell {
        family: b"marker",
        qualifier: b"",
        timestamp: 1,
        value: b"",
    };
    let cells = cells.map(|(column, value)| Cell {
        family: &column.family,
        qualifier: &column.qualifier,
        value,
        ..marker
    });
    let stored = hbpage_model::raw::StoredRow::from_cells(key, cells.chain([marker])).unwrap();
    Row::new(stored, Columns::new(layout, &[]).unwrap())
}
