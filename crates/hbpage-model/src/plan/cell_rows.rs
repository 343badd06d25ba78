//! What a layout with `cells` adds to a plan: which cells of the selected rows the store sends.
//!
//! This only narrows the read. The client tests every condition on a part of the cell itself.

use std::sync::Arc;

use super::access::written_since;
use super::check::{Check, Checks, Requirement};
use super::key_field::KeyField;
use super::{Plan, ranges};
use crate::layout::{CellRows, KeyPart};
use crate::raw::cell_key::{self, CellSelection};
use crate::raw::{KeyRange, Logic, Projection, RangeSet};
use crate::{Error, Layout, Query, Result};

pub(super) fn select(
    layout: &Layout,
    cells: &CellRows,
    query: &Query,
    checks: &Checks,
) -> Result<CellSelection> {
    if !query.server_filters.is_empty() {
        return Err(Error::request(
            "a server filter judges whole rows, so it does not work on a layout with `cells`; use a condition or a closure",
        ));
    }
    Ok(CellSelection {
        format: cells.key_format(),
        qualifiers: qualifiers(cells, checks),
        since: written_since(layout, checks),
        is_backdated: cells.is_backdated(),
    })
}

/// A qualifier's ranges are found as a key's are.
fn qualifiers(cells: &CellRows, checks: &Checks) -> RangeSet {
    let rows = match cells.qualifier_parts() {
        [] => KeyRange::point(&[]),
        [KeyPart::Literal(whole)] => KeyRange::point(whole),
        [KeyPart::Literal(lead), ..] => KeyRange::prefix(lead),
        _ => KeyRange::all(),
    };
    let as_on_key = checks.replace(&|check| match &check.requirement {
        Requirement::QualifierField { index, set, .. } => {
            Check::leaf(Requirement::KeyField(*index, set.clone()), &check.text)
        }
        _ => Logic::TRUE,
    });
    let fields = KeyField::all_in(cells.qualifier_parts());
    let found = ranges::find(&fields, 0, as_on_key.conjuncts(), None);
    found.ranges.intersect(&rows.into())
}

impl Plan {
    /// Converts the lanes from row keys to cell keys, if the layout has `cells`.
    pub(super) fn in_cell_keys(mut self) -> Self {
        if self.cells.is_some() {
            self.shown = Projection::All;
            for lane in &mut self.lanes {
                lane.prefix = cell_key::bound_before(&lane.prefix);
                lane.ranges =
                    Arc::new(lane.ranges.ranges().iter().map(cell_key::of_rows).collect());
            }
        }
        self
    }
}
