//! What a summary is asked for, and the same checked against a layout. No I/O.

use std::sync::Arc;

use hbpage_model::plan::Plan;
use hbpage_model::raw::{Cell, Projection, StoredRow};
use hbpage_model::value::quote;
use hbpage_model::{Error, Kind, Layout, Result, Value};

use super::answer::{Heading, SummaryColumn};
use super::measure::Function;
use crate::aggregate::TimeStep;

pub(super) const ROWS: &str = "_rows";
const SIZE: &str = "_size";

/// How a query's rows are grouped and measured. See `Table::summary`.
///
/// Each method adds one field, or several with commas between them. `_size`, a row's stored bytes,
/// can be measured like a field.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SummaryRequest {
    by: Vec<String>,
    measures: Vec<(Function, String)>,
    top: Option<usize>,
}

impl SummaryRequest {
    /// The most groups that a summary holds in memory.
    pub const MAX_GROUPS: usize = 1_000_000;

    /// One group, which only counts its rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Groups by these fields. A time may take a step in the layout's zone, as in `at:day`: `minute`,
    /// `hour`, `day`, `week` (from Monday), `month`, `quarter` or `year`.
    pub fn by(mut self, fields: impl AsRef<str>) -> Self {
        self.by.extend(names(fields.as_ref()));
        self
    }

    /// Adds `sum(FIELD)`. A sum of ints or decimals is an exact decimal, and one of floats is the
    /// float nearest to the exact sum.
    pub fn sum(self, fields: impl AsRef<str>) -> Self {
        self.measure(Function::Sum, fields.as_ref())
    }

    /// Adds `min(FIELD)`, for a field of any type.
    pub fn min(self, fields: impl AsRef<str>) -> Self {
        self.measure(Function::Min, fields.as_ref())
    }

    /// Adds `max(FIELD)`, for a field of any type. NaN is greater than every number.
    pub fn max(self, fields: impl AsRef<str>) -> Self {
        self.measure(Function::Max, fields.as_ref())
    }

    /// Adds `avg(FIELD)`. A mean of ints or decimals is a decimal with up to 12 more digits than
    /// their sum, rounded half to even.
    pub fn avg(self, fields: impl AsRef<str>) -> Self {
        self.measure(Function::Avg, fields.as_ref())
    }

    /// Keeps the groups with the greatest first sum, or else the most rows, greatest first. If the
    /// key's leading fields are among those grouped by, there may be any number of groups.
    pub fn top(self, groups: usize) -> Self {
        Self {
            top: Some(groups),
            ..self
        }
    }

    fn measure(mut self, function: Function, fields: &str) -> Self {
        self.measures
            .extend(names(fields).map(|name| (function, name)));
        self
    }
}

fn names(list: &str) -> impl Iterator<Item = String> {
    let names = list.split(',').map(str::trim);
    names.filter(|name| !name.is_empty()).map(String::from)
}

/// A request that fits its layout.
pub(super) struct Outline {
    pub layout: Layout,
    pub by: Vec<(Subject, Option<TimeStep>)>,
    /// Sums first.
    pub measures: Vec<(Function, Subject)>,
    pub top: Option<usize>,
    pub heading: Arc<Heading>,
}

/// What is read of a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    Field(usize),
    Key,
    Written,
    Table,
    Size,
}

impl Outline {
    pub fn new(request: &SummaryRequest, layout: &Layout) -> Result<Self> {
        if request
            .top
            .is_some_and(|top| !(1..=SummaryRequest::MAX_GROUPS).contains(&top))
        {
            return Err(Error::request("<option:top> must be from 1 to 1,000,000"));
        }
        let (mut by, mut measures, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for text in &request.by {
            let (grouping, column) = grouping(text, layout)?;
            if by.contains(&grouping) {
                continue;
            }
            if columns
                .iter()
                .any(|known: &SummaryColumn| known.name == column.name)
            {
                return Err(Error::request(format!(
                    "<option:by> names `{}` with two steps, and a group has one column for it; keep the shorter step",
                    column.name
                )));
            }
            by.push(grouping);
            columns.push(column);
        }
        columns.push(SummaryColumn::new(ROWS, Kind::Int));
        let mut asked = Vec::from_iter(&request.measures);
        asked.sort_by_key(|(function, _)| *function);
        for (function, name) in asked {
            let (subject, column) = measure(*function, name, layout)?;
            if !measures.contains(&(*function, subject)) {
                measures.push((*function, subject));
                columns.push(column);
            }
        }
        let heading = Heading {
            columns,
            rows_at: by.len(),
            zone: layout.timezone().clone(),
        };
        Ok(Self {
            layout: layout.clone(),
            by,
            measures,
            top: request.top,
            heading: Arc::new(heading),
        })
    }

    /// The cells that a sweep must fetch.
    pub fn projection(&self, plan: &Plan) -> Projection {
        let grouped = self.by.iter().map(|(subject, _)| subject);
        let mut fields = Vec::new();
        for subject in grouped.chain(self.measures.iter().map(|(_, subject)| subject)) {
            match subject {
                Subject::Field(index) => fields.push(*index),
                Subject::Key | Subject::Table => {}
                Subject::Written | Subject::Size => return Projection::All,
            }
        }
        plan.projection_of(fields)
    }
}

fn grouping(text: &str, layout: &Layout) -> Result<((Subject, Option<TimeStep>), SummaryColumn)> {
    let (name, step) = match text.split_once(':') {
        Some((name, step)) => (name.trim(), Some(step.trim())),
        None => (text, None),
    };
    if name == SIZE && layout.field(SIZE).is_none() {
        return Err(Error::request(
            "`_size` can be measured but not grouped by; for the largest rows use <option:by> _key with <option:sum> _size and <option:top>",
        ));
    }
    let (subject, mut column) = Subject::named(name, layout)?;
    if name == ROWS {
        return Err(ambiguous(ROWS, "a group's number of rows"));
    }
    let step = step
        .map(|step| TimeStep::of(step, name, column.kind))
        .transpose()?;
    column.kind = step.map_or(column.kind, TimeStep::kind);
    Ok(((subject, step), column))
}

fn measure(function: Function, name: &str, layout: &Layout) -> Result<(Subject, SummaryColumn)> {
    let (subject, column) = match (name, layout.field(name)) {
        (SIZE, None) => (Subject::Size, SummaryColumn::new(SIZE, Kind::Int)),
        (SIZE, Some(_)) => return Err(ambiguous(SIZE, "a row's stored bytes")),
        _ => Subject::named(name, layout)?,
    };
    let kind = match (function, column.kind) {
        (Function::Min | Function::Max, kind) | (_, kind @ Kind::Float) => kind,
        (_, Kind::Int | Kind::Decimal) => Kind::Decimal,
        (_, kind) => {
            let remedy = match kind {
                Kind::Text | Kind::Bytes => {
                    "if it holds numbers, give it the type int, decimal or float in the layout"
                }
                _ => "use <option:min>, <option:max> or <option:by>",
            };
            return Err(Error::request(format!(
                "<option:{function}> takes numbers, and `{name}` is of type {kind}; {remedy}"
            )));
        }
    };
    let name = format!("{function}({name})");
    Ok((
        subject,
        SummaryColumn {
            name,
            kind,
            ..column
        },
    ))
}

fn ambiguous(name: &str, meaning: &str) -> Error {
    Error::request(format!(
        "`{name}` is ambiguous in this summary: it is a field of the layout, and also {meaning}; rename the field"
    ))
}

impl Subject {
    fn named(name: &str, layout: &Layout) -> Result<(Self, SummaryColumn)> {
        let index = match name {
            "_key" => return Ok((Self::Key, SummaryColumn::new(name, Kind::Bytes))),
            "_table" if layout.field(name).is_none() => {
                return Ok((Self::Table, SummaryColumn::new(name, Kind::Text)));
            }
            "_written" => return Ok((Self::Written, SummaryColumn::new(name, Kind::Timestamp))),
            _ => layout.index_of(name)?,
        };
        let field = &layout.fields()[index];
        if !field.is_shown() {
            return Err(Error::request(format!(
                "{} is a prefix, or stored only as a hash, so rows have no value of it to summarize; name a field that pages show",
                quote(name)
            )));
        }
        let column = SummaryColumn {
            json_string: field.json_string(),
            ..SummaryColumn::new(name, field.kind())
        };
        Ok((Self::Field(index), column))
    }

    /// `None` if the value cannot be read.
    #[inline]
    pub fn read<'r>(self, row: &'r StoredRow, layout: &Layout) -> Option<Value<'r>> {
        match self {
            Self::Field(index) => layout.read_field(row, index).ok(),
            Self::Key => Some(Value::Bytes(layout.key_of(row).into())),
            Self::Table => Some(Value::Text(layout.table_of(row).into())),
            Self::Written => layout.written(row),
            Self::Size => {
                let size = |cell: Cell<'_>| {
                    cell.family.len() + cell.qualifier.len() + layout.value_of(row, cell).len()
                };
                let cells: usize = row.cells().map(size).sum();
                Some(Value::Int((layout.key_of(row).len() + cells) as i64))
            }
        }
    }
}
