//! REST. A handler that takes a [`Caller`](crate::access::Caller) is reached only with a token, if the server has one.

mod append;
mod body;
mod connection;
mod describe;
mod fragments;
mod guard;
mod openapi;
mod qrest;
mod query;
mod reply;
mod token;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
pub(crate) use body::{read_body, read_request};
use serde_json::json;

use crate::access::Caller;
use crate::failure::{Failure, Fault};
use crate::listener::Listener;
use crate::service::Service;

/// The state of every route.
pub(crate) type Shared = State<Arc<Service>>;

fn routes() -> Router<Arc<Service>> {
    Router::new()
        .merge(crate::console::routes())
        .route("/api/{api}", post(query::answer))
        .route("/api/{api}/explain", post(query::explain))
        .route("/api/getMeta", post(describe::get_meta))
        .route("/tables", get(describe::tables))
        .route("/tables/{table}/rows", post(append::rows))
        .route("/servicegateway/fsi/{api}", post(query::answer_as_kx))
        .route("/fsi/{api}", post(query::answer_as_kx))
        .route("/servicegateway/meta", get(describe::get_meta).post(describe::get_meta))
        .route("/servicegateway/kxi/getMeta", get(describe::get_meta).post(describe::get_meta))
        .route("/auth/realms/{realm}/protocol/openid-connect/token", post(token::grant))
        .route("/executeFunction", post(qrest::execute))
        .route(ticklake::GatewayCall::ROUTE, post(fragments::answer))
        .route("/openapi.json", get(openapi::describe))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
}

/// Answers requests until the server is stopping.
pub(crate) async fn serve(listener: Listener, service: Arc<Service>) {
    let router = routes().fallback(no_route).method_not_allowed_fallback(wrong_method).with_state(service.clone());
    let shared = service.clone();
    let converse = move |connection| connection::converse(connection, router.clone(), shared.clone());
    listener.accept(service, "http", converse).await;
}

async fn health() -> Response {
    reply::json(&json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}))
}

async fn metrics(State(service): Shared, _: Caller) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], service.scrape())
}

async fn no_route(uri: Uri) -> Failure {
    Failure::new(Fault::NotFound, format!("there is no route {}; /openapi.json lists them", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Failure {
    Failure::new(Fault::WrongMethod, format!("{} does not take {method}", uri.path()))
}
