//! Rows as dicts of Python's own types.

use std::sync::{Mutex, PoisonError};

use hbpage::{Group, Layout, Row, Value};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyString, PyType};

use crate::query::Reporter;
use crate::raise;
use crate::runtime::{ProcessBound, wait};

static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
static DATE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
static DATETIME: PyOnceLock<Py<PyType>> = PyOnceLock::new();
static TIMEDELTA: PyOnceLock<Py<PyType>> = PyOnceLock::new();
static TIMEZONE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
static NANO_DATETIME: PyOnceLock<Py<PyType>> = PyOnceLock::new();

/// A query's rows, some at a time.
#[pyclass(module = "hbpage._native")]
pub struct Rows {
    /// Python's classes must be `Sync`. It is never locked, since `next` borrows the whole object.
    rows: Mutex<ProcessBound<hbpage::Rows>>,
    layout: Layout,
    misfit_columns: bool,
    reporter: Reporter,
}

impl Rows {
    pub fn new(
        rows: ProcessBound<hbpage::Rows>,
        layout: Layout,
        misfit_columns: bool,
        reporter: Reporter,
    ) -> Self {
        Self {
            rows: Mutex::new(rows),
            layout,
            misfit_columns,
            reporter,
        }
    }
}

#[pymethods]
impl Rows {
    /// Empty at the end.
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let rows = self.rows.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.reporter.tick(py)?;
        let batch = wait(py, rows.get_mut()?.next_batch(), |py| {
            self.reporter.tick(py)
        })?;
        Converter::new(py, &self.layout)?.rows(&batch.unwrap_or_default(), self.misfit_columns)
    }
}

/// Gives values their Python types.
pub struct Converter<'py> {
    py: Python<'py>,
    zone: TimeZone,
    /// The `tzinfo` of the last timestamp, which the next is likely to share.
    tzinfo: (Offset, Bound<'py, PyAny>),
}

impl<'py> Converter<'py> {
    pub fn new(py: Python<'py>, layout: &Layout) -> PyResult<Self> {
        Ok(Self {
            py,
            zone: layout.timezone().clone(),
            tzinfo: (Offset::UTC, tzinfo(py, Offset::UTC)?),
        })
    }

    pub fn rows(
        &mut self,
        rows: &[Row],
        misfit_columns: bool,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let Some(columns) = rows.first().map(Row::columns) else {
            return Ok(Vec::new());
        };
        let names = self.keys(columns.names());
        // A copy has its keys in place, and need not grow.
        let blank = PyDict::new(self.py);
        (names.iter()).try_for_each(|name| blank.set_item(name, self.py.None()))?;
        let mut values = Vec::with_capacity(names.len());
        let dict = |row| {
            let mut error = Row::decode(row, |_, value| values.push(value));
            let dict = blank.copy()?;
            for (name, value) in names.iter().zip(values.drain(..)) {
                let converted = self.value(&value)?;
                if converted.is_none() {
                    error.get_or_insert(format!(
                        "field `{name}`: {value} is before Python's year 1"
                    ));
                }
                dict.set_item(name, converted)?;
            }
            if misfit_columns {
                for name in columns.misfit_names() {
                    dict.set_item(name, row.misfit_value(name, error.as_deref()).as_str())?;
                }
            } else if let Some(error) = error {
                return Err(raise(row.refuse_as_misfit(&error)));
            }
            Ok(dict)
        };
        rows.iter().map(dict).collect()
    }

    /// A time that Python cannot hold stays text here, since a group has no place for an error.
    pub fn groups(
        &mut self,
        names: &[&str],
        groups: &[Group],
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let names = self.keys(names.iter().copied());
        let dict = |group: &Group| {
            let dict = PyDict::new(self.py);
            for (name, value) in names.iter().zip(group.values()) {
                match self.value(value)? {
                    Some(converted) => dict.set_item(name, converted)?,
                    None => dict.set_item(name, value.to_string())?,
                }
            }
            Ok(dict)
        };
        groups.iter().map(dict).collect()
    }

    fn keys<'n>(&self, names: impl Iterator<Item = &'n str>) -> Vec<Bound<'py, PyString>> {
        names.map(|name| PyString::intern(self.py, name)).collect()
    }

    /// `None` for a time before the year 1.
    fn value(&mut self, value: &Value<'_>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = self.py;
        Ok(Some(match value {
            Value::Null => py.None().into_bound(py),
            Value::Text(text) => PyString::new(py, text).into_any(),
            Value::Bytes(bytes) => PyBytes::new(py, bytes).into_any(),
            Value::Int(int) => int.into_bound_py_any(py)?,
            Value::Float(float) => float.into_bound_py_any(py)?,
            Value::Bool(flag) => flag.into_bound_py_any(py)?,
            Value::Decimal(decimal) => {
                (DECIMAL.import(py, "decimal", "Decimal")?).call1((decimal.as_str(),))?
            }
            Value::Date(date) if date.year() < 1 => return Ok(None),
            Value::Date(date) => {
                let class = DATE.import(py, "datetime", "date")?;
                class.call1((date.year(), date.month(), date.day()))?
            }
            Value::Timestamp(instant) => return self.datetime(*instant),
        }))
    }

    /// It has the zone's offset as a fixed one: with a `ZoneInfo`, an hour that comes twice would
    /// equal no other time.
    fn datetime(&mut self, instant: Timestamp) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, offset) = (self.py, self.zone.to_offset(instant));
        if offset != self.tzinfo.0 {
            self.tzinfo = (offset, tzinfo(py, offset)?);
        }
        let at = offset.to_datetime(instant);
        if at.year() < 1 {
            return Ok(None);
        }
        let (micros, nanos) = (at.subsec_nanosecond() / 1000, at.nanosecond());
        let (day, tzinfo) = (at.date(), &self.tzinfo.1);
        let members = (
            day.year(),
            day.month(),
            day.day(),
            at.hour(),
            at.minute(),
            at.second(),
            micros,
            tzinfo,
        );
        if nanos == 0 {
            return DATETIME
                .import(py, "datetime", "datetime")?
                .call1(members)
                .map(Some);
        }
        let fine = NANO_DATETIME
            .import(py, "hbpage", "NanoDatetime")?
            .call1(members)?;
        fine.setattr("nanosecond", nanos)?;
        Ok(Some(fine))
    }
}

fn tzinfo(py: Python<'_>, offset: Offset) -> PyResult<Bound<'_, PyAny>> {
    let span = (TIMEDELTA.import(py, "datetime", "timedelta")?).call1((0, offset.seconds()))?;
    TIMEZONE.import(py, "datetime", "timezone")?.call1((span,))
}
