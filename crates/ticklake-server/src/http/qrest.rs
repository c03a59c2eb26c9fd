//! qREST's one route, through which TorQ offers `getdata`.

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use bytes::Bytes;
use serde_json::{Value as Json, json};
use ticklake::{Answer, Error, Format, time};

use super::reply::{self, JSON, Portion};
use super::{Shared, read_request};
use crate::access::Caller;
use crate::api::Api;
use crate::call::Call;
use crate::failure::{Failure, Fault};

pub(super) async fn execute(State(service): Shared, caller: Caller, body: Body) -> Response {
    let received = time::now();
    let read = async {
        let (request, memory) = read_request(&service, body).await?;
        Ok::<_, Failure>((function(request)?, memory))
    };
    let ((api, arguments), _memory) = match read.await {
        Ok(read) => read,
        Err(failure) => {
            let mut response = failed(received, &failure);
            response.extensions_mut().insert(failure);
            return response;
        }
    };

    let mut call = Call::new(&service, caller, api);
    let read = move |answer: Answer| {
        let closing = std::iter::once_with(move || {
            let (asked, answered) = (iso(received), iso(time::now()));
            Ok(Bytes::from(format!(r#","requestTime":"{asked}","responseTime":"{answered}","success":true}}]"#)))
        });
        Portion::of(Box::new(answer.encode(Format::Json)?.chain(closing)))
    };
    match call.query(arguments, read).await {
        Ok(rows) => reply::answer(call, JSON, Ok(rows.after(r#"[{"result":"#))),
        Err(failure) => {
            call.finish(Some(&failure));
            failed(received, &failure)
        }
    }
}

/// The API that a request names, and its arguments.
fn function(mut request: Json) -> Result<(Api, Json), Failure> {
    let api = match request.get("function_name").and_then(Json::as_str) {
        Some(".dataaccess.qrest") => Api::GET_DATA,
        Some(name) => Api::find(name)?,
        None => return Err(Error::invalid("function_name is required, such as \".dataaccess.qrest\"").into()),
    };
    Ok((api, request.get_mut("arguments").map_or_else(|| json!({}), Json::take)))
}

/// qREST's clients look at `success`, and expect status 200 for a function that fails. Overload keeps its status, so that
/// proxies and retries see it.
fn failed(received: i64, failure: &Failure) -> Response {
    let result = format!("error: {}", failure.message);
    let response = reply::json(
        &json!([{"result": result, "requestTime": iso(received), "responseTime": iso(time::now()), "success": false}]),
    );
    match failure.fault {
        Fault::Refused | Fault::NotFound | Fault::TimedOut => response,
        fault => reply::with_status(response, fault),
    }
}

fn iso(at: i64) -> String {
    time::show_timestamp(at) + "Z"
}
