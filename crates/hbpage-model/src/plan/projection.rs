//! Which cells a plan's reads need: those that are shown, tested, or could make a row a misfit.

use super::check::{Check, Requirement};
use super::{Lane, Plan};
use crate::layout::{Field, FieldSource};
use crate::query::Subject;
use crate::raw::{Column, Projection};
use crate::{Columns, Query};

impl Plan {
    /// The cells that the client needs to test the rows of `lane`.
    pub fn tested(&self, lane: &Lane) -> Projection {
        if !self.is_repeatable {
            return Projection::All;
        }
        let of_check = |check: &Check| match &check.requirement {
            Requirement::Cell(test) => Projection::of([test.column().clone()]),
            Requirement::Decoded(predicate) => self.projection_for(predicate.subject),
            Requirement::InItsTable => self.projection_of(
                self.layout
                    .table_set()
                    .into_iter()
                    .flat_map(|set| set.inputs())
                    .copied(),
            ),
            _ => Projection::Keys,
        };
        let checks = lane.pushdown.residual.leaves();
        checks.fold(Projection::Keys, |all, check| all.union(&of_check(check)))
    }

    /// The cells needed to sort the rows.
    pub fn sorted_by(&self) -> Projection {
        let terms = self.sort.iter().flat_map(|sort| &sort.terms);
        terms.fold(Projection::Keys, |all, term| {
            all.union(&self.projection_for(term.subject))
        })
    }

    fn projection_for(&self, subject: Subject) -> Projection {
        match subject {
            Subject::Written if self.cells.is_some() => Projection::Keys,
            Subject::Written => Projection::All,
            Subject::Field(index) => self.projection_of([index]),
            Subject::Key | Subject::Table => Projection::Keys,
        }
    }

    /// The cells needed to read these fields of the layout.
    pub fn projection_of(&self, fields: impl IntoIterator<Item = usize>) -> Projection {
        let mut fields = fields.into_iter().map(|index| &self.layout.fields()[index]);
        // With `cells`, only the value is optional: key, qualifier and timestamp always come.
        if self.cells.is_some() {
            let needs_value = fields.any(|field| field.source().is_cell_value());
            return if needs_value {
                Projection::All
            } else {
                Projection::Keys
            };
        }
        match Vec::from_iter(fields.filter_map(column_of)) {
            columns if columns.is_empty() => Projection::Keys,
            columns => Projection::of(columns),
        }
    }

    /// Like [`Plan::shown`], for a long read. If it wants all of the layout's columns, the store
    /// may try whole rows first, since a filter that drops nothing only slows the servers.
    pub fn shown_in_bulk(&self) -> Projection {
        match &self.shown {
            Projection::Columns(columns)
                if self.projection_of(0..self.layout.fields().len()) == self.shown =>
            {
                Projection::AtLeast(columns.clone())
            }
            shown => shown.clone(),
        }
    }
}

/// The cells needed for the rows that the caller gets.
pub(super) fn shown(columns: &Columns, query: &Query) -> Projection {
    let names_fields = !query.select.is_empty();
    let layout = columns.layout();
    let shows = |name| columns.names().any(|shown| shown == name);
    if query.all_cells || shows("_written") || layout.is_raw() && shows("cells") {
        return Projection::All;
    }
    let needed =
        (layout.fields().iter()).filter(|field| shows(field.name()) || field.needs_its_cell());
    match Projection::of(needed.filter_map(column_of)) {
        Projection::Columns(columns) if !names_fields => Projection::AtLeast(columns),
        projection => projection,
    }
}

fn column_of(field: &Field) -> Option<Column> {
    match field.source() {
        FieldSource::Cell(column) => Some(column.clone()),
        _ => None,
    }
}
