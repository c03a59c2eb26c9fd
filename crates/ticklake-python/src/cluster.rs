//! Both ends of a cluster whose scheduler is written in Python.

use std::io::{self, Cursor, Read, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use ticklake::{Error, ErrorKind, Limits, Result};

use crate::call::{call, is_interrupted, raised_in_callback};

/// About how much of an answer becomes one of the scheduler's objects.
const PIECE_BYTES: usize = 16 << 20;

/// A function from a task to an iterator of its answer's pieces, and how many tasks run at once.
pub(crate) struct Workers {
    pub(crate) start: Py<PyAny>,
    pub(crate) count: usize,
}

fn in_python<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    let outcome = Python::try_attach(|py| work(py).map_err(|raised| raised_in_callback(py, raised)));
    outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::Cancelled, "cancelled: Python is shutting down")))
}

impl ticklake::Workers for Workers {
    fn count(&self) -> usize {
        self.count
    }

    fn start(&self, task: Vec<u8>) -> Result<Box<dyn Read + Send>> {
        let pieces = in_python(|py| self.start.call1(py, (PyBytes::new(py, &task),)))?;
        Ok(Box::new(Answer { pieces, piece: None }))
    }
}

struct Answer {
    pieces: Py<PyAny>,
    piece: Option<Cursor<PyBackedBytes>>,
}

impl Read for Answer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(read @ 1..) = self.piece.as_mut().map(|piece| piece.read(buffer)).transpose()? {
            return Ok(read);
        }
        let next = in_python(|py| {
            self.pieces.bind(py).try_iter()?.next().map(|piece| Ok(piece?.extract::<PyBackedBytes>()?)).transpose()
        });
        self.piece = next.map_err(io::Error::other)?.map(Cursor::new);
        self.piece.as_mut().map_or(Ok(0), |piece| piece.read(buffer))
    }
}

/// Stops the task at once, where Python would wait for its next chance to drop the object.
impl Drop for Answer {
    fn drop(&mut self) {
        Python::try_attach(|py| drop(self.pieces.call_method0(py, "close")));
    }
}

/// A database on one thread, as a task has one processor.
#[pyclass(frozen, module = "ticklake._ticklake")]
pub(crate) struct Worker(ticklake::Worker);

#[pymethods]
impl Worker {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let open = || ticklake::Database::open_with(path, Limits { threads: 1, ..Limits::from_env()? });
        call(py, open).map(|database| Self(ticklake::Worker::new(database)))
    }

    fn work(&self, py: Python<'_>, task: &[u8]) -> PyResult<Pieces> {
        call(py, || Ok(Pieces(Mutex::new(Box::new(self.0.work(task, is_interrupted))))))
    }
}

#[pyclass(frozen)]
struct Pieces(Mutex<Box<dyn Iterator<Item = bytes::Bytes> + Send>>);

#[pymethods]
impl Pieces {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let (mut frames, mut length) = (Vec::new(), 0);
        call(py, || {
            let mut rest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            while length < PIECE_BYTES
                && let Some(frame) = rest.next()
            {
                length += frame.len();
                frames.push(frame);
            }
            Ok(())
        })?;
        let write =
            |mut out: &mut [u8]| -> PyResult<()> { Ok(frames.iter().try_for_each(|frame| out.write_all(frame))?) };
        (length > 0).then(|| PyBytes::new_with(py, length, write)).transpose()
    }
}
