//! Which fields a query's rows show.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::change::CHANGE;
use crate::layout::{Field, FieldSource, Layout};
use crate::value::Value;
use crate::{Error, Query, Result};

/// The fields that a query selects, in order. Cloning is cheap.
#[derive(Clone)]
pub struct Columns(Arc<Selection>);

struct Selection {
    layout: Layout,
    selected: Vec<(Field, Origin)>,
    /// The layout's other fields, which can still make a row a misfit.
    unselected: Vec<usize>,
    /// Whether the query fetches every cell, whatever it selects.
    has_all_cells: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Field(usize),
    Key,
    Written,
    Table,
    Cells,
    /// `_change`, the first column of a diff.
    Change,
}

impl Origin {
    pub fn of(layout: &Layout, name: &str) -> Result<Self> {
        let index = match name {
            "_key" => return Ok(Self::Key),
            "_written" => return Ok(Self::Written),
            "_table" if layout.field(name).is_none() => return Ok(Self::Table),
            "cells" if layout.is_raw() => return Ok(Self::Cells),
            _ => layout.index_of(name)?,
        };
        let cause = match layout.fields()[index].source() {
            FieldSource::Key
            | FieldSource::Table
            | FieldSource::Cell(_)
            | FieldSource::CellPart(_) => {
                return Ok(Self::Field(index));
            }
            FieldSource::Prefix => "it is a prefix; select `_key` to see it",
            FieldSource::HashInput => "only its hash is stored; leave it out",
        };
        Err(Error::request(format!(
            "`{name}` cannot be selected: {cause}"
        )))
    }
}

impl Columns {
    /// An empty `select` means every field that rows show.
    #[doc(hidden)]
    pub fn new(layout: &Layout, select: &[String]) -> Result<Self> {
        let fields = layout.fields();
        let mut origins: Vec<_> = match select {
            [] if layout.is_raw() => vec![Origin::Key, Origin::Cells],
            [] => (0..fields.len())
                .filter(|&index| fields[index].is_shown())
                .map(Origin::Field)
                .collect(),
            names => names
                .iter()
                .map(|name| Origin::of(layout, name.trim()))
                .collect::<Result<_>>()?,
        };
        if origins.is_empty() {
            origins.push(Origin::Key);
        }
        let mut seen = HashSet::new();
        origins.retain(|origin| seen.insert(*origin));
        Ok(Self::of(layout, origins))
    }

    pub(crate) fn of_query(layout: &Layout, query: &Query) -> Result<Self> {
        let mut columns = Self::new(layout, &query.select)?;
        if let Some(new) = Arc::get_mut(&mut columns.0) {
            new.has_all_cells = query.all_cells || !query.closures.is_empty();
        }
        Ok(columns)
    }

    /// Whether rows are sure to hold their newest cell.
    pub(super) fn know_written(&self) -> bool {
        let needs_all =
            |(_, origin): &(_, Origin)| matches!(origin, Origin::Written | Origin::Cells);
        self.0.has_all_cells
            || self.layout().cell_rows().is_some()
            || self.selected().iter().any(needs_all)
    }

    pub(super) fn of(layout: &Layout, origins: Vec<Origin>) -> Self {
        let (fields, shown) = (layout.fields(), HashSet::<_>::from_iter(origins.clone()));
        let field = |origin| match origin {
            Origin::Field(index) => fields[index].clone(),
            Origin::Key => Field::whole_key(),
            Origin::Written => Field::written(layout),
            Origin::Table => Field::built_in_text("_table"),
            Origin::Cells => Field::built_in_text("cells"),
            Origin::Change => Field::built_in_text(CHANGE),
        };
        Self(Arc::new(Selection {
            layout: layout.clone(),
            has_all_cells: false,
            selected: origins
                .into_iter()
                .map(|origin| (field(origin), origin))
                .collect(),
            unselected: (0..fields.len())
                .filter(|&index| !shown.contains(&Origin::Field(index)))
                .collect(),
        }))
    }

    /// The same columns, less those at these positions.
    #[doc(hidden)]
    pub fn without(&self, positions: &[usize]) -> Self {
        let kept = (self.selected().iter().enumerate())
            .filter_map(|(at, (_, origin))| (!positions.contains(&at)).then_some(*origin));
        Self::of(self.layout(), kept.collect())
    }

    /// How many columns there are.
    pub fn len(&self) -> usize {
        self.0.selected.len()
    }

    /// Whether there are none, which is never so.
    pub fn is_empty(&self) -> bool {
        self.0.selected.is_empty()
    }

    /// Each column's field.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Field> {
        self.0.selected.iter().map(|(field, _)| field)
    }

    /// Each column's name.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.iter().map(Field::name)
    }

    /// The layout that the columns belong to.
    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// A value as pages print it: a timestamp in the layout's zone, and null as nothing.
    pub fn text(&self, value: &Value<'_>) -> String {
        value.text(self.layout().timezone())
    }

    /// Appends what [`Self::text`] returns.
    #[inline]
    #[doc(hidden)]
    pub fn write_text(&self, value: &Value<'_>, out: &mut Vec<u8>) {
        value.write_text(self.layout().timezone(), out);
    }

    pub(super) fn selected(&self) -> &[(Field, Origin)] {
        &self.0.selected
    }

    pub(super) fn unselected(&self) -> &[usize] {
        &self.0.unselected
    }
}

impl fmt::Debug for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
