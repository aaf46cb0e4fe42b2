//! The broker's own account of a dead letter: the `x-death` header.

use std::borrow::Cow;

use nixie_api::Timestamp;

use super::time;
use crate::message::{Envelope, Value, facts::Facts, short};

pub const NAME: &str = "rabbitmq";
/// The reason of a message that a full queue pushed out.
pub const MAXLEN: &str = "maxlen";

pub struct Death<'a> {
    pub queue: Cow<'a, str>,
    pub reason: Cow<'a, str>,
    pub count: i64,
    /// Of the first such death: the broker does not update it.
    pub time: Option<Timestamp>,
    pub routing_key: Option<Cow<'a, str>>,
}

/// Newest first.
pub fn deaths(envelope: &Envelope) -> Vec<Death<'_>> {
    let Some(Value::Array(entries)) = envelope.headers.get("x-death") else { return Vec::new() };
    entries.iter().filter_map(death).collect()
}

fn death(entry: &Value) -> Option<Death<'_>> {
    let Value::Table(entry) = entry else { return None };
    let routing_key = match entry.get("routing-keys") {
        Some(Value::Array(keys))
            if let Some(Value::String(key) | Value::Bytes(key)) = keys.first() =>
        {
            Some(short::text(key))
        }
        _ => None,
    };
    Some(Death {
        queue: entry.text("queue")?,
        reason: entry.text("reason")?,
        count: entry.get("count").and_then(Value::integer).unwrap_or(1),
        time: entry.get("time").and_then(time::of),
        routing_key,
    })
}

/// Whether a consumer caused the death, unlike the expiries that a retry loop also leaves.
fn is_by_consumer(reason: &str) -> bool {
    matches!(reason, "rejected" | "delivery_limit")
}

pub fn read(envelope: &Envelope, dead_letter_queue: &str) -> Facts {
    let mut deaths = deaths(envelope);
    deaths.retain(|death| death.queue != dead_letter_queue);
    let by_consumer = deaths.iter().find(|death| is_by_consumer(&death.reason));
    let death = by_consumer.or(deaths.first());
    // Otherwise headers cannot tell a delay queue or an overflow from the queue that was meant.
    let agreed = |same: fn(&Death<'_>, &Death<'_>) -> bool| {
        death.filter(|death| by_consumer.is_some() || deaths.iter().all(|other| same(death, other)))
    };
    let keyed = agreed(|a, b| a.routing_key == b.routing_key);
    let properties = &envelope.properties;
    Facts {
        framework: NAME.into(),
        message_id: properties.message_id.clone(),
        origin: agreed(|a, b| a.queue == b.queue).map(|death| death.queue.to_string()),
        routing_key: keyed.and_then(|death| death.routing_key.as_deref()).map(String::from),
        reason: death.map(|death| death.reason.to_string()),
        failed_at: death.and_then(|death| death.time),
        message_type: properties.kind.clone(),
        published_at: properties
            .timestamp
            .and_then(|count| time::since_1970(count.try_into().ok()?)),
        ..Facts::default()
    }
}

/// For a message that an application put in the dead-letter queue. An expiry in its past was a wait
/// queue's, and tells nothing of where it failed.
pub fn forget_waits(facts: &mut Facts) {
    if facts.reason.as_deref().is_some_and(|reason| !is_by_consumer(reason)) {
        forget(facts);
    }
}

/// Takes the origin that an application tells. Consumers copy headers, so a death in another queue
/// may be another message's.
pub fn set_origin(facts: &mut Facts, told: Option<String>) {
    if told.is_some() && facts.reason.is_some() && told != facts.origin {
        forget(facts);
    }
    facts.origin = told.or(facts.origin.take());
}

pub fn forget(facts: &mut Facts) {
    (facts.origin, facts.routing_key, facts.reason, facts.failed_at) = (None, None, None, None);
}
