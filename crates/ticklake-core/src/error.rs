//! The one error type.

use std::fmt::{self, Display};
use std::path::Path;

/// A result whose error is Ticklake's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is. This picks the exit status and the Python exception.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request, the settings or an input file was refused. Nothing has changed.
    Invalid,
    /// A stored file is missing, cut short or fails its checksum.
    Damaged,
    /// The operating system failed a read or a write.
    Io,
    /// The caller cancelled the work.
    Cancelled,
    /// The work outlasted its timeout.
    TimedOut,
    /// Something that the work needs is busy or out of reach. The same call may succeed later.
    Unavailable,
    /// A fault in Ticklake.
    Internal,
}

/// What went wrong, in words for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// A refusal of bad input.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// A report that the stored file at `path` cannot be trusted.
    pub fn damaged(path: &Path, why: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, format!("{} is damaged: {why}", path.display()))
    }

    /// A failed read or write of `path`.
    pub fn io(path: &Path, cause: impl Display) -> Self {
        Self::new(ErrorKind::Io, format!("{}: {cause}", path.display()))
    }

    /// A broken invariant.
    pub fn internal(cause: impl Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {cause}"))
    }

    /// Puts the argument, key or place at fault in front of the message.
    #[must_use]
    pub fn about(mut self, subject: impl Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// Offers the candidate nearest to `name`, if one is near enough to be a slip.
    #[must_use]
    pub fn suggest<S: AsRef<str>>(mut self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        const LONGEST_NAME: usize = 200;
        let name: String = name.to_lowercase().chars().take(LONGEST_NAME).collect();
        let distance = |candidate: &S| strsim::osa_distance(&name, &candidate.as_ref().to_lowercase());
        let nearest = candidates.into_iter().min_by_key(distance);
        if let Some(nearest) = nearest.filter(|nearest| distance(nearest) <= (name.chars().count() + 1) / 3) {
            self.message = format!("{}; did you mean \"{}\"?", self.message, nearest.as_ref());
        }
        self
    }

    /// Whose fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_is_suggested() {
        let refuse = |name| Error::invalid("no such column").suggest(name, ["price", "exch"]).about("groupBy");
        assert_eq!(refuse("exhc").to_string(), "groupBy: no such column; did you mean \"exch\"?");
        assert_eq!(refuse("PRICE").to_string(), "groupBy: no such column; did you mean \"price\"?");
        assert_eq!(refuse("volume").to_string(), "groupBy: no such column");
    }
}
