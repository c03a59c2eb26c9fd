//! Replies: KX's envelope, and answers of any size.
//!
//! An answer is held back until it is complete or large, so a small one has a length, and an early failure has its status.
//! A large one is computed only as its client reads. If it fails then, its connection is reset before the body's end.

use std::io;

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::Value as Json;
use ticklake::{Pieces, Result};

use crate::call::Call;
use crate::failure::{Codes, Failure, Fault};
use crate::header::Header;

pub(crate) const JSON: &str = "application/json";
/// The reply's `corr`, by which the query log says why a body was cut short.
const CORR: &str = "ticklake-corr";
/// How much of an answer is computed before any is sent, and then at a time.
const PORTION_BYTES: usize = 1 << 20;

#[derive(Serialize)]
struct Envelope<'a> {
    header: &'a Header,
    payload: &'a Json,
}

pub(crate) fn json(value: &impl Serialize) -> Response {
    let text = serde_json::to_vec(value).expect("its keys are all text");
    ([(CONTENT_TYPE, HeaderValue::from_static(JSON))], text).into_response()
}

/// Finishes a call, and replies with its payload or its failure in the envelope.
pub(crate) fn envelope(call: Call, outcome: Result<Json, Failure>) -> Response {
    match outcome {
        Ok(payload) => json(&Envelope { header: &call.finish(None), payload: &payload }),
        Err(failure) => refusal(&call.finish(Some(&failure)), failure.fault),
    }
}

fn refusal(header: &Header, fault: Fault) -> Response {
    with_status(json(&Envelope { header, payload: &Json::Array(Vec::new()) }), fault)
}

/// Gives a reply a fault's status, and the headers that go with that.
pub(super) fn with_status(mut response: Response, fault: Fault) -> Response {
    *response.status_mut() = StatusCode::from_u16(Codes::of(Some(fault)).status).expect("it is a status");
    let header = match fault {
        Fault::Unauthorized => Some((WWW_AUTHENTICATE, "Bearer")),
        Fault::TooManyCalls | Fault::Unavailable => Some((RETRY_AFTER, "1")),
        _ => None,
    };
    response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// The reply to a request that never became a call. The failure goes with it, for the connection to log.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = refusal(&Header::new("").failed(&self), self.fault);
        response.extensions_mut().insert(self);
        response
    }
}

/// The next bytes of an answer, and the means to compute the rest.
pub(crate) struct Portion {
    pub(super) ready: Vec<Bytes>,
    pub(super) rest: Option<Pieces>,
}

impl Portion {
    /// Computes a portion. This is work, for [`Call::work`] or [`Call::query`].
    pub(crate) fn of(mut pieces: Pieces) -> Result<Self> {
        let (mut ready, mut bytes) = (Vec::new(), 0);
        while bytes < PORTION_BYTES {
            let Some(piece) = pieces.next().transpose()? else { return Ok(Self { ready, rest: None }) };
            bytes += piece.len();
            ready.push(piece);
        }
        Ok(Self { ready, rest: Some(pieces) })
    }

    /// Puts bytes in front.
    pub(super) fn after(mut self, opening: impl Into<Bytes>) -> Self {
        self.ready.insert(0, opening.into());
        self
    }
}

/// Replies with an answer that begins with `first`, and finishes the call once all of it is computed.
pub(crate) fn answer(call: Call, media_type: &'static str, first: Result<Portion, Failure>) -> Response {
    let corr = call.header().corr.to_string();
    let body = match first {
        Err(failure) => return envelope(call, Err(failure)),
        Ok(Portion { ready, rest: None }) => {
            call.finish(None);
            Body::from(ready.concat())
        }
        Ok(Portion { ready, rest }) => {
            let later = stream::try_unfold((call, rest), |(mut call, rest)| async move {
                let Some(rest) = rest else {
                    call.finish(None);
                    return Ok(None);
                };
                match call.work(|_| Portion::of(rest)).await {
                    Ok(Portion { ready, rest }) => Ok(Some((ready, (call, rest)))),
                    Err(failure) => Err(io::Error::other(call.finish(Some(&failure)).ai)),
                }
            });
            let portions = stream::iter([Ok(ready)]).chain(later);
            Body::from_stream(portions.map_ok(|ready| stream::iter(ready).map(Ok::<_, io::Error>)).try_flatten())
        }
    };
    ([(CONTENT_TYPE, media_type)], [(CORR, corr)], body).into_response()
}
