//! Whom a request is taken from: no page of another site, and no one without the token.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Options;
use crate::access::Caller;
use crate::failure::{Failure, Fault};
use crate::service::Service;

/// Refuses what a browser sends for another site's page.
///
/// Such a page gives itself away by `Origin`, unless its site has pointed its own name at this machine. Then `Host` does.
/// A server with a token takes any name, since that page has no token, and users reach it by names that it cannot know.
pub(super) fn check_site(head: &Parts, options: &Options) -> Result<(), Failure> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
    let is_allowed = |name: &str| options.hosts.iter().any(|host| host.eq_ignore_ascii_case(name));
    let host = head.headers.get(HOST).map(text);
    if let Some(host) = host.as_ref().filter(|_| !options.tokens.are_required()) {
        let is_ours = |name: &str| {
            name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || is_allowed(name)
        };
        if !is_allowed(host) && !host.parse().is_ok_and(|host: Authority| is_ours(host.host())) {
            let why =
                format!("Host: \"{host}\" is not a name of this server; use localhost, or give it to --allow-host");
            return Err(Failure::new(Fault::Forbidden, why));
        }
    }
    let Some(origin) = head.headers.get(ORIGIN).map(text) else { return Ok(()) };
    match origin.split_once("://") {
        Some((_, site)) if host.as_deref() == Some(site) || is_allowed(site) => Ok(()),
        _ => Err(Failure::new(Fault::Forbidden, format!("Origin: pages from \"{origin}\" may not use this server"))),
    }
}

/// The user and the secret in `Authorization`, as Bearer or Basic. What is not given is empty.
pub(super) fn credentials(headers: &HeaderMap) -> (String, String) {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match given.map(|(scheme, rest)| (scheme, rest.trim())) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => (String::new(), token.to_owned()),
        Some((scheme, pair)) if scheme.eq_ignore_ascii_case("basic") => {
            let pair = BASE64_STANDARD.decode(pair).unwrap_or_default();
            let pair = String::from_utf8_lossy(&pair);
            pair.split_once(':').map(|(user, secret)| (user.to_owned(), secret.to_owned())).unwrap_or_default()
        }
        _ => Default::default(),
    }
}

impl FromRequestParts<Arc<Service>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(head: &mut Parts, service: &Arc<Service>) -> Result<Self, Failure> {
        let (user, secret) = credentials(&head.headers);
        let peer = *head.extensions.get().expect("the connection adds it to every request");
        Ok(Self { rights: service.rights(peer, secret.as_bytes()).await?, user, peer })
    }
}
