//! The database, with plain arguments and results.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use arrow_array::RecordBatch;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyCapsule, PyDict};
use serde_json::{Value as Json, json};
use ticklake::{
    Answer, AppendOptions, BarOptions, BarReport, CheckOptions, Finding, IngestOptions, Input, Result, Rows, TableInfo,
};

use crate::call::{RequestError, call, exception, is_interrupted};
use crate::{arrow, json};

/// The database, and the process that opened it. The lock is only held with the GIL, and so never during a fork.
#[pyclass(frozen, module = "ticklake._ticklake")]
pub(crate) struct Database(Mutex<(u32, ticklake::Database)>);

impl Database {
    fn of(database: ticklake::Database) -> Self {
        Self(Mutex::new((std::process::id(), database)))
    }

    /// The database for one call in this process.
    fn own(&self) -> PyResult<ticklake::Database> {
        let (mut opened, process) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
        if opened.0 != process {
            *opened = (process, opened.1.reopened().map_err(exception)?);
        }
        Ok(opened.1.with_watcher(is_interrupted))
    }

    fn call<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&ticklake::Database) -> Result<T> + Send) -> PyResult<T> {
        let database = self.own()?;
        call(py, move || work(&database))
    }

    /// All of an answer, as a `pyarrow.Table`.
    fn table<'py>(
        &self,
        py: Python<'py>,
        start: impl FnOnce(&ticklake::Database) -> Result<Answer> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (schema, batches) = self.call(py, |database| {
            let answer = start(database)?;
            Ok((answer.schema(), answer.collect()?))
        })?;
        arrow::export(py, schema, batches)?.call_method0(intern!(py, "read_all"))
    }
}

#[pymethods]
impl Database {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        call(py, || ticklake::Database::open(path)).map(Self::of)
    }

    #[getter]
    fn path(&self) -> PyResult<std::ffi::OsString> {
        Ok(self.own()?.path().into())
    }

    /// The same database, on so many workers. `start` gives a task to one, and returns an iterator of its answer.
    fn on(&self, start: Py<PyAny>, count: usize) -> PyResult<Self> {
        Ok(Self::of(self.own()?.on(std::sync::Arc::new(crate::cluster::Workers { start, count }))))
    }

    fn export(&self, py: Python<'_>, api: &str, request: &Bound<'_, PyAny>, folder: PathBuf) -> PyResult<Vec<PathBuf>> {
        let request = read_request(request)?;
        self.call(py, |database| database.export(api, &request, &folder))
    }

    fn query<'py>(&self, py: Python<'py>, api: &str, request: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let request = read_request(request)?;
        self.table(py, |database| database.query(api, &request))
    }

    fn run_plan<'py>(&self, py: Python<'py>, query: &str) -> PyResult<Bound<'py, PyAny>> {
        self.table(py, |database| database.run_plan(query))
    }

    /// The name and type of each column that a plan would give. No row is computed.
    fn plan_columns(&self, py: Python<'_>, query: &str) -> PyResult<Vec<(String, &'static str)>> {
        let answer = self.call(py, |database| database.run_plan(query))?;
        Ok(answer.columns().iter().map(|field| (field.name.clone(), field.ty.name())).collect())
    }

    /// The schema, and an iterator of the batches. A C stream would lose the types of exceptions.
    fn stream<'py>(
        &self,
        py: Python<'py>,
        api: &str,
        request: &Bound<'py, PyAny>,
    ) -> PyResult<(Bound<'py, PyAny>, Stream)> {
        let request = read_request(request)?;
        let answer = self.call(py, |database| database.query(api, &request))?;
        let schema = arrow::export(py, answer.schema(), Vec::new())?.getattr("schema")?;
        Ok((schema, Stream(Mutex::new(Box::new(answer.batches())))))
    }

    fn explain(&self, py: Python<'_>, api: &str, request: &Bound<'_, PyAny>) -> PyResult<String> {
        let request = read_request(request)?;
        self.call(py, |database| database.explain(api, &request))
    }

    /// Each input is a path, the bytes of a file, or the capsule of an Arrow stream. The result has the fields of an `IngestReport`.
    fn ingest<'py>(
        &self,
        py: Python<'py>,
        table: &str,
        inputs: Vec<Bound<'_, PyAny>>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Report<'py>> {
        let options = read_options(options)?;
        let inputs = inputs.iter().map(read_input).collect::<PyResult<_>>()?;
        let report = self.call(py, |database| database.ingest(table, inputs, &options, &|_, _| ()))?;
        let export = |preview: ticklake::Preview| {
            let batch = call(py, || preview.to_arrow())?;
            arrow::export(py, batch.schema(), vec![batch])?.call_method0("read_all")
        };
        let preview = report.preview.map(export).transpose()?;
        Ok(Report { rows: report.rows, dates: report.dates, skipped: report.skipped, notes: report.notes, preview })
    }

    /// `rows` is bytes or the capsule of an Arrow stream. The result is the rows added, and whether the key is a repeat.
    fn append(
        &self,
        py: Python<'_>,
        table: &str,
        rows: &Bound<'_, PyAny>,
        key: Option<String>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<(u64, bool)> {
        let options = AppendOptions { key, reading: read_options(options)? };
        let rows = match rows.cast::<PyCapsule>() {
            Ok(capsule) => Rows::Arrow(Box::new(arrow::import(capsule)?)),
            Err(_) => Rows::Bytes(rows.cast::<PyBytes>()?.as_bytes().to_vec().into()),
        };
        self.call(py, |database| database.append(table, rows, &options)).map(|added| (added.rows, added.is_repeat))
    }

    /// The result has the fields of a `CompactReport`, in order.
    fn compact(&self, py: Python<'_>) -> PyResult<(u64, usize, usize, usize, u64)> {
        let done = self.call(py, |database| database.compact(&|_, _| ()))?;
        Ok((done.flushed_rows, done.merged_segments, done.new_segments, done.removed_files, done.removed_bytes))
    }

    /// The result has the fields of a `VerifyReport`, in order.
    fn verify(&self, py: Python<'_>, salvage: bool) -> PyResult<(usize, u64, Vec<String>, Vec<String>)> {
        let losses = if salvage { self.call(py, ticklake::Database::salvage)? } else { Vec::new() };
        let found = self.call(py, |database| database.verify(&|_, _| ()))?;
        let faults = found.faults.iter().map(ToString::to_string).collect();
        Ok((found.files, found.bytes, faults, [losses, found.notes].concat()))
    }

    /// The result has the fields of a `BackupReport`, in order.
    fn backup(&self, py: Python<'_>, folder: PathBuf) -> PyResult<(usize, u64, usize)> {
        let copied = self.call(py, |database| database.back_up(folder, &|_, _| ()))?;
        Ok((copied.segments, copied.bytes, copied.unchanged))
    }

    /// Each finding is its check, columns, count and example.
    fn check(&self, py: Python<'_>, table: &str, gap: Option<String>, spike: f64) -> PyResult<Vec<Found>> {
        let findings = self.call(py, |database| database.check(table, &CheckOptions { gap, spike }))?;
        Ok(findings
            .into_iter()
            .map(|Finding { check, columns, count, example }| (check, columns, count, example))
            .collect())
    }

    fn tables<'py>(&self, py: Python<'py>) -> PyResult<Vec<Description<'py>>> {
        self.call(py, ticklake::Database::tables)?.into_iter().map(|info| describe(py, info)).collect()
    }

    /// The result has the fields of a `BarReport`, in order.
    fn generate_bars(
        &self,
        py: Python<'_>,
        table: &str,
        dates: Vec<String>,
        only: Vec<String>,
        timeout: Option<Duration>,
    ) -> PyResult<Generated> {
        let options = BarOptions { dates, only, timeout };
        let BarReport { dates, minute_bars, day_bars, current, overtaken } =
            self.call(py, |database| database.generate_bars(table, &options, &|_, _| ()))?;
        Ok((dates, minute_bars, day_bars, current, overtaken))
    }

    /// The result has the fields of a `TierReport`, in order.
    fn tier(
        &self,
        py: Python<'_>,
        since: Option<String>,
        before: Option<String>,
        tables: Vec<String>,
        to: Option<String>,
    ) -> PyResult<Tiered> {
        let options = ticklake::TierOptions { since, before, tables, to };
        let ticklake::TierReport { dates, moved, fault } =
            self.call(py, |database| database.tier(&options, &|_, _| ()))?;
        Ok((dates, moved.rows, moved.bytes_before, moved.bytes_after, fault.map(|fault| fault.to_string())))
    }

    /// The result has the fields of a `PublishReport`, in order.
    fn publish(&self, py: Python<'_>, url: &str) -> PyResult<(usize, usize, u64)> {
        let report = self.call(py, |database| database.publish(url, &|_, _| ()))?;
        Ok((report.files, report.files_sent, report.bytes_sent))
    }

    fn delete_dates(&self, py: Python<'_>, table: &str, dates: Vec<String>) -> PyResult<u64> {
        self.call(py, |database| database.delete_dates(table, &dates))
    }

    fn delete_table(&self, py: Python<'_>, table: &str) -> PyResult<u64> {
        self.call(py, |database| database.delete_table(table))
    }
}

/// The batches of a query that is still running.
#[pyclass(frozen)]
struct Stream(Mutex<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>>);

#[pymethods]
impl Stream {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let batch = call(py, || self.0.lock().unwrap_or_else(PoisonError::into_inner).next().transpose())?;
        let export =
            |batch: RecordBatch| arrow::export(py, batch.schema(), vec![batch])?.call_method0("read_next_batch");
        batch.map(export).transpose()
    }
}

type Found = (&'static str, Vec<String>, u64, String);

#[derive(IntoPyObject)]
struct Report<'py> {
    rows: u64,
    dates: Vec<String>,
    skipped: Vec<String>,
    notes: Vec<String>,
    preview: Option<Bound<'py, PyAny>>,
}

type Tiered = (Vec<String>, u64, u64, u64, Option<String>);

type Generated = (Vec<String>, u64, u64, usize, Vec<String>);

#[derive(IntoPyObject)]
struct Description<'py> {
    name: String,
    columns: Bound<'py, PyDict>,
    time: Option<String>,
    id: Option<String>,
    rows: u64,
    bytes: u64,
    dates: Bound<'py, PyDict>,
    tiers: Bound<'py, PyDict>,
    bars: Bound<'py, PyDict>,
    bar_tables: Vec<String>,
    fault: Option<String>,
}

fn describe(py: Python<'_>, info: TableInfo) -> PyResult<Description<'_>> {
    let TableInfo { table, rows, bytes, dates, bar_tables, fault, .. } = info;
    let bars = dates.iter().filter_map(|on| Some((&on.date, on.bars?.name()))).into_py_dict(py)?;
    let tiers = dates.iter().map(|on| (&on.date, on.tiers.iter().map(ToString::to_string).collect::<Vec<_>>()));
    let tiers = tiers.into_py_dict(py)?;
    let fault = fault.map(|fault| fault.to_string());
    let columns = table.schema.iter().map(|field| (&field.name, field.ty.name())).into_py_dict(py)?;
    let dates = dates.into_iter().map(|on| (on.date, on.rows)).into_py_dict(py)?;
    Ok(Description {
        name: table.name,
        columns,
        time: table.time,
        id: table.id,
        rows,
        bytes,
        dates,
        tiers,
        bars,
        bar_tables,
        fault,
    })
}

/// A request as JSON, to send to a server.
#[pyfunction]
pub(crate) fn request_text(request: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    Ok(read_request(request)?.to_string().into())
}

fn read_request(request: &Bound<'_, PyAny>) -> PyResult<Json> {
    if let Ok(request) = request.cast::<PyDict>() {
        return json::arguments(request).map(Json::Object);
    }
    match request.extract::<&str>() {
        Ok(text) => call(request.py(), || ticklake::parse_request(text)),
        Err(_) => {
            Err(RequestError::new_err(format!("a request is a dict or JSON text, not {}", request.get_type().name()?)))
        }
    }
}

fn read_input(input: &Bound<'_, PyAny>) -> PyResult<Input> {
    if let Ok(bytes) = input.cast::<PyBytes>() {
        return Ok(Input::Bytes("the file".to_owned(), Box::new(std::io::Cursor::new(bytes.as_bytes().to_vec()))));
    }
    match input.cast::<PyCapsule>() {
        Ok(capsule) => Ok(Input::Arrow(Box::new(arrow::import(capsule)?))),
        Err(_) => input.extract().map(Input::Path),
    }
}

fn read_options(options: &Bound<'_, PyDict>) -> PyResult<IngestOptions> {
    let mut options = json::arguments(options)?;
    options.retain(|_, value| !value.is_null());
    serde_json::from_value(options.clone().into()).map_err(|cause| {
        // Serde does not say which option it refused.
        let is_bad =
            |name: &&String| serde_json::from_value::<IngestOptions>(json!({ *name: options[*name] })).is_err();
        RequestError::new_err(format!("{}: {cause}", options.keys().find(is_bad).map_or("options", String::as_str)))
    })
}
