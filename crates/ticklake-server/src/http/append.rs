//! `POST /tables/<table>/rows`.

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, RawQuery, State};
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value as Json, json};
use ticklake::{AppendOptions, Appended, Error, IngestOptions, Result, Rows};

use super::{Shared, read_body, reply};
use crate::access::Caller;
use crate::api::Api;
use crate::call::Call;
use crate::failure::{Failure, Fault};

/// Some million rows. More is a file, for an ingest.
const MOST_BODY_BYTES: usize = 128 << 20;

/// The options of an ingest that the query string may give. A preset is not one, since it can name a file of the server's.
const PARAMETERS: [&str; 7] = ["time", "time_format", "date", "tz", "id", "id_value", "type"];

/// Appends the body's rows. Their first bytes tell their format, whatever `Content-Type` says.
pub(super) async fn rows(
    State(service): Shared,
    caller: Caller,
    table: Result<Path<String>, PathRejection>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let Path(table) = table.map_err(|rejection| Failure::new(Fault::NotFound, rejection.body_text()))?;
    let mut call = Call::new(&service, caller, Api::writing("append"));
    let payload = async {
        call.admit()?;
        let options = AppendOptions { key: key(&headers)?, reading: reading(&query.unwrap_or_default())? };
        call.describe(&json!({"table": table, "key": options.key}))?;
        let rows = Rows::Bytes(read_body(&service, body, MOST_BODY_BYTES).await?);
        let Appended { rows, is_repeat } = call.work(move |database| database.append(&table, rows, &options)).await?;
        Ok(json!([{"rows": rows, "repeat": is_repeat}]))
    };
    let payload = payload.await;
    Ok(reply::envelope(call, payload))
}

fn key(headers: &HeaderMap) -> Result<Option<String>> {
    let key = headers.get("idempotency-key").map(|key| String::from_utf8(key.as_bytes().to_vec()));
    key.transpose().map_err(|_| Error::invalid("Idempotency-Key: it is not UTF-8 text"))
}

fn reading(query: &str) -> Result<IngestOptions> {
    let mut options = json!({});
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "type" => {
                let refusal = || Error::invalid(format!("type: \"{value}\" is not COLUMN=TYPE, such as size=float"));
                let (column, ty) = value.rsplit_once('=').ok_or_else(refusal)?;
                options["types"][column] =
                    ty.parse::<ticklake::Type>().map_err(|error| error.about("type"))?.name().into();
            }
            name if PARAMETERS.contains(&name) => options[name] = Json::from(value),
            name => {
                let refusal = format!("\"{name}\" is not one of the parameters {}", PARAMETERS.join(", "));
                return Err(Error::invalid(refusal).suggest(name, PARAMETERS));
            }
        }
    }
    serde_json::from_value(options).map_err(|cause| Error::invalid(format!("the query string: {cause}")))
}
