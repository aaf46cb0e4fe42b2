//! The API's description in OpenAPI 3.1, made from its routes.

mod reference;
mod signature;

use std::sync::LazyLock;

use axum::{Json, response::Response};
use nixie_api::{Exported, Problem, Right};
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

pub use signature::{Description, Input, Signature};

use super::{Need, Route, api_routes, gate::SESSION_COOKIE, media, page, root_routes, route::get};

const INTRODUCTION: &str = "Send `Authorization: Bearer TOKEN`. Times are RFC 3339, and errors are RFC 9457. \
    An unknown field or parameter is an error. Replies may gain fields.";

static DOCUMENT: LazyLock<Value> = LazyLock::new(document);

pub fn routes() -> Vec<Route> {
    vec![
        get("/openapi.json", Need::Nothing, show, "Get this description"),
        get("/docs", Need::Nothing, browse, "Browse this description").giving(&[media::HTML]),
    ]
}

async fn show() -> Json<&'static Value> {
    Json(&DOCUMENT)
}

async fn browse() -> Response {
    page::reply(reference::page(&DOCUMENT).into_string().into())
}

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    // No route's type names the lines of an export.
    schemas.subschema_for::<Exported>();
    let mut paths = json!({});
    for (prefix, routes) in [("", root_routes()), ("/api/v1", api_routes())] {
        for route in routes {
            let (path, method) = (format!("{prefix}{}", route.path), route.method.as_str());
            paths[path][method.to_lowercase()] = operation(&route, &mut schemas);
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Nixie", "version": env!("CARGO_PKG_VERSION"), "description": INTRODUCTION},
        // From this document's own URL, so that it holds under any path of a proxy.
        "servers": [{"url": "../.."}],
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "session": {"type": "apiKey", "in": "cookie", "name": SESSION_COOKIE},
            },
        },
    })
}

fn operation(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let mut description = Description::new(schemas, route.path);
    (route.describe)(&mut description);
    if !route.gives.is_empty() {
        let kinds = route.gives.iter().map(|kind| (*kind, json!({})));
        description.reply("200", "OK", Some(kinds.collect()));
    }
    let problem = description.content::<Problem>(media::PROBLEM);
    description.reply("default", "An error", Some(problem));

    let Description { parameters, body, replies, .. } = description;
    let words = route.path.split(|letter: char| !letter.is_alphanumeric());
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let mut operation = json!({
        "operationId": format!("{}_{}", route.method.as_str().to_lowercase(), words.join("_")),
        "tags": [route.topic],
        "summary": route.summary,
        "description": who_may(route.need),
        "security": match route.need {
            Need::Nothing => json!([]),
            _ => json!([{"token": []}, {"session": []}]),
        },
        "parameters": parameters,
        "responses": replies,
    });
    if let Some(body) = body {
        operation["requestBody"] = body;
    }
    operation
}

fn who_may(need: Need) -> String {
    let holder = |right| match right {
        Right::Role(role) => format!("the role {role}"),
        Right::Unlimited(role) => format!("the role {role}, with no limit to origins"),
    };
    match need {
        Need::Nothing => "Open to anyone.".into(),
        Need::Right(right) => format!("Takes {}.", holder(right)),
        Need::InPerson(right) => format!("Takes {}. An API token will not do.", holder(right)),
        Need::Receipts => "Takes `NIXIE_RECEIPTS_TOKEN`, or the role admin.".into(),
    }
}
