//! Which cells of a row a read must bring. A projection never changes which rows there are.

use std::sync::Arc;

use super::{Cell, Column, StoredRow};

#[derive(Clone, Debug, PartialEq)]
pub enum Projection {
    /// Only the key. The row's cells mean nothing, and must not be looked at.
    Keys,
    /// These columns, sorted. Leaving the others out is expected to pay.
    Columns(Arc<[Column]>),
    /// These columns, sorted. They are likely to be most of the row, so a store may send whole rows
    /// until it sees that they are not.
    AtLeast(Arc<[Column]>),
    All,
}

impl Projection {
    pub fn of(columns: impl IntoIterator<Item = Column>) -> Self {
        Self::Columns(sorted(columns))
    }

    /// The wanted columns, or `None` if all are.
    #[inline]
    pub fn columns(&self) -> Option<&[Column]> {
        match self {
            Self::Keys => Some(&[]),
            Self::Columns(columns) | Self::AtLeast(columns) => Some(columns),
            Self::All => None,
        }
    }

    /// What serves both projections.
    pub fn union(self, other: &Self) -> Self {
        let both = |a: &[Column], b: &[Column]| sorted(a.iter().chain(b).cloned());
        match (&self, other) {
            (_, Self::Keys) | (Self::All, _) => self,
            (Self::Keys, _) | (_, Self::All) => other.clone(),
            (Self::Columns(a), Self::Columns(b)) => Self::Columns(both(a, b)),
            (Self::Columns(a) | Self::AtLeast(a), Self::Columns(b) | Self::AtLeast(b)) => {
                Self::AtLeast(both(a, b))
            }
        }
    }

    pub fn wants(&self, cell: &Cell<'_>) -> bool {
        (self.columns()).is_none_or(|columns| columns.iter().any(|column| column.is_of(cell)))
    }
}

fn sorted(columns: impl IntoIterator<Item = Column>) -> Arc<[Column]> {
    let mut columns = Vec::from_iter(columns);
    columns.sort();
    columns.dedup();
    columns.into()
}

/// The one cell of a row that has none of the wanted cells. It is in no family, so it matches no column.
#[inline]
pub fn placeholder(timestamp: i64) -> Cell<'static> {
    Cell {
        family: &[],
        qualifier: &[],
        timestamp,
        value: &[],
    }
}

/// A row with only a [`placeholder`].
pub fn bare_row(key: &[u8], timestamp: i64) -> Option<StoredRow> {
    StoredRow::from_cells(key, [placeholder(timestamp)])
}
