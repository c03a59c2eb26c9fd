//! The route at which a gateway calls this server as a back end.
//!
//! Once the token is accepted and the body read, the status is 200. The answer carries its own end or failure, and has a
//! heartbeat whenever a second passes with nothing else to send.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::Map;
use ticklake::{Claim, Error, ErrorKind, GatewayCall, Pieces};

use super::body::{MOST_REQUEST_BYTES, PARSED_GROWTH};
use super::reply::{self, Portion};
use super::{Shared, read_body};
use crate::access::Caller;
use crate::api::Api;
use crate::call::Call;
use crate::failure::{Failure, Fault};

const BEAT_EVERY: Duration = Duration::from_secs(1);
/// A plan spells an id in this many times the bytes that its request did, and may list it for several tables.
const PLAN_GROWTH: usize = 16;

/// What is still to be answered.
enum Work {
    Body(Bytes),
    Rest(Pieces),
}

pub(super) async fn answer(State(service): Shared, caller: Caller, body: Body) -> Response {
    let mut call = Call::new(&service, caller, Api::reading("fragment"));
    let claim = service.memory.claim();
    let read = async {
        call.admit()?;
        let body = read_body(&service, body, MOST_REQUEST_BYTES * PLAN_GROWTH).await?;
        claim.raise_to(body.len() * PARSED_GROWTH / 4)?;
        Ok(body)
    };
    let body = match read.await {
        Ok(body) => body,
        Err(failure) => return reply::envelope(call, Err(failure)),
    };
    let portions = stream::unfold(Some((call, claim, Work::Body(body))), |state| async { Some(step(state?).await) });
    let with_beats = stream::unfold(Box::pin(portions), |mut portions| async {
        let beat = || Some(vec![Bytes::from_static(GatewayCall::HEARTBEAT)]);
        let ready = tokio::time::timeout(BEAT_EVERY, portions.next()).await.unwrap_or_else(|_| beat())?;
        Some((stream::iter(ready), portions))
    });
    let body = Body::from_stream(with_beats.flatten().map(Ok::<_, Infallible>));
    ([(CONTENT_TYPE, "application/octet-stream")], body).into_response()
}

/// The next pieces of an answer, and what is needed for more, unless the call is finished.
async fn step((mut call, claim, work): (Call, Claim, Work)) -> (Vec<Bytes>, Option<(Call, Claim, Work)>) {
    match portion(&mut call, work).await {
        Ok(Portion { ready, rest: Some(rest) }) => (ready, Some((call, claim, Work::Rest(rest)))),
        Ok(Portion { ready, rest: None }) => {
            call.finish(None);
            (ready, None)
        }
        Err(failure) => {
            call.finish(Some(&failure));
            let kind = match failure.fault {
                Fault::Refused => ErrorKind::Invalid,
                Fault::TimedOut => ErrorKind::TimedOut,
                _ => ErrorKind::Unavailable,
            };
            (vec![GatewayCall::failure(&Error::new(kind, failure.message))], None)
        }
    }
}

async fn portion(call: &mut Call, work: Work) -> Result<Portion, Failure> {
    let asked = match work {
        Work::Rest(rest) => return call.work(|_| Portion::of(rest)).await,
        Work::Body(body) => call.work(move |_| GatewayCall::read(&body)).await?,
    };
    if let Some(timeout) = asked.timeout() {
        let milliseconds = i64::try_from(timeout.as_millis()).unwrap_or(i64::MAX).max(1);
        call.follow(&Map::from_iter([("timeout".to_owned(), milliseconds.into())]))?;
    }
    call.work(move |database| Portion::of(database.answer_gateway(asked)?)).await
}
