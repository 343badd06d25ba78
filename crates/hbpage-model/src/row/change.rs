//! The rows of a diff. Each holds its `_change` in a last cell that has no family, so that whatever
//! writes rows needs to know nothing about diffs.

use super::columns::Origin;
use super::{Columns, Row};
use crate::raw::{Cell, StoredRow};
use crate::value::Value;

/// The name of a diff's first column.
pub const CHANGE: &str = "_change";

/// What happened to a row between the old side of a diff and the new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Added,
    Changed,
    Removed,
}

impl Change {
    /// A copy of `row` that shows this change under [`Columns::with_change`].
    pub fn mark(self, row: &StoredRow) -> StoredRow {
        let mark = Cell {
            family: &[],
            qualifier: &[],
            // The least, so that the row's `_written` stays.
            timestamp: i64::MIN,
            value: match self {
                Self::Added => b"added",
                Self::Changed => b"changed",
                Self::Removed => b"removed",
            },
        };
        StoredRow::from_cells(row.key(), row.cells().chain([mark]))
            .expect("the key and the other cells were a row already")
    }
}

impl Columns {
    /// `_change`, and then these columns.
    #[doc(hidden)]
    pub fn with_change(&self) -> Self {
        let own = self.selected().iter().map(|(_, origin)| *origin);
        Self::of(
            self.layout(),
            [Origin::Change].into_iter().chain(own).collect(),
        )
    }
}

impl Row {
    pub(super) fn change(&self) -> Value<'_> {
        let mark = self.stored.cells().last();
        mark.map_or(Value::Null, |mark| {
            Value::Text(String::from_utf8_lossy(mark.value))
        })
    }
}
