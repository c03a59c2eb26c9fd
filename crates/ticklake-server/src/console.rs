//! The console's files, which are in the binary. They hold no data, so they need no token: the page asks for it.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

/// The page runs only these files, talks only to this server, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

#[derive(Clone, Copy)]
struct File {
    path: &'static str,
    media_type: &'static str,
    bytes: &'static [u8],
    is_gzip: bool,
}

/// Files of the folder `console`, at `/console/`.
macro_rules! files {
    ($($media_type:expr => $($name:literal)+;)+) => {
        [$($(File {
            path: concat!("/console/", $name),
            media_type: $media_type,
            bytes: include_bytes!(concat!("../console/", $name)),
            is_gzip: false,
        }),+),+]
    };
}

const PAGE: File = File { path: "/", media_type: HTML, bytes: include_bytes!("../console/index.html"), is_gzip: false };

const PLOTLY: File = File {
    path: "/console/plotly.js",
    media_type: SCRIPT,
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/plotly.js.gz")),
    is_gzip: true,
};

const PARTS: &[File] = &files! {
    "image/svg+xml" => "logo.svg";
    CSS => "theme.css" "page.css" "request.css" "result.css";
    SCRIPT => "main.js" "dom.js" "json.js" "server.js" "token.js" "theme.js" "tables.js" "log.js";
    SCRIPT => "editor.js" "form.js" "field.js" "apis.js" "starters.js" "snippets.js";
    SCRIPT => "result.js" "grid.js" "chart.js" "series.js" "plot.js";
};

/// The page at `/`, and what it loads.
pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    [PAGE, PLOTLY].iter().chain(PARTS).fold(Router::new(), |router, &file| {
        let tag = format!("\"{:08x}\"", crc32fast::hash(file.bytes));
        router.route(file.path, get(async move |request: HeaderMap| file.reply(&tag, &request)))
    })
}

impl File {
    /// A browser keeps the file, but asks each time whether `tag` still stands for it, so an upgrade shows at once.
    fn reply(self, tag: &str, request: &HeaderMap) -> Response {
        let headers = [
            (CONTENT_TYPE, self.media_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-cache"),
            (ETAG, tag),
        ];
        match request.get(IF_NONE_MATCH).is_some_and(|held| held == tag) {
            true => (StatusCode::NOT_MODIFIED, headers).into_response(),
            false => (headers, self.is_gzip.then_some([(CONTENT_ENCODING, "gzip")]), self.bytes).into_response(),
        }
    }
}
