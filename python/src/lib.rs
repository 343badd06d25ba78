//! `hbpage._native`: the library's calls, made to block. Users see only the package around it, and
//! `hbpage/_native.pyi` describes what is here.

mod arrow;
mod query;
mod rows;
mod runtime;
mod table;

use pyo3::prelude::*;
use pyo3::types::PyType;

/// Raises the class of `hbpage.errors` that is named for the error's kind.
fn raise(error: hbpage::Error) -> PyErr {
    let error = error.worded_for(hbpage::Interface::Python);
    Python::attach(|py| {
        let class = || -> PyResult<Bound<'_, PyType>> {
            let errors = py.import("hbpage.errors")?;
            let class = errors.getattr(format!("{:?}Error", error.kind()));
            Ok(class.or_else(|_| errors.getattr("Error"))?.cast_into()?)
        };
        class().map_or_else(|other| other, |it| PyErr::from_type(it, error.to_string()))
    })
}

/// The members of an answer that are plain data, as `json.loads` takes them.
fn to_json(answer: &impl serde::Serialize) -> String {
    serde_json::to_string(answer).expect("answers have only strings for keys")
}

/// By way of a value, so that an error gives no place in text that the user never saw.
fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> PyResult<T> {
    let read = serde_json::from_str(text).and_then(serde_json::from_value);
    read.map_err(|error| raise(hbpage::Error::request(error.to_string())))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    let options = hbpage::options::OPTIONS.iter().map(|option| {
        let (form, role) = (format!("{:?}", option.form), format!("{:?}", option.role));
        let form = form.split(' ').next().map(String::from);
        (option.name, form, role, option.about)
    });
    module.add("OPTIONS", Vec::from_iter(options))?;
    module.add_class::<table::Store>()?;
    module.add_class::<table::Layout>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<query::Read>()?;
    module.add_class::<rows::Rows>()?;
    module.add_class::<arrow::Batches>()
}
