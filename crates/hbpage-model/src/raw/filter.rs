//! What a store can test without knowing the layout, and the reference evaluator for it.

use super::{Column, Logic, RangeSet, StoredRow};

/// One move from the start of a key toward a field.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Literal(Vec<u8>),
    Skip(usize),
    /// To just after the first occurrence of these bytes.
    Past(Vec<u8>),
    /// To this many bytes before the end.
    LeaveLast(usize),
}

/// What is left of `key` after `path`, if the key has that shape.
pub fn follow<'k>(path: &[Step], key: &'k [u8]) -> Option<&'k [u8]> {
    path.iter().try_fold(key, |rest, step| match step {
        Step::Literal(literal) => rest.strip_prefix(literal.as_slice()),
        Step::Skip(width) => rest.get(*width..),
        Step::Past(delimiter) => {
            Some(&rest[memchr::memmem::find(rest, delimiter)? + delimiter.len()..])
        }
        Step::LeaveLast(width) => Some(&rest[rest.len().checked_sub(*width)?..]),
    })
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Any,
    Length(usize),
    Utf8,
    Contains(Vec<u8>),
    Unlike(KeyPattern),
}

/// A regex that means the same in Java, on bytes taken as ISO-8859-1 and with DOTALL.
#[derive(Clone, Debug)]
pub struct KeyPattern(pub regex::bytes::Regex);

impl PartialEq for KeyPattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// Accepts the byte strings that have `shape` and lie in `ranges`.
#[derive(Clone, Debug, PartialEq)]
pub struct BytesTest {
    pub shape: Shape,
    pub ranges: RangeSet,
}

impl BytesTest {
    pub fn within(ranges: RangeSet) -> Self {
        Self {
            shape: Shape::Any,
            ranges,
        }
    }

    pub fn shaped(shape: Shape) -> Self {
        Self {
            shape,
            ranges: RangeSet::all(),
        }
    }

    pub fn accepts(&self, bytes: &[u8]) -> bool {
        self.ranges.contains(bytes)
            && match &self.shape {
                Shape::Any => true,
                Shape::Length(length) => bytes.len() == *length,
                Shape::Utf8 => std::str::from_utf8(bytes).is_ok(),
                Shape::Contains(part) => memchr::memmem::find(bytes, part).is_some(),
                Shape::Unlike(pattern) => !pattern.0.is_match(bytes),
            }
    }
}

/// Tests all that is left of the key after `path`.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyTest {
    pub path: Vec<Step>,
    pub rest: BytesTest,
}

impl KeyTest {
    pub fn accepts(&self, key: &[u8]) -> bool {
        follow(&self.path, key).is_some_and(|rest| self.rest.accepts(rest))
    }
}

impl KeyTest {
    pub fn of_length(length: usize) -> Logic<Self> {
        Logic::Leaf(Self {
            path: Vec::new(),
            rest: BytesTest::shaped(Shape::Length(length)),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum CellTest {
    Missing(Column),
    /// The cell exists, and one of the tests accepts its value.
    Value(Column, Vec<BytesTest>),
}

impl CellTest {
    pub fn column(&self) -> &Column {
        let (Self::Missing(column) | Self::Value(column, _)) = self;
        column
    }

    pub fn accepts(&self, row: &StoredRow) -> bool {
        self.accepts_value(cell_value(row, self.column()))
    }

    /// `value` is `None` if the row has no such cell.
    pub fn accepts_value(&self, value: Option<&[u8]>) -> bool {
        match (self, value) {
            (Self::Missing(_), value) => value.is_none(),
            (Self::Value(_, tests), value) => {
                value.is_some_and(|value| tests.iter().any(|test| test.accepts(value)))
            }
        }
    }
}

pub(crate) fn cell_value<'r>(row: &'r StoredRow, column: &Column) -> Option<&'r [u8]> {
    let mut cells = row.cells();
    cells.find(|cell| column.is_of(cell)).map(|cell| cell.value)
}

/// A filter class that the user installed on the region servers.
#[derive(Clone, Debug, PartialEq)]
pub struct CustomFilter {
    pub class: String,
    pub bytes: Vec<u8>,
}

/// Key tests and cell tests are kept apart: under one `or`, HBase would return parts of rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// The required key length. Nearly every key has it, so the store may test it on either side.
    pub key_length: Option<usize>,
    pub key: Logic<KeyTest>,
    pub cells: Logic<CellTest>,
    pub custom: Vec<CustomFilter>,
}

impl Filter {
    pub fn with_key_length(self, length: Option<usize>, rarely_fails: bool) -> Self {
        match length {
            Some(length) if !rarely_fails => Self {
                key: Logic::all([self.key, KeyTest::of_length(length)]),
                ..self
            },
            key_length => Self { key_length, ..self },
        }
    }

    pub fn is_empty(&self) -> bool {
        self.key.is_true() && self.cells.is_true() && self.custom.is_empty()
    }

    pub fn accepts_length(&self, key: &[u8]) -> bool {
        self.key_length.is_none_or(|length| key.len() == length)
    }

    pub fn accepts_key(&self, key: &[u8]) -> bool {
        self.accepts_length(key) && self.key.holds(&|test: &KeyTest| test.accepts(key))
    }

    pub fn accepts_cells(&self, row: &StoredRow) -> bool {
        self.cells.holds(&|test| test.accepts(row))
    }
}
