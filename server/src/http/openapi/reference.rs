//! The description as a page for people.

use std::collections::BTreeMap;

use maud::{Html, html};
use serde_json::Value;

use crate::http::page;

pub fn page(document: &Value) -> Html {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for (path, methods) in entries(&document["paths"]) {
        for (method, operation) in entries(methods) {
            let name = format!("{} {path}", method.to_uppercase());
            topics.entry(text(&operation["tags"][0])).or_default().push((name, operation));
        }
    }
    let anchor = |topic: &str| topic.to_lowercase().replace(' ', "-");
    html! {
        (page::opening("Nixie's API"))
        p { (prose(&document["info"]["description"])) " For programs: " a href="openapi.json" { "openapi.json" } "." }
        nav {
            @for topic in topics.keys().chain([&"Types"]) { a href={ "#" (anchor(topic)) } { (topic) } " " }
        }
        @for (topic, routes) in &topics {
            h2 id=(anchor(topic)) { (topic) }
            @for (name, operation) in routes { (route(name, operation)) }
        }
        h2 #types { "Types" }
        @for (name, schema) in entries(&document["components"]["schemas"]) {
            h3 id=(name) { (name) }
            p.muted { (prose(&schema["description"])) }
            (definition(schema))
        }
    }
}

fn route(name: &str, operation: &Value) -> Html {
    let content = |of: &Value| {
        html! { @for (kind, media) in entries(&of["content"]) {
            @if media["schema"].is_object() { (type_of(&media["schema"])) ", as " } code { (kind) } " "
        } }
    };
    let body = &operation["requestBody"];
    html! {
        details id=(text(&operation["operationId"])) {
            summary { code { (name) } " " span { (prose(&operation["summary"])) } }
            p.muted { (prose(&operation["description"])) }
            table {
                @for parameter in items(&operation["parameters"]) {
                    (field(text(&parameter["name"]), &parameter["schema"], parameter["required"] == true))
                }
                @if body.is_object() {
                    tr { td.wide { "Body" @if body["required"] == false { span.muted { " optional" } } } td colspan="2" { (content(body)) } }
                }
                @for (status, reply) in entries(&operation["responses"]) {
                    tr { td.wide { @if status != "default" { (status) " " } (text(&reply["description"])) } td colspan="2" { (content(reply)) } }
                }
            }
        }
    }
}

fn definition(schema: &Value) -> Html {
    let is_required = |name: &str| items(&schema["required"]).any(|required| required == name);
    html! {
        @if schema["properties"].is_object() {
            table { @for (name, property) in entries(&schema["properties"]) { (field(name, property, is_required(name))) } }
        } @else if schema["oneOf"].is_array() {
            ul { @for choice in items(&schema["oneOf"]) { li { (type_of(choice)) " " span.muted { (prose(&choice["description"])) } } } }
        } @else {
            p { (type_of(schema)) }
        }
    }
}

fn field(name: &str, schema: &Value, is_required: bool) -> Html {
    html! {
        tr {
            td.wide { code { (name) } @if is_required { span.muted { " required" } } }
            td.wide { (type_of(schema)) }
            td { (prose(&schema["description"])) }
        }
    }
}

fn type_of(schema: &Value) -> Html {
    let either = |choices: Vec<Html>| {
        html! { @for (index, choice) in choices.into_iter().enumerate() { @if index > 0 { " or " } (choice) } }
    };
    let literal = |value: &Value| html! { code { (value.to_string()) } };
    html! {
        @if let Some((_, name)) = text(&schema["$ref"]).rsplit_once('/') {
            a href={ "#" (name) } { (name) }
        } @else if schema["anyOf"].is_array() {
            (either(items(&schema["anyOf"]).map(type_of).collect()))
        } @else if schema["enum"].is_array() {
            (either(items(&schema["enum"]).map(literal).collect()))
        } @else if let Some(value) = schema.get("const") {
            (literal(value))
        } @else if let Some(item) = schema.get("items") {
            "list of " (type_of(item))
        } @else if let Some(value) = schema.get("additionalProperties").filter(|value| value.is_object()) {
            "map to " (type_of(value))
        } @else if schema["properties"].is_object() {
            "{ " @for (name, property) in entries(&schema["properties"]) { code { (name) } ": " (type_of(property)) "; " } "}"
        } @else {
            @match &schema["type"] {
                Value::String(kind) => (kind),
                Value::Array(kinds) => (either(kinds.iter().map(|kind| html! { (text(kind)) }).collect())),
                _ => "any JSON",
            }
            @if schema["format"] == "date-time" { " (time)" }
        }
    }
}

/// Backticks mark code.
fn prose(value: &Value) -> Html {
    html! { @for (index, part) in text(value).split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
