//! Conditions as checks on stored bytes, and their evaluation. This defines which rows match;
//! key ranges and server filters are only faster ways to the same answer.

use std::sync::Arc;

use super::key_field::KeyField;
use crate::query::{Predicate, Rule, Subject};
use crate::raw::cell_key::CellRow;
use crate::raw::{CellTest, Logic, RangeSet, StoredRow};
use crate::{Layout, Value};

/// What one check requires of a row.
#[derive(Debug)]
pub(super) enum Requirement {
    /// The bytes of the key field with this index lie in the set.
    KeyField(usize, RangeSet),
    /// The bytes of the qualifier's field with this index lie in the set.
    QualifierField {
        index: usize,
        field: KeyField,
        set: RangeSet,
    },
    /// The whole key lies in the set.
    Key(RangeSet),
    Cell(CellTest),
    /// The decoded value meets the predicate.
    Decoded(Arc<Predicate>),
    /// The key's prefix is the right hash of its fields. The index is into the layout's hashes.
    Prefix(usize),
    /// The tag of the row's table lies in the set.
    Tables(RangeSet),
    /// The row lies in a table that its fields pick.
    InItsTable,
    /// The whole key decodes.
    ValidKey,
}

#[derive(Debug)]
pub(super) struct Check {
    pub requirement: Requirement,
    /// What the check stands for, in the user's terms.
    pub text: Arc<str>,
}

pub(super) type Checks = Logic<Arc<Check>>;

impl Check {
    pub fn leaf(requirement: Requirement, text: &Arc<str>) -> Checks {
        match &requirement {
            Requirement::KeyField(_, set) | Requirement::Key(set) | Requirement::Tables(set)
                if set.is_empty() =>
            {
                Logic::FALSE
            }
            _ => Logic::Leaf(Arc::new(Self {
                requirement,
                text: text.clone(),
            })),
        }
    }

    pub fn key_field(&self) -> Option<usize> {
        match self.requirement {
            Requirement::KeyField(index, _) => Some(index),
            _ => None,
        }
    }

    pub fn reads_key_field(&self, layout: &Layout) -> bool {
        match &self.requirement {
            Requirement::KeyField(..) | Requirement::Prefix(_) | Requirement::ValidKey => true,
            Requirement::Decoded(predicate) => {
                matches!(predicate.subject, Subject::Field(index) if layout.fields()[index].is_key())
            }
            Requirement::Key(_)
            | Requirement::Cell(_)
            | Requirement::QualifierField { .. }
            | Requirement::Tables(_)
            | Requirement::InItsTable => false,
        }
    }

    pub fn reads_cells(&self, layout: &Layout) -> bool {
        match &self.requirement {
            Requirement::Decoded(predicate) => {
                predicate.subject != Subject::Key && !self.reads_key_field(layout)
            }
            requirement => matches!(requirement, Requirement::Cell(_)),
        }
    }

    pub fn holds(&self, row: &StoredRow, layout: &Layout, key_fields: &[KeyField]) -> bool {
        let key = layout.key_of(row);
        match &self.requirement {
            Requirement::KeyField(index, set) => key_fields[*index]
                .bytes(key)
                .is_some_and(|bytes| set.contains(bytes)),
            Requirement::QualifierField { field, set, .. } => field
                .bytes(CellRow::of(row).qualifier)
                .is_some_and(|bytes| set.contains(bytes)),
            Requirement::Key(set) => set.contains(key),
            Requirement::Cell(test) => test.accepts(row),
            Requirement::Prefix(index) => layout.hashes()[*index].holds(layout, key),
            Requirement::Tables(tags) => (layout.table_set())
                .is_some_and(|set| tags.contains(&set.tag_of(row.key()).to_be_bytes())),
            Requirement::InItsTable => layout.is_in_its_table(row),
            Requirement::ValidKey => layout.has_valid_key(row),
            Requirement::Decoded(predicate) => match decode(predicate.subject, row, layout) {
                Some(value) => predicate.holds(&value),
                None if matches!(predicate.rule, Rule::IsUnreadable) => !predicate.negated,
                // An unreadable cell still meets `is not null`.
                None => {
                    matches!(predicate.rule, Rule::IsNull)
                        && predicate.negated
                        && self.reads_cells(layout)
                }
            },
        }
    }
}

/// `None` if the value cannot be read.
pub(super) fn decode<'r>(
    subject: Subject,
    row: &'r StoredRow,
    layout: &'r Layout,
) -> Option<Value<'r>> {
    match subject {
        Subject::Key => Some(Value::Bytes(layout.key_of(row).into())),
        Subject::Table => Some(Value::Text(layout.table_of(row).into())),
        Subject::Written => layout.written(row),
        Subject::Field(index) => layout.read_field(row, index).ok(),
    }
}

/// Simplifies `checks`, replacing each leaf that `decide` can answer with that answer.
pub(super) fn assume(checks: &Checks, decide: &impl Fn(&Check) -> Option<bool>) -> Checks {
    checks.replace(&|check| match decide(check) {
        Some(true) => Logic::TRUE,
        Some(false) => Logic::FALSE,
        None => Logic::Leaf(check.clone()),
    })
}
