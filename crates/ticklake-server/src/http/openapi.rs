//! `/openapi.json`. The file beside this one has the fixed routes and a description of each argument. The routes of the
//! APIs, and which arguments each takes, come from the dialects themselves.

use std::sync::LazyLock;

use axum::response::Response;
use serde_json::{Map, Value as Json, json};

use super::query::MEDIA_TYPES;
use super::reply::{self, JSON};
use crate::api::Api;

static DOCUMENT: LazyLock<Json> = LazyLock::new(document);

pub(super) async fn describe() -> Response {
    reply::json(&*DOCUMENT)
}

fn document() -> Json {
    let mut document: Json = serde_json::from_str(include_str!("openapi.json")).expect("it is JSON");
    let mut take = |key| document.as_object_mut().and_then(|parts| parts.shift_remove(key)).unwrap_or_default();
    let (apis, arguments) = (take("x-apis"), take("x-arguments"));
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    for api in Api::all() {
        let (name, about) = (api.name, &apis[api.name]);
        let properties: Map<_, _> =
            api.arguments().into_iter().map(|name| (name.into(), arguments[name].clone())).collect();
        document["components"]["schemas"][name] = json!({"type": "object", "properties": properties, "required": about["required"], "additionalProperties": false});

        let mut add = |path: String, tag: &str, id: String, summary: &Json, answer: Json| {
            let request =
                json!({"schema": {"$ref": format!("#/components/schemas/{name}")}, "example": about["example"]});
            document["paths"][path] = json!({"post": {
                "tags": [tag], "operationId": id, "summary": summary,
                "requestBody": {"required": true, "content": {JSON: request}},
                "responses": {"200": answer, "default": {"$ref": "#/components/responses/Failure"}},
            }});
        };
        let envelope = || json!({"$ref": "#/components/responses/Rows"});
        add(format!("/api/{name}"), "APIs", name.into(), &about["summary"], in_any_format());
        if ticklake::APIS.contains(&name) {
            let summary = format!("What a request to {name} would read and skip").into();
            add(format!("/api/{name}/explain"), "Explaining", format!("{name}Explained"), &summary, envelope());
        }
        if api.vendor_name == format!(".fsi.{name}") {
            add(format!("/servicegateway/fsi/{name}"), "KX", format!("{name}AsKx"), &about["summary"], envelope());
        }
    }
    document
}

fn in_any_format() -> Json {
    let content = |media_type| match media_type {
        JSON => json!({"schema": {"$ref": "#/components/schemas/Envelope"}}),
        _ => json!({}),
    };
    let content: Map<_, _> = MEDIA_TYPES.iter().map(|(name, _)| (name.to_string(), content(name))).collect();
    json!({"description": "The rows, in the format that Accept asks for", "content": content})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_api_and_argument_is_described() {
        for api in Api::all() {
            assert!(DOCUMENT["paths"][format!("/api/{}", api.name)]["post"]["summary"].is_string(), "{}", api.name);
            assert!(!api.arguments().is_empty(), "{}", api.name);
            for name in api.arguments() {
                let argument = &DOCUMENT["components"]["schemas"][api.name]["properties"][name];
                assert!(argument["description"].is_string(), "{}: {name}", api.name);
            }
        }
    }
}
