//! Finds an origin from the broker's bindings, where the headers only point towards it.

use std::{collections::BTreeSet, time::Duration};

use crate::{message::facts::Facts, topology::Topology};

/// A consumer that was just deployed may fail at once, so its binding must already be known.
pub const FRESH: Duration = Duration::from_secs(1);

pub fn needs_bindings(facts: &Facts) -> bool {
    only_expired(facts) || (facts.origin.is_none() && facts.exchange.is_some())
}

/// Where more than one queue fits, or none, the origin is unknown.
pub fn resolve(facts: &mut Facts, topology: &Topology, dead_letter_queue: &str) {
    let only = |queues: &BTreeSet<String>| queues.first().filter(|_| queues.len() == 1).cloned();
    match (&facts.origin, &facts.exchange) {
        (None, Some(exchange)) => {
            facts.origin = only(&topology.routing.reached(exchange, facts.routing_key.as_deref()))
        }
        (Some(queue), _) if only_expired(facts) => {
            if let Some(behind) = topology.behind_wait_queue(queue, dead_letter_queue) {
                (facts.origin, facts.routing_key) = (only(behind), None);
            }
        }
        _ => {}
    }
}

/// For a message that is read again. The bindings may have changed, so what they told then stands.
pub fn recall(facts: &mut Facts, origin: Option<&String>, routing_key: &str) {
    if needs_bindings(facts) && facts.origin.as_ref() != origin {
        (facts.origin, facts.routing_key) = (origin.cloned(), Some(routing_key.into()));
    }
}

fn only_expired(facts: &Facts) -> bool {
    facts.reason.as_deref() == Some("expired")
}
