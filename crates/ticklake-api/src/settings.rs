//! A database's `ticklake.toml`.

use std::path::Path;

use ticklake_core::{Error, Result};

/// A database's settings. The default is those of an empty file.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Settings {}

impl Settings {
    /// Reads the text of the file at `path`.
    ///
    /// # Errors
    /// If the text is not TOML.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        text.parse::<toml::Table>().map_err(|cause| Error::invalid(cause.message()).about(path.display()))?;
        Ok(Self {})
    }
}
