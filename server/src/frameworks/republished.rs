//! The `x-exception-*` headers of Spring AMQP and Spring Cloud Stream, which we also ask any other
//! consumer to set. They can stand beside any framework's own.

use nixie_api::Failure;

use super::{BUILT_PREFIX, rabbitmq, time};
use crate::message::{Envelope, facts::Facts, outgoing};

/// Adds what the consumer said to what the broker said.
pub fn read(envelope: &Envelope, dead_letter_queue: &str, facts: &mut Facts) {
    let headers = &envelope.headers;
    let text = |name| headers.text(name).map(String::from);
    facts.message_type = facts.message_type.take().or_else(|| text("__TypeId__"));
    if !headers.0.iter().any(|(name, _)| name.starts_with("x-exception-")) {
        return rabbitmq::set_origin(facts, text("x-original-queue"));
    }
    if dead_letter_queue.starts_with(BUILT_PREFIX) {
        facts.framework = "nixie".into();
    } else if headers.get("__TypeId__").is_some() || headers.get("x-exception-type").is_none() {
        // Only a consumer's own code sets the type.
        facts.framework = "spring-amqp".into();
    }
    facts.failure = Failure {
        kind: text("x-exception-type"),
        message: text("x-exception-message"),
        trace: text("x-exception-stacktrace"),
        causes: Vec::new(),
    };

    let exchange = text("x-original-exchange");
    let routing_key = text("x-original-routingKey");
    rabbitmq::forget_waits(facts);
    // A rejection that led to this delivery had its key, or its queue as the key.
    if routing_key.is_some() && routing_key != facts.routing_key && routing_key != facts.origin {
        rabbitmq::forget(facts);
    }
    let stream_queue =
        cloud_stream_queue(envelope, dead_letter_queue).filter(|_| exchange.is_some());
    if stream_queue.is_some() {
        facts.framework = "spring-cloud-stream".into();
    }
    let by_exchange = || match exchange.as_deref()? {
        "" => routing_key.clone(),
        exchange => outgoing::queue_behind(exchange).map(String::from),
    };
    rabbitmq::set_origin(facts, text("x-original-queue").or_else(by_exchange).or(stream_queue));
    facts.exchange = exchange;
    facts.routing_key = routing_key.or(facts.routing_key.take());
    facts.failed_at = headers.get("x-exception-time").and_then(time::of).or(facts.failed_at);
}

/// Its dead letter goes through the exchange `DLX` with the consumer's queue as the key. The
/// partitions of `orders.billing`, such as `orders.billing-2`, share `orders.billing.dlq`.
fn cloud_stream_queue(envelope: &Envelope, dead_letter_queue: &str) -> Option<String> {
    let partition = envelope.routing_key.strip_prefix(dead_letter_queue.strip_suffix(".dlq")?)?;
    let is_partition = partition.is_empty()
        || partition.strip_prefix('-').is_some_and(|number| number.parse::<u32>().is_ok());
    (is_partition && envelope.exchange.ends_with("DLX")).then(|| envelope.routing_key.clone())
}
