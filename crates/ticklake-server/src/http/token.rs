//! The OAuth endpoint at which KX's scripts trade a client's secret for a token. Here the secret is the token.

use axum::body::Body;
use axum::extract::{Extension, State};
use axum::http::HeaderMap;
use axum::http::header::CACHE_CONTROL;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{Shared, guard, read_body, reply};
use crate::access::Peer;
use crate::failure::{Failure, Fault};

const MOST_FORM_BYTES: usize = 64 << 10;

pub(super) async fn grant(
    State(service): Shared,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let form = read_body(&service, body, MOST_FORM_BYTES).await?;
    let field = |wanted: &str| form_urlencoded::parse(&form).find(|(name, _)| name == wanted).map(|(_, value)| value);
    if field("grant_type").as_deref() != Some("client_credentials") {
        return Err(Failure::new(Fault::Refused, "grant_type: expected client_credentials, in a form"));
    }
    let secret = field("client_secret").map_or_else(|| guard::credentials(&headers).1, String::from);
    // KX's scripts do not escape the secret, so each + of a token in base64 arrives as a space, which no token has.
    let secret = secret.replace(' ', "+");
    service.rights(peer, secret.as_bytes()).await?;
    let token = if service.options.tokens.are_required() { &secret } else { "none" };
    let grant = json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600});
    Ok(([(CACHE_CONTROL, "no-store")], reply::json(&grant)).into_response())
}
