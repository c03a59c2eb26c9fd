//! Why a call has no answer, and the codes that say so.

use ticklake::{Error, ErrorKind};

/// A kind of failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Refused,
    Unauthorized,
    Forbidden,
    NotFound,
    WrongMethod,
    NotAcceptable,
    TooSlow,
    TooLarge,
    TooManyCalls,
    Cancelled,
    Internal,
    Unavailable,
    TimedOut,
}

/// How an outcome is reported.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Codes {
    /// In logs and metrics.
    pub(crate) name: &'static str,
    pub(crate) status: u16,
    /// KX's return code and application code.
    pub(crate) rc: i16,
    pub(crate) ac: i16,
}

impl Codes {
    /// The codes of a fault, or of success.
    pub(crate) fn of(fault: Option<Fault>) -> Self {
        let (name, status, rc, ac) = match fault {
            None => ("answered", 200, 0, 0),
            Some(Fault::Refused) => ("refused", 400, 5, 23),
            Some(Fault::Unauthorized) => ("unauthorized", 401, 10, 0),
            Some(Fault::Forbidden) => ("forbidden", 403, 10, 0),
            Some(Fault::NotFound) => ("not_found", 404, 12, 0),
            Some(Fault::WrongMethod) => ("wrong_method", 405, 12, 0),
            Some(Fault::NotAcceptable) => ("not_acceptable", 406, 5, 23),
            Some(Fault::TooSlow) => ("too_slow", 408, 45, 0),
            Some(Fault::TooLarge) => ("too_large", 413, 5, 23),
            Some(Fault::TooManyCalls) => ("too_many_calls", 429, 10, 0),
            Some(Fault::Cancelled) => ("cancelled", 503, 10, 0),
            Some(Fault::Internal) => ("internal", 500, 10, 0),
            Some(Fault::Unavailable) => ("unavailable", 503, 10, 0),
            Some(Fault::TimedOut) => ("timed_out", 504, 45, 0),
        };
        Self { name, status, rc, ac }
    }
}

/// A fault, and what the caller is told.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) fault: Fault,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let fault = match error.kind() {
            ErrorKind::Invalid => Fault::Refused,
            ErrorKind::TimedOut => Fault::TimedOut,
            ErrorKind::Cancelled => Fault::Cancelled,
            ErrorKind::Unavailable => Fault::Unavailable,
            ErrorKind::Damaged | ErrorKind::Io | ErrorKind::Internal => Fault::Internal,
        };
        Self::new(fault, error.to_string())
    }
}
