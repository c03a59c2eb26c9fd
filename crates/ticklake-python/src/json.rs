//! Python values as JSON. The built-in types never leave Rust, since a small query takes only microseconds.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use serde_json::{Map, Value as Json};

use crate::call::RequestError;

/// The same limit as for JSON text. It also stops at a list that holds itself.
const DEEPEST: usize = 128;

/// A request, or the options of an ingest. A refusal names the argument that holds the bad value.
pub(crate) fn arguments(arguments: &Bound<'_, PyDict>) -> PyResult<Map<String, Json>> {
    let py = arguments.py();
    let argument = |(name, value)| {
        let name = key(&name)?;
        match convert(&value, 1) {
            Ok(value) => Ok((name, value)),
            Err(refusal) if refusal.is_instance_of::<RequestError>(py) => {
                Err(RequestError::new_err(format!("{name}: {}", refusal.value(py))))
            }
            Err(other) => Err(other),
        }
    };
    arguments.copy()?.iter().map(argument).collect()
}

fn key(key: &Bound<'_, PyAny>) -> PyResult<String> {
    key.extract().map_err(|_| RequestError::new_err(format!("the key {key:?} is not text")))
}

fn convert(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Json> {
    static SIMPLIFY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let inner = |value: Bound<'_, PyAny>| convert(&value, depth + 1);
    if depth > DEEPEST {
        Err(RequestError::new_err(format!("it is nested more than {DEEPEST} deep")))
    } else if let Ok(text) = value.cast::<PyString>() {
        Ok(text.to_str().map_err(|_| RequestError::new_err(format!("{text:?} is not valid Unicode")))?.into())
    } else if let Ok(list) = value.cast::<PyList>() {
        list.iter().map(inner).collect()
    } else if let Ok(dict) = value.cast::<PyDict>() {
        // A copy, since iterating over a dict that another thread changes would panic.
        dict.copy()?.iter().map(|(name, value)| Ok((key(&name)?, inner(value)?))).collect()
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Ok(flag.is_true().into())
    } else if value.is_instance_of::<PyInt>() {
        let whole = value.extract::<i64>().map(Json::from).or_else(|_| value.extract::<u64>().map(Json::from));
        whole.map_err(|_| RequestError::new_err(format!("{value} does not fit 64 bits")))
    } else if let Ok(float) = value.cast::<PyFloat>() {
        Ok(match float.value() {
            f64::INFINITY => "Infinity".into(),
            f64::NEG_INFINITY => "-Infinity".into(),
            finite_or_nan => finite_or_nan.into(),
        })
    } else if value.is_none() {
        Ok(Json::Null)
    } else {
        inner(SIMPLIFY.import(value.py(), "ticklake._values", "simplify")?.call1((value,))?)
    }
}
