//! A query, and the ways to read it.

use std::path::PathBuf;

use hbpage::binding::ExportChoices;
use hbpage::{At, Interface, PageRequest, Progress, SummaryRequest};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use serde_json::json;

use crate::arrow::Batches;
use crate::rows::{Converter, Rows};
use crate::runtime::{ProcessBound, wait};
use crate::table::{Layout, Store};
use crate::{from_json, raise, to_json};

#[pyclass(frozen, module = "hbpage._native")]
pub struct Query {
    pub query: hbpage::Query,
    misfit_columns: bool,
}

#[pymethods]
impl Query {
    /// `options` is the JSON of a `QueryOptions`.
    #[new]
    fn new(options: &str, misfit_columns: bool) -> PyResult<Self> {
        Ok(Self {
            query: hbpage::Query::with_options(from_json(options)?),
            misfit_columns,
        })
    }
}

/// Tells a Python function how far a read has come.
pub struct Reporter {
    progress: Progress,
    report: Option<Py<PyAny>>,
}

impl Reporter {
    pub fn tick(&self, py: Python<'_>) -> PyResult<()> {
        if let Some(report) = &self.report {
            let work = self.progress.stats();
            report.call1(py, (work.calls, work.rows_scanned, work.bytes_received))?;
        }
        Ok(())
    }

    fn clone_ref(&self, py: Python<'_>) -> Self {
        Self {
            progress: self.progress.clone(),
            report: self.report.as_ref().map(|report| report.clone_ref(py)),
        }
    }
}

type Dicts<'py> = Vec<Bound<'py, PyDict>>;

/// One use of a query, on one table.
#[pyclass(frozen, module = "hbpage._native")]
pub struct Read {
    table: ProcessBound<hbpage::Table>,
    /// If set, exports and batches hold the differences from it.
    old: Option<ProcessBound<hbpage::Table>>,
    query: hbpage::Query,
    misfit_columns: bool,
    reporter: Reporter,
}

#[pymethods]
impl Read {
    #[new]
    fn new(
        py: Python<'_>,
        store: &Store,
        layout: &Layout,
        query: &Query,
        report: Option<Py<PyAny>>,
        old: Option<(PyRef<'_, Store>, PyRef<'_, Layout>)>,
    ) -> PyResult<Self> {
        let old = old
            .map(|(store, layout)| store.table(&layout))
            .transpose()?;
        let (table, progress) = (store.table(layout)?, Progress::default());
        Ok(Self {
            table: ProcessBound::new(py, || Ok(table))?,
            old: old
                .map(|old| ProcessBound::new(py, || Ok(old)))
                .transpose()?,
            query: query.query.clone().progress(progress.clone()),
            misfit_columns: query.misfit_columns,
            reporter: Reporter { progress, report },
        })
    }

    /// Reports the progress once more, and gives the read's warnings.
    fn finish(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.reporter.tick(py)?;
        Ok(self.reporter.progress.warnings_for(Interface::Python))
    }

    fn columns(&self) -> PyResult<Vec<String>> {
        let columns = self.table.get()?.columns(&self.query).map_err(raise)?;
        let extra = columns.misfit_names().iter().copied();
        let names = columns.names().chain(extra.filter(|_| self.misfit_columns));
        Ok(names.map(String::from).collect())
    }

    fn explain(&self, py: Python<'_>) -> PyResult<String> {
        let explaining = self.table.get()?.explain_live(&self.query);
        let explanation = self.wait(py, explaining)?;
        Ok(explanation.to_string())
    }

    fn page<'py>(
        &self,
        py: Python<'py>,
        at: &str,
        cursor: Option<String>,
        offset: Option<u64>,
        size: usize,
        total: bool,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let given = cursor.map(At::Cursor).or(offset.map(At::Offset));
        let at = given.map_or_else(|| at.parse(), Ok).map_err(raise)?;
        let (table, request) = (self.table.get()?, PageRequest::new(at).size(size));
        let page = self.wait(py, table.page(&self.of_rows(), request.total(total)))?;
        let rows = Converter::new(py, table.layout())?.rows(&page.rows, self.misfit_columns)?;
        // Not as JSON, whose parsing would show in a page's time.
        let total = page.total.map(|it| (it.rows, it.pages, it.exact));
        let [as_of, synced] = [page.as_of, page.synced].map(|time| Some(time?.to_string()));
        let work = page.stats;
        let work = (work.calls, work.rows_scanned, work.bytes_received);
        let place = (page.next, page.prev, page.offset);
        (rows, place, total, page.partial, as_of, synced, work).into_pyobject(py)
    }

    fn count(&self, py: Python<'_>) -> PyResult<String> {
        Ok(to_json(
            &self.wait(py, self.table.get()?.count(&self.query))?,
        ))
    }

    fn summary<'py>(
        &self,
        py: Python<'py>,
        fields: [String; 5],
        top: Option<usize>,
    ) -> PyResult<(Dicts<'py>, String)> {
        let [by, sum, min, max, avg] = fields;
        let request = (SummaryRequest::new().by(by).sum(sum).min(min).max(max)).avg(avg);
        let request = top.into_iter().fold(request, SummaryRequest::top);
        let table = self.table.get()?;
        let mut summary = self.wait(py, table.summary(&self.query, &request))?;
        let groups = std::mem::take(&mut summary.groups);
        let names = Vec::from_iter(summary.columns().iter().map(|it| it.name.as_str()));
        let groups = Converter::new(py, table.layout())?.groups(&names, &groups)?;
        Ok((groups, to_json(&json!([names, summary]))))
    }

    fn parts(&self, py: Python<'_>, count: Option<usize>) -> PyResult<Vec<String>> {
        let parts = self.wait(py, self.table.get()?.parts(&self.query, count))?;
        Ok(parts.iter().map(ToString::to_string).collect())
    }

    fn export(&self, py: Python<'_>, path: PathBuf, choices: &str) -> PyResult<String> {
        let options = from_json::<ExportChoices>(choices)?
            .options()
            .map_err(raise)?;
        let (query, options) = (self.of_rows(), options.misfit_columns(self.misfit_columns));
        let diff = self.diff()?;
        let done = match &diff {
            Some(diff) => self.wait(py, diff.export(path, &options))?,
            None => self.wait(py, self.table.get()?.export(&query, path, &options))?,
        };
        let changes = (diff.map(|diff| diff.counts()))
            .map(|it| json!({"added": it.added, "changed": it.changed, "removed": it.removed}));
        Ok(to_json(&json!({
            "rows": done.rows, "bytes": done.bytes, "resumed_rows": done.resumed_rows,
            "misfits": done.misfits, "first_misfit": done.first_misfit, "withheld": done.withheld,
            "changes": changes,
        })))
    }

    fn rows(&self, py: Python<'_>) -> PyResult<Rows> {
        let table = self.table.get()?;
        Ok(Rows::new(
            ProcessBound::new(py, || table.rows(&self.of_rows()))?,
            table.layout().clone(),
            self.misfit_columns,
            self.reporter.clone_ref(py),
        ))
    }

    fn batches(&self, py: Python<'_>) -> PyResult<Batches> {
        let options = hbpage::arrow::Options::new().misfit_columns(self.misfit_columns);
        let table = self.table.get()?;
        let diff = self.diff()?;
        let batches = ProcessBound::new(py, || match diff {
            Some(diff) => Ok(diff.record_batches(&options)),
            None => table.record_batches(&self.of_rows(), &options),
        })?;
        Batches::live(batches, self.reporter.clone_ref(py))
    }
}

impl Read {
    fn diff(&self) -> PyResult<Option<hbpage::diff::Diff>> {
        let Some(old) = &self.old else {
            return Ok(None);
        };
        let diff = self.table.get()?.diff(old.get()?, &self.of_rows());
        diff.map(Some).map_err(raise)
    }

    /// Rows end up in lists and frames, which cannot say that some were withheld.
    fn of_rows(&self) -> hbpage::Query {
        self.query.clone().fail_on_withheld(true)
    }

    fn wait<T: Send>(
        &self,
        py: Python<'_>,
        work: impl Future<Output = hbpage::Result<T>> + Send,
    ) -> PyResult<T> {
        wait(py, work, |py| self.reporter.tick(py))
    }
}
