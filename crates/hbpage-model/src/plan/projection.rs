//! Which cells a plan's reads need: those that are shown, tested, or could make a row a misfit.

use super::check::{Check, Requirement};
use super::{Lane, Plan};
use crate::layout::{Field, FieldSource};
use crate::query::Subject;
use crate::raw::{Column, Projection};
use crate::{Columns, Query};

impl Plan {
    /// What it takes to tell which rows of `lane` match, of those that the store sends.
    pub fn tested(&self, lane: &Lane) -> Projection {
        if !self.is_repeatable {
            return Projection::All;
        }
        let of_check = |check: &Check| match &check.requirement {
            Requirement::Cell(test) => Projection::of([test.column().clone()]),
            Requirement::Decoded(predicate) => self.projection_for(predicate.subject),
            _ => Projection::Keys,
        };
        let checks = lane.pushdown.residual.leaves();
        checks.fold(Projection::Keys, |all, check| all.union(&of_check(check)))
    }

    /// What it takes to put rows in the query's order.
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
            Subject::Key => Projection::Keys,
        }
    }

    /// What it takes to read these fields of the layout.
    pub fn projection_of(&self, fields: impl IntoIterator<Item = usize>) -> Projection {
        let mut fields = fields.into_iter().map(|index| &self.layout.fields()[index]);
        // A cell that is a row always comes with all but its value.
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

    /// [`Plan::shown`] for a read of many rows, where a filter that leaves nothing out would cost
    /// the servers more than a look at the first reply costs us.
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

/// What the rows that the caller sees must hold.
pub(super) fn shown(columns: &Columns, query: &Query) -> Projection {
    let names_fields = !query.select.is_empty();
    let layout = columns.layout();
    let shows = |name| columns.names().any(|shown| shown == name);
    if query.all_cells.unwrap_or(!names_fields)
        || shows("_written")
        || layout.is_raw() && shows("cells")
    {
        return Projection::All;
    }
    let needed = (layout.fields().iter()).filter(|field| shows(field.name()) || field.can_misfit());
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
