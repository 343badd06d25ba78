//! Stores, layouts and writes.

use std::io::Write;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::value::RawValue;

use crate::query::Query;
use crate::runtime::{ProcessBound, quietly, wait};
use crate::{raise, to_json};

#[pyclass(frozen, module = "hbpage._native")]
pub struct Store(ProcessBound<hbpage::Store>);

impl Store {
    pub fn table(&self, layout: &Layout) -> PyResult<hbpage::Table> {
        Ok(self.0.get()?.table(layout.0.clone()))
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(
        py: Python<'_>,
        address: Option<String>,
        settings: Vec<(String, String)>,
        resolve: Vec<(String, String)>,
        create: bool,
        cache_dir: Option<PathBuf>,
        ignore_cell_acls: bool,
    ) -> PyResult<Self> {
        let mut builder = hbpage::Store::builder()
            .create(create)
            .ignore_cell_acls(ignore_cell_acls)
            .on_long_retry(|text| _ = writeln!(std::io::stderr(), "hbpage: {text}"));
        builder = address.into_iter().fold(builder, |it, to| it.address(to));
        builder = cache_dir
            .into_iter()
            .fold(builder, |it, at| it.cache_dir(at));
        for (name, value) in settings {
            builder = builder.setting(name, value);
        }
        for (name, address) in resolve {
            builder = builder.resolve(name, address);
        }
        ProcessBound::new(py, || py.detach(|| builder.open())).map(Self)
    }

    /// With `created`, it must be the snapshot of that time.
    fn snapshot(&self, py: Python<'_>, name: &str, created: Option<&str>) -> PyResult<Self> {
        let created = created.map(str::parse::<jiff::Timestamp>).transpose();
        let created = created.map_err(|error| PyValueError::new_err(error.to_string()))?;
        let store = self.0.get()?;
        let open = || {
            let snapshot = store.snapshot(name)?;
            Ok(created
                .into_iter()
                .fold(snapshot, |it, time| it.created_at(time)))
        };
        ProcessBound::new(py, || py.detach(open)).map(Self)
    }

    fn snapshot_info(&self, py: Python<'_>) -> PyResult<String> {
        Ok(to_json(&wait(py, self.0.get()?.snapshot_info(), quietly)?))
    }

    fn snapshots(&self, py: Python<'_>) -> PyResult<String> {
        Ok(to_json(&wait(py, self.0.get()?.snapshots(), quietly)?))
    }

    fn take_snapshot(
        &self,
        py: Python<'_>,
        table: &str,
        name: &str,
        ttl: Option<&str>,
    ) -> PyResult<()> {
        let ttl = ttl.map(hbpage::parse_duration).transpose().map_err(raise)?;
        wait(py, self.0.get()?.take_snapshot(table, name, ttl), quietly)
    }

    fn drop_snapshot(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        wait(py, self.0.get()?.drop_snapshot(name), quietly)
    }

    fn address(&self) -> PyResult<&str> {
        Ok(self.0.get()?.address())
    }

    fn tables(&self, py: Python<'_>) -> PyResult<String> {
        Ok(to_json(&wait(py, self.0.get()?.tables(), quietly)?))
    }

    fn drop_table(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        wait(py, self.0.get()?.drop_table(name), quietly)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let store = self.0.get()?;
        let closing = async {
            store.close().await;
            Ok(())
        };
        wait(py, closing, quietly)
    }

    fn exists(&self, py: Python<'_>, layout: &Layout) -> PyResult<bool> {
        wait(py, self.table(layout)?.exists(), quietly)
    }

    fn create(&self, py: Python<'_>, layout: &Layout, splits: Vec<Vec<u8>>) -> PyResult<bool> {
        wait(py, self.table(layout)?.create(&splits), quietly)
    }

    fn put(&self, py: Python<'_>, layout: &Layout, records: &str) -> PyResult<()> {
        wait(py, self.table(layout)?.put(objects(records)?), quietly)
    }

    fn replace(&self, py: Python<'_>, layout: &Layout, records: &str) -> PyResult<()> {
        wait(py, self.table(layout)?.replace(objects(records)?), quietly)
    }

    fn update(
        &self,
        py: Python<'_>,
        layout: &Layout,
        query: &Query,
        changes: Vec<(String, Option<String>)>,
        all: bool,
        dry_run: bool,
    ) -> PyResult<String> {
        let mut options = hbpage::update::Options::new().all(all).dry_run(dry_run);
        for (field, value) in changes {
            options = match value {
                Some(value) => options.set(field, value),
                None => options.unset(field),
            };
        }
        let table = self.table(layout)?;
        Ok(to_json(&wait(
            py,
            table.update(&query.query, &options),
            quietly,
        )?))
    }

    fn delete(&self, py: Python<'_>, layout: &Layout, keys: &str) -> PyResult<()> {
        wait(py, self.table(layout)?.delete(objects(keys)?), quietly)
    }
}

/// The members of a JSON array as they are spelled, so that no number passes through a float.
fn objects(array: &str) -> PyResult<Vec<&RawValue>> {
    serde_json::from_str(array).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyclass(frozen, module = "hbpage._native")]
pub struct Layout(pub hbpage::Layout);

#[pymethods]
impl Layout {
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        hbpage::Layout::load(path).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn parse(text: &str) -> PyResult<Self> {
        hbpage::Layout::parse(text).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn raw(table: &str) -> PyResult<Self> {
        hbpage::Layout::raw(table).map(Self).map_err(raise)
    }

    fn with_table(&self, table: &str) -> PyResult<Self> {
        self.0.with_table(table).map(Self).map_err(raise)
    }

    fn table(&self) -> &str {
        self.0.table()
    }

    fn text(&self) -> &str {
        self.0.text()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().to_vec()
    }

    fn kind(&self, name: &str) -> Option<&'static str> {
        self.0.field(name).map(|field| field.kind().as_str())
    }
}
