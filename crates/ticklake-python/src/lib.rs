//! The native half of the `ticklake` Python package. `python/ticklake` gives it signatures and documentation.

mod aggregate;
mod arrow;
mod call;
mod cluster;
mod database;
mod json;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: ticklake::Metered<mimalloc::MiMalloc> =
    ticklake::Metered { inner: mimalloc::MiMalloc, release: || mimalloc::collect(true) };

#[pymodule]
mod _ticklake {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::aggregate::aggregate;
    #[pymodule_export]
    use crate::call::RequestError;
    #[pymodule_export]
    use crate::cluster::Worker;
    #[pymodule_export]
    use crate::database::{Database, request_text};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let folders = module.py().import("sys")?.getattr("path")?.try_iter()?;
        ticklake::find_drivers_in(folders.filter_map(|folder| folder.ok()?.extract().ok()).collect());
        Ok(())
    }

    /// Runs a command line, and returns its exit status.
    #[pyfunction]
    fn run(py: Python<'_>, args: Vec<OsString>) -> u8 {
        py.detach(|| ticklake_cli::run(args))
    }
}
