//! EasyNetQ, whose dead letter is a new message: a JSON report with the failed one inside.

use base64::prelude::{BASE64_STANDARD, Engine};
use nixie_api::{HeaderType, HeaderValue, Properties, json};
use serde_json::Value as Json;

use super::{Framework, Row};
use crate::message::{Content, Envelope, Table, Value, outgoing::Change};

/// Unwrapping leaves the header that this row knows it by.
const ROW: &str = r#"
name = "easynetq"
recognise = ["x-nixie-easynetq"]
strip = ["x-nixie-easynetq"]
"#;

pub fn framework() -> Framework {
    const CHANGE: &str =
        "Sends the body and the properties inside EasyNetQ's report, without an expiration";
    Framework {
        prepare: |replay| replay.changes.push(Change::Other(CHANGE.into())),
        ..Row::written(ROW).into()
    }
}

pub fn unwrap(content: &Content) -> Option<Content> {
    if !content.envelope.properties.kind.as_deref()?.starts_with("EasyNetQ.SystemMessages.Error") {
        return None;
    }
    let report: Json = serde_json::from_slice(&content.body).ok()?;
    let basic = &report["BasicProperties"];
    let text = |name| basic[name].as_str().filter(|text| !text.is_empty()).map(String::from);
    let number = |name| basic[name].as_u64().filter(|number| *number > 0);
    let properties = Properties {
        content_type: text("ContentType"),
        content_encoding: text("ContentEncoding"),
        delivery_mode: number("DeliveryMode").and_then(|mode| mode.try_into().ok()),
        priority: number("Priority").and_then(|priority| priority.try_into().ok()),
        correlation_id: text("CorrelationId"),
        reply_to: text("ReplyTo"),
        // Its time in the queue is over, as the broker also decides when it dead-letters.
        expiration: None,
        message_id: text("MessageId"),
        timestamp: number("Timestamp"),
        kind: text("Type"),
        user_id: text("UserId"),
        app_id: text("AppId"),
        cluster_id: text("ClusterId"),
    };

    let mut headers = table(&basic["Headers"]);
    headers.set("x-nixie-easynetq", Value::Bool(true));
    for (header, field) in [
        ("x-exception-stacktrace", "Exception"),
        ("x-exception-time", "DateTime"),
        ("x-original-queue", "Queue"),
        ("x-original-exchange", "Exchange"),
        ("x-original-routingKey", "RoutingKey"),
    ] {
        if let Some(text) = report[field].as_str() {
            headers.set(header, text.into());
        }
    }
    let Envelope { exchange, routing_key, .. } = content.envelope.clone();
    Some(Content {
        envelope: Envelope { exchange, routing_key, properties, headers },
        body: body(report["Message"].as_str()?),
    })
}

/// An application may choose base64, and nothing marks that. Its bodies are JSON, which tells.
fn body(message: &str) -> Vec<u8> {
    let is_json =
        |bytes: &Vec<u8>| str::from_utf8(bytes).is_ok_and(|text| json::check(text).is_ok());
    let decoded = BASE64_STANDARD
        .decode(message)
        .ok()
        .filter(|decoded| json::check(message).is_err() && is_json(decoded));
    decoded.unwrap_or_else(|| message.into())
}

fn table(fields: &Json) -> Table {
    let fields = fields.as_object().into_iter().flatten();
    Table(
        fields
            .map(|(name, field)| {
                (name.clone(), value(field).unwrap_or_else(|| (&field["Value"]).into()))
            })
            .collect(),
    )
}

/// From version 8, each header is `{Type, Value}`. Before, it is the bare value.
fn value(field: &Json) -> Option<Value> {
    let (Some(code), inner) = (field["Type"].as_u64(), &field["Value"]) else {
        return Some(field.into());
    };
    let bytes = || BASE64_STANDARD.decode(inner.as_str()?).ok();
    use HeaderType::{Bool, Decimal, F32, F64, I8, I16, I32, I64, Timestamp, U8, U32};
    match code {
        1 => Some(Value::Void),
        2..=12 => {
            let kind =
                [Bool, U8, I8, I16, I32, U32, I64, F32, F64, Decimal, Timestamp][code as usize - 2];
            Value::from_api(&HeaderValue::scalar(kind, inner.to_string())).ok()
        }
        13 => inner.as_str().map(Value::from),
        14 => bytes().map(Value::String),
        15 => inner.as_array()?.iter().map(value).collect::<Option<_>>().map(Value::Array),
        16 => Some(Value::Table(table(inner))),
        17 => bytes().map(Value::Bytes),
        _ => None,
    }
}
