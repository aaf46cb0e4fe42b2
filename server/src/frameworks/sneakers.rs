//! The Maxretry handler of Sneakers and Kicks. It keeps the body, and moves the failure and all the
//! original properties into one JSON header.

use nixie_api::Properties;
use serde_json::Value as Json;

use super::{Framework, Row};
use crate::message::{Content, Envelope, Table, Value, outgoing::Change};

const HEADER: &str = "retry_info";

/// Unwrapping leaves the header that this row knows it by.
const ROW: &str = r#"
name = "sneakers"
recognise = ["x-nixie-sneakers"]
queue_suffixes = ["-error"]
strip = ["x-nixie-sneakers"]
"#;

pub fn framework() -> Framework {
    const CHANGE: &str =
        "Restores the properties and the headers from retry_info, without an expiration";
    Framework {
        prepare: |replay| replay.changes.push(Change::Other(CHANGE.into())),
        ..Row::written(ROW).into()
    }
}

pub fn unwrap(content: &Content) -> Option<Content> {
    let info: Json = serde_json::from_str(&content.envelope.headers.text(HEADER)?).ok()?;
    // After several deaths it is a list, newest first.
    let info = info.get(0).unwrap_or(&info);
    let original = info.get("properties")?;
    let text = |name| original[name].as_str().map(String::from);
    let small = |name| original[name].as_u64().and_then(|number| number.try_into().ok());
    let properties = Properties {
        content_type: text("content_type"),
        content_encoding: text("content_encoding"),
        delivery_mode: small("delivery_mode"),
        priority: small("priority"),
        correlation_id: text("correlation_id"),
        reply_to: text("reply_to"),
        message_id: text("message_id"),
        timestamp: original["timestamp"].as_u64(),
        kind: text("type"),
        user_id: text("user_id"),
        app_id: text("app_id"),
        ..Properties::default()
    };

    let mut headers = match Value::from(&original["headers"]) {
        Value::Table(headers) => headers,
        _ => Table::default(),
    };
    headers.remove_at(HEADER);
    headers.set("x-nixie-sneakers", Value::Bool(true));
    let frames = info["backtrace"].as_array().map(|frames| {
        frames
            .iter()
            .filter_map(Json::as_str)
            .map(|frame| format!("    {frame}\n"))
            .collect::<String>()
    });
    for (header, text) in [
        ("x-exception-type", info["error_class"].as_str()),
        ("x-exception-message", info["error_message"].as_str().or(info["error"].as_str())),
        ("x-exception-stacktrace", frames.as_deref()),
        ("x-exception-time", info["failed_at"].as_str()),
        ("x-original-routingKey", Some(&content.envelope.routing_key)),
    ] {
        if let Some(text) = text {
            headers.set(header, text.into());
        }
    }
    let Envelope { exchange, routing_key, .. } = content.envelope.clone();
    Some(Content {
        envelope: Envelope { exchange, routing_key, properties, headers },
        body: content.body.clone(),
    })
}
