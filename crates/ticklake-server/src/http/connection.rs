//! One HTTP/1.1 connection, and what is done for every request on it.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::{CONNECTION, EXPECT};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;

use super::{guard, read_body};
use crate::access::Peer;
use crate::failure::{Failure, Fault};
use crate::listener::{Connection, LINGER};
use crate::service::Service;

const MOST_HEADER_BYTES: usize = 64 << 10;
/// A body this small is read before anything is decided, so that a refusal leaves the connection ready for another request.
const SMALL_BODY: usize = 64 << 10;

/// No other site may load a reply as a script or an image, or frame it.
const ON_EVERY_REPLY: [(&str, &str); 3] = [
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-frame-options", "DENY"),
];

pub(super) async fn converse(connection: Connection, router: Router, service: Arc<Service>) {
    let Connection { mut link, peer, is_surplus } = connection;
    let (router, service) = (&TowerToHyperService::new(router), &service);
    let respond = service_fn(|request: Request<_>| async move {
        let mut response = match is_surplus {
            true => closing(too_many_connections(service).into_response()),
            false => respond(request.map(Body::new), peer, router, service).await,
        };
        for (name, value) in ON_EVERY_REPLY {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        Ok::<_, Infallible>(response)
    });

    // An HTTP/1.0 reply ends where its connection does, so only a reset tells every client that one was cut short. Closing
    // is a reset until the connection has ended well, and so also if the process is killed.
    link.tcp().set_zero_linger().ok();
    let outcome = {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(service.options.client_timeout);
        let mut serving =
            pin!(http.max_header_size(MOST_HEADER_BYTES).serve_connection(TokioIo::new(&mut link), respond));
        match service.stopping.run_until_cancelled(serving.as_mut()).await {
            Some(outcome) => outcome,
            None => {
                serving.as_mut().graceful_shutdown();
                serving.await
            }
        }
    };
    if outcome.as_ref().is_err_and(|error| !error.is_parse() && !error.is_timeout()) {
        return;
    }
    #[expect(deprecated, reason = "only a linger that is set can block a thread")]
    link.tcp().set_linger(None).ok();
    // Closing with bytes unread would also reset it, and a client that is still sending might never see why it was refused.
    if link.shutdown().await.is_ok() && !outcome.is_err_and(|error| error.is_timeout()) {
        let discard = async { tokio::io::copy(&mut link, &mut tokio::io::sink()).await };
        service.stopping.run_until_cancelled(tokio::time::timeout(LINGER, discard)).await;
    }
}

async fn respond(request: Request, peer: Peer, router: &TowerToHyperService<Router>, service: &Service) -> Response {
    let (mut head, mut body) = request.into_parts();
    let is_small = body.size_hint().upper().is_some_and(|bytes| bytes <= SMALL_BODY as u64);
    let is_read = is_small && !head.headers.contains_key(EXPECT);
    if is_read && !body.is_end_stream() {
        body = match read_body(service, body, SMALL_BODY).await {
            Ok(bytes) => bytes.into(),
            Err(failure) => return closing(failure.into_response()),
        };
    }
    head.extensions.insert(peer);
    let response = match guard::check_site(&head, &service.options) {
        Ok(()) => router.call(Request::from_parts(head, body)).await.into_response(),
        Err(failure) => failure.into_response(),
    };
    if let Some(failure) = response.extensions().get::<Failure>() {
        service.turn_away(peer, failure);
    }
    if is_read || response.status().is_success() { response } else { closing(response) }
}

fn too_many_connections(service: &Service) -> Failure {
    let most = service.options.max_connections;
    Failure::new(Fault::Unavailable, format!("the server has its most connections open, {most}; try again"))
}

fn closing(mut response: Response) -> Response {
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}
