//! A summary as its callers see it.

use std::fmt;
use std::sync::Arc;

use hbpage_model::row::JsonValue;
use hbpage_model::{Kind, Stats, Value};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

/// A query's rows, counted and measured by group. See `Table::summary`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// In the order of the values grouped by, null last; with a top, the greatest first.
    pub groups: Vec<Group>,
    /// False if the budget ran out, so that only some of the rows are in the groups.
    pub exact: bool,
    /// The rows whose key, or a field that is grouped by or measured, does not fit the layout. They
    /// are counted in their groups, with null for what cannot be read.
    pub misfits: u64,
    /// Whether rows were left out that may be another id's. See [`Query::all_keys`](hbpage_model::Query::all_keys).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// When the oldest stored figure that was used was counted. `None` if all rows were read live.
    pub as_of: Option<Timestamp>,
    /// When the index was last synced, if `max_lag` spared asking what has changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synced: Option<Timestamp>,
    /// What the summary cost.
    pub stats: Stats,
    #[serde(skip)]
    pub(super) heading: Arc<Heading>,
}

/// One column of a [`Summary`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SummaryColumn {
    /// A field that is grouped by, `_rows`, or a measure such as `sum(amount)`.
    pub name: String,
    /// The kind of its values.
    pub kind: Kind,
    pub(super) json_string: bool,
}

/// The rows that share the values grouped by. Serializing it gives an object of its columns.
#[derive(Clone)]
pub struct Group {
    pub(super) values: Box<[Value<'static>]>,
    pub(super) heading: Arc<Heading>,
}

/// What all the groups of a summary share.
#[derive(Debug)]
pub(super) struct Heading {
    pub columns: Vec<SummaryColumn>,
    /// The position of `_rows`.
    pub rows_at: usize,
    pub zone: TimeZone,
}

impl Summary {
    /// The fields grouped by, `_rows`, and then the sums, minima, maxima and means.
    pub fn columns(&self) -> &[SummaryColumn] {
        &self.heading.columns
    }

    /// A value as summaries print it: a timestamp in the layout's zone, and null as nothing.
    pub fn text(&self, value: &Value<'_>) -> String {
        value.text(self.zone())
    }

    #[doc(hidden)]
    pub fn zone(&self) -> &TimeZone {
        &self.heading.zone
    }
}

impl SummaryColumn {
    pub(super) fn new(name: &str, kind: Kind) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            json_string: false,
        }
    }
}

impl Group {
    /// How many rows the group has.
    pub fn rows(&self) -> u64 {
        let rows = self.values[self.heading.rows_at].as_i64();
        rows.unwrap_or_default().cast_unsigned()
    }

    /// A column's value by its name, such as `status` or `sum(amount)`. `None` if there is no such column.
    pub fn get(&self, name: &str) -> Option<&Value<'static>> {
        let (_, value) = self.entries().find(|(column, _)| column.name == name)?;
        Some(value)
    }

    /// The values, in the order of [`Summary::columns`].
    pub fn values(&self) -> &[Value<'static>] {
        &self.values
    }

    fn entries(&self) -> impl Iterator<Item = (&SummaryColumn, &Value<'static>)> {
        self.heading.columns.iter().zip(&self.values)
    }
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries().map(|(column, value)| {
            let (int_as_string, zone) = (column.json_string, &self.heading.zone);
            (
                &column.name,
                JsonValue {
                    value,
                    int_as_string,
                    zone,
                },
            )
        }))
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.entries().map(|(column, value)| (&column.name, value));
        f.debug_map().entries(entries).finish()
    }
}
