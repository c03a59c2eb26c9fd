//! Calls into the engine: without the GIL, stopped by Ctrl-C, and with errors as exceptions.

use std::cell::Cell;

use pyo3::exceptions::{PyException, PyOSError, PyRuntimeError, PyTimeoutError, PyValueError};
use pyo3::prelude::*;
use ticklake::{Error, ErrorKind, Result};

pyo3::create_exception!(
    ticklake,
    RequestError,
    PyValueError,
    "A request or an input was refused. Nothing has changed."
);

thread_local! {
    /// What a signal handler raised during this thread's call: usually `KeyboardInterrupt`.
    static INTERRUPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// A watcher for [`ticklake::Database::with_watcher`], which runs Python's signal handlers.
pub(crate) fn is_interrupted() -> bool {
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    raised.map(|raised| INTERRUPTION.set(Some(raised))).is_some()
}

/// The error for what a cluster's scheduler raised. An interruption is kept, for the call to raise again.
pub(crate) fn raised_in_callback(py: Python<'_>, raised: PyErr) -> Error {
    if raised.is_instance_of::<PyException>(py) {
        return Error::new(ErrorKind::Unavailable, format!("cluster: {raised}"));
    }
    INTERRUPTION.set(Some(raised));
    Error::new(ErrorKind::Cancelled, "cancelled")
}

/// Does `work` while other Python threads run.
pub(crate) fn call<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let outcome = py.detach(work);
    if let Some(raised) = INTERRUPTION.take() {
        return Err(raised);
    }
    outcome.map_err(exception)
}

pub(crate) fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Invalid => RequestError::new_err(message),
        ErrorKind::Damaged | ErrorKind::Io | ErrorKind::Unavailable => PyOSError::new_err(message),
        ErrorKind::TimedOut => PyTimeoutError::new_err(message),
        ErrorKind::Cancelled | ErrorKind::Internal => PyRuntimeError::new_err(message),
    }
}
