//! Spring AMQP's `x-exception-*` headers, which we also ask any other consumer to set.

use nixie_api::Failure;

use super::{instant, rabbitmq};
use crate::message::{Envelope, Value, facts::Facts, outgoing};

const NAME: &str = "spring-amqp";

/// Adds what the consumer said to what the broker said.
pub fn read(envelope: &Envelope, facts: &mut Facts) {
    let headers = &envelope.headers;
    let text = |name| headers.text(name).map(String::from);
    facts.message_type = facts.message_type.take().or_else(|| text("__TypeId__"));
    if !headers.0.iter().any(|(name, _)| name.starts_with("x-exception-")) {
        return;
    }

    let trace = text("x-exception-stacktrace");
    facts.framework = NAME;
    facts.failure = Failure {
        kind: text("x-exception-type").or_else(|| root_cause(trace.as_deref()?).map(String::from)),
        message: text("x-exception-message"),
        trace,
    };

    let exchange = text("x-original-exchange");
    let routing_key = text("x-original-routingKey");
    let queue = text("x-original-queue").or_else(|| match exchange.as_deref()? {
        "" => routing_key.clone(),
        exchange => outgoing::queue_behind(exchange).map(String::from),
    });
    // The consumer put it here. An expiry in its past was a wait queue's, and is no origin.
    let rejected = facts.reason.as_deref().is_some_and(rabbitmq::is_by_consumer);
    if exchange.is_some() && !rejected {
        (facts.origin, facts.routing_key, facts.reason, facts.failed_at) = (None, None, None, None);
    }
    facts.origin = queue.or(facts.origin.take());
    facts.routing_key = routing_key.or(facts.routing_key.take());
    let time = headers.get("x-exception-time").and_then(Value::integer).and_then(instant);
    facts.failed_at = time.or(facts.failed_at);
}

/// Spring sends no type, and the first line of its trace names only the listener's wrapper.
fn root_cause(trace: &str) -> Option<&str> {
    let mut lines = trace.lines().filter(|line| !line.trim().is_empty());
    let line = if trace.starts_with("Traceback") {
        lines.rfind(|line| !line.starts_with(' '))?
    } else {
        let cause = lines.clone().rev().find_map(|line| line.strip_prefix("Caused by: "));
        cause.or_else(|| lines.next())?
    };
    let name = line.split_once(": ").map_or(line, |(name, _)| name).trim_end_matches([':', ' ']);
    (!name.is_empty() && !name.contains(char::is_whitespace)).then_some(name)
}
