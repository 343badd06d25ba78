//! Whether two rows with one key show the same.

use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Row, Value};

/// Compares rows by the selected fields, as an export spells them.
pub(super) struct Comparer {
    columns: Columns,
    shows_written: bool,
}

impl Comparer {
    pub fn new(columns: Columns) -> Self {
        let shows_written = columns.names().any(|name| name == "_written");
        Self {
            columns,
            shows_written,
        }
    }

    #[inline]
    pub fn is_same(&self, old: &StoredRow, new: &StoredRow) -> bool {
        // Nearly all rows are settled by their bytes. In a copied table only timestamps differ.
        old == new || !self.shows_written && has_same_cells(old, new) || self.reads_same(old, new)
    }

    fn reads_same(&self, old: &StoredRow, new: &StoredRow) -> bool {
        let [old, new] = [old, new].map(|row| Row::new(row.clone(), self.columns.clone()));
        if self.shows_written && old.written() != new.written() {
            return false;
        }
        let (mut old_values, mut is_same) = (Vec::with_capacity(self.columns.len()), true);
        let old_error = old.decode(|_, value| old_values.push(value));
        let new_error =
            new.decode(|at, value| is_same &= self.spells_same(&old_values[at], &value));
        let has_misfit = old_error.or(new_error).is_some();
        is_same && (!has_misfit || self.has_same_unreadable_bytes(&old, &new))
    }

    /// So the decimals `1.0` and `1.00` differ, and NaN equals itself.
    fn spells_same(&self, old: &Value<'_>, new: &Value<'_>) -> bool {
        match (old, new) {
            (Value::Float(_), Value::Float(_)) | (Value::Decimal(_), Value::Decimal(_)) => {
                self.columns.text(old) == self.columns.text(new)
            }
            _ => old == new,
        }
    }

    /// An unreadable value shows as null, so only its bytes can tell that it has changed.
    fn has_same_unreadable_bytes(&self, old: &Row, new: &Row) -> bool {
        let layout = self.columns.layout();
        let mut fields = (self.columns.names()).filter_map(|name| layout.index_of(name).ok());
        fields.all(|index| {
            old.field(index).is_ok() && new.field(index).is_ok()
                || layout.bytes_of(old.stored(), index) == layout.bytes_of(new.stored(), index)
        })
    }
}

/// Apart from their timestamps.
fn has_same_cells(old: &StoredRow, new: &StoredRow) -> bool {
    let [old, new] =
        [old, new].map(|row| row.cells().map(|it| (it.family, it.qualifier, it.value)));
    old.eq(new)
}
