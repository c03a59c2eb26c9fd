//! `/api/<api>` and KX's routes to the same APIs.

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::response::Response;
use bytes::Bytes;
use serde_json::{Value as Json, json};
use ticklake::{Answer, Format};

use super::reply::{self, JSON, Portion};
use super::{Shared, read_request};
use crate::access::Caller;
use crate::api::Api;
use crate::call::Call;
use crate::failure::{Failure, Fault};
use crate::meta;

/// What `Accept` may ask for. The first that a range matches is the one given.
pub(super) const MEDIA_TYPES: [(&str, Format); 4] = [
    (JSON, Format::Json),
    ("text/csv; charset=utf-8", Format::Csv),
    ("application/vnd.apache.arrow.stream", Format::Arrow),
    ("application/vnd.apache.parquet", Format::Parquet),
];

type Name = Result<Path<String>, PathRejection>;

fn find(name: Name) -> Result<Api, Failure> {
    Api::find(&name.map_err(|rejection| Failure::new(Fault::NotFound, rejection.body_text()))?)
}

/// Answers in the format that the client accepts. In JSON the header also has `columns`, since rows do not say their types.
pub(super) async fn answer(
    State(service): Shared,
    caller: Caller,
    name: Name,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let (api, (media_type, format)) = (find(name)?, negotiate(&headers)?);
    let mut call = Call::new(&service, caller, api);
    let first = match format {
        Format::Json => in_envelope(&mut call, body, true).await,
        _ => start(&mut call, body, move |answer| Portion::of(answer.encode(format)?)).await,
    };
    Ok(reply::answer(call, media_type, first))
}

/// Answers as KX does, in JSON whatever the client accepts.
pub(super) async fn answer_as_kx(
    State(service): Shared,
    caller: Caller,
    name: Name,
    body: Body,
) -> Result<Response, Failure> {
    let mut call = Call::new(&service, caller, find(name)?);
    let first = in_envelope(&mut call, body, false).await;
    Ok(reply::answer(call, JSON, first))
}

/// Describes what a request would read and do.
pub(super) async fn explain(
    State(service): Shared,
    caller: Caller,
    name: Name,
    body: Body,
) -> Result<Response, Failure> {
    let (api, mut call) = (find(name)?, Call::new(&service, caller, Api::reading("explain")));
    let payload = async {
        let (request, _memory) = read_request(&service, body).await?;
        call.describe(&request)?;
        call.work(move |database| Ok(json!([{"plan": database.explain(api.name, &request)?}]))).await
    };
    let payload = payload.await;
    Ok(reply::envelope(call, payload))
}

async fn start<T: Send + 'static>(
    call: &mut Call,
    body: Body,
    read: impl FnOnce(Answer) -> ticklake::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    call.admit()?;
    let (request, _memory) = read_request(call.service(), body).await?;
    call.query(request, read).await
}

async fn in_envelope(call: &mut Call, body: Body, with_columns: bool) -> Result<Portion, Failure> {
    let read = move |answer: Answer| {
        let columns: Option<Json> = with_columns.then(|| meta::columns(answer.columns()));
        Ok((columns, Portion::of(Box::new(answer.encode(Format::Json)?.chain([Ok(Bytes::from("}\n"))])))?))
    };
    let (columns, rows) = start(call, body, read).await?;
    let mut header = call.header().clone();
    header.echoed.extend(columns.map(|columns| ("columns".to_owned(), columns)));
    let header = serde_json::to_string(&header).expect("its keys are all text");
    Ok(rows.after(format!("{{\"header\":{header},\"payload\":")))
}

/// The media type that `Accept` weighs highest. Of equals, one that is named beats a wildcard, and then the first wins.
fn negotiate(headers: &HeaderMap) -> Result<(&'static str, Format), Failure> {
    let accept = headers.get(ACCEPT).map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase());
    let Some(accept) = accept.filter(|accept| !accept.trim().is_empty()) else { return Ok(MEDIA_TYPES[0]) };
    let offer = |range: &str| {
        let mut parts = range.split(';').map(str::trim);
        let name = parts.next()?;
        let weight = parts.find_map(|part| part.strip_prefix("q=")?.parse::<f32>().ok()).unwrap_or(1.0);
        let family = name.strip_suffix('*').map(|family| family.trim_start_matches("*/"));
        let matches =
            |known: &str| family.map_or(known.split(';').next() == Some(name), |family| known.starts_with(family));
        let media = MEDIA_TYPES.into_iter().find(|(known, _)| matches(known)).filter(|_| weight > 0.0)?;
        Some((((weight * 1000.0) as u32, family.is_none()), media))
    };
    accept.rsplit(',').filter_map(offer).max_by_key(|(rank, _)| *rank).map(|(_, media)| media).ok_or_else(|| {
        let known = MEDIA_TYPES.map(|(known, _)| known).join(", ");
        Failure::new(Fault::NotAcceptable, format!("Accept: \"{accept}\" has none of {known}"))
    })
}
