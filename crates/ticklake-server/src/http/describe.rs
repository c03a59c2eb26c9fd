//! The routes that describe the database.

use axum::extract::State;
use axum::response::Response;

use super::{Shared, reply};
use crate::access::Caller;
use crate::api::Api;
use crate::call::Call;
use crate::meta;

pub(super) async fn get_meta(State(service): Shared, caller: Caller) -> Response {
    let mut call = Call::new(&service, caller, Api::GET_META);
    let payload = call.work(meta::get_meta).await;
    reply::envelope(call, payload)
}

pub(super) async fn tables(State(service): Shared, caller: Caller) -> Response {
    let mut call = Call::new(&service, caller, Api::reading("tables"));
    let payload = call.work(meta::tables).await;
    reply::envelope(call, payload)
}
