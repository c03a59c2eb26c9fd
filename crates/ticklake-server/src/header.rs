//! KX's header, which comes with every reply.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};
use ticklake::time;
use uuid::Uuid;

use crate::failure::{Codes, Failure};

/// What a reply says about its call.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Header {
    pub(crate) rc: i16,
    pub(crate) ac: i16,
    /// The message of a failure. It is empty otherwise.
    pub(crate) ai: String,
    /// The API, as its vendor names it.
    pub(crate) api: &'static str,
    #[serde(serialize_with = "hyphenated")]
    pub(crate) corr: Uuid,
    /// The caller's own name for the call, or else `corr`.
    pub(crate) log_corr: String,
    /// When the call arrived.
    #[serde(rename = "rcvTS", serialize_with = "timestamp")]
    pub(crate) received: i64,
    /// The caller's options whose names start with `app`.
    #[serde(flatten)]
    pub(crate) echoed: Map<String, Json>,
}

impl Header {
    /// The header of a call that arrives now, and succeeds.
    pub(crate) fn new(api: &'static str) -> Self {
        let corr = uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid();
        let (ai, log_corr, received) = (String::new(), corr.to_string(), time::now());
        Self { rc: 0, ac: 0, ai, api, corr, log_corr, received, echoed: Map::new() }
    }

    /// The same header, for a call that failed.
    pub(crate) fn failed(self, failure: &Failure) -> Self {
        let Codes { rc, ac, .. } = Codes::of(Some(failure.fault));
        Self { rc, ac, ai: failure.message.clone(), ..self }
    }
}

fn hyphenated<S: Serializer>(corr: &Uuid, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(corr)
}

fn timestamp<S: Serializer>(at: &i64, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&time::show_timestamp(*at))
}
