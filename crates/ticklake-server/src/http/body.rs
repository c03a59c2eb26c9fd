//! Reading a request's body, within bounds on its size, its pace, and the memory of all calls.

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::Value as Json;
use ticklake::{Claim, Error};
use tokio::time::Instant;

use crate::failure::{Failure, Fault};
use crate::service::Service;

/// The largest JSON request: room for a list of several hundred thousand ids.
pub(super) const MOST_REQUEST_BYTES: usize = 8 << 20;
/// How many times the size of its text a parsed request can be: `0,` becomes a value of 72 bytes.
pub(super) const PARSED_GROWTH: usize = 40;
/// A longer request is parsed where it delays no other connection.
const QUICK_TO_PARSE: usize = 64 << 10;

/// Bytes that count as the server's memory for as long as they are kept.
struct Claimed {
    bytes: Vec<u8>,
    claim: Claim,
}

impl AsRef<[u8]> for Claimed {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The whole of a body of at most `limit` bytes.
pub(crate) async fn read_body(service: &Service, body: Body, limit: usize) -> Result<Bytes, Failure> {
    let check_size = |bytes: u64| match bytes <= limit as u64 {
        true => Ok(bytes as usize),
        false => Err(Failure::new(Fault::TooLarge, format!("the body is over this route's limit of {limit} bytes"))),
    };
    // Room that is reserved costs nothing until it is written to, so only what has come is claimed.
    let bytes = Vec::with_capacity(check_size(body.size_hint().lower())?);
    let (mut read, began) = (Claimed { bytes, claim: service.memory.claim() }, Instant::now());
    let mut chunks = body.into_data_stream();
    loop {
        let chunk = tokio::time::timeout(service.options.patience(began, read.bytes.len()), chunks.next()).await;
        let chunk = chunk.map_err(|_| Failure::new(Fault::TooSlow, "the body did not arrive in time"))?;
        let Some(chunk) = chunk else { return Ok(Bytes::from_owner(read)) };
        let chunk = chunk.map_err(|cause| Error::invalid(format!("the body cannot be read: {cause}")))?;
        read.claim.raise_to(check_size((read.bytes.len() + chunk.len()) as u64)?)?;
        read.bytes.extend_from_slice(&chunk);
    }
}

/// A body as a JSON request, whatever its `Content-Type` says. An empty one is `{}`. The claim is to be kept while the
/// request is.
pub(crate) async fn read_request(service: &Service, body: Body) -> Result<(Json, Claim), Failure> {
    let bytes = read_body(service, body, MOST_REQUEST_BYTES).await?;
    let claim = service.memory.claim();
    claim.raise_to(bytes.len() * PARSED_GROWTH)?;
    let text =
        std::str::from_utf8(&bytes).map_err(|cause| Error::invalid(format!("the request is not UTF-8: {cause}")))?;
    let request = match text.len() {
        0 => Json::Object(Default::default()),
        1..=QUICK_TO_PARSE => ticklake::parse_request(text)?,
        _ => tokio::task::block_in_place(|| ticklake::parse_request(text))?,
    };
    Ok((request, claim))
}
