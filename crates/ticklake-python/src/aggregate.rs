//! OneTick's aggregates for `ticklake.otp`, so that it shares their options and defaults with requests.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use ticklake_core::{Error, Expr};
use ticklake_q::{TICK_TIME, with_options};

use crate::call::call;
use crate::json;

/// A call of the aggregate `name` on columns, as the JSON of a plan's expression. `time` is the time column.
#[pyfunction]
pub(crate) fn aggregate(name: &str, columns: Vec<String>, time: &str, options: &Bound<'_, PyDict>) -> PyResult<String> {
    let (py, options) = (options.py(), json::arguments(options)?);
    call(py, || {
        let expr = with_options(name, columns.into_iter().map(Expr::Column).collect(), &options)?;
        let expr = expr.rewrite(&mut |part| (*part == Expr::column(TICK_TIME)).then(|| Expr::column(time)));
        serde_json::to_string(&expr).map_err(Error::internal)
    })
}
