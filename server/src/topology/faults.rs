//! Where a virtual host's queues would lose messages.

use std::collections::BTreeSet;

use nixie_api::{Fault, FaultKind, Severity};
use serde_json::{Value, json};

use super::{Cluster, QueueShape, Topology, mending::Mending};
use crate::message::outgoing::exchange_for;

/// RabbitMQ 4's, which no argument or policy shows.
const DEFAULT_DELIVERY_LIMIT: i64 = 20;
const UNLIMITED: i64 = -1;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Work,
    DeadLetters,
}

/// One queue, as it is being looked at.
pub struct Patient<'a> {
    topology: &'a Topology,
    cluster: &'a Cluster,
    name: &'a str,
    queue: &'a QueueShape,
    pub faults: Vec<Fault>,
    pub mending: Mending<'a>,
}

impl Topology {
    /// `None` for a queue whose messages nobody expects to keep.
    pub fn part_of(&self, name: &str, is_mirrored: bool) -> Option<Part> {
        let queue = self.queues.get(name).filter(|queue| !queue.is_stream)?;
        match is_mirrored || self.looks_like_dead_letters(name) {
            true => Some(Part::DeadLetters),
            false => (!queue.declared.is_temporary).then_some(Part::Work),
        }
    }

    pub fn examine<'a>(&'a self, cluster: &'a Cluster, name: &'a str, part: Part) -> Patient<'a> {
        let (queue, mending) = (&self.queues[name], Mending::new(self, cluster, name));
        let mut patient =
            Patient { topology: self, cluster, name, queue, faults: Vec::new(), mending };
        match part {
            Part::Work => patient.check_work_queue(),
            Part::DeadLetters => patient.check_dead_letter_queue(),
        }
        patient
    }
}

impl Patient<'_> {
    fn note(&mut self, severity: Severity, kind: FaultKind, text: impl Into<String>) {
        self.faults.push(Fault { kind, severity, text: text.into() });
    }

    /// The argument's value, and then the policy's.
    fn settings(&self, name: &str) -> impl Iterator<Item = &Value> + use<'_> {
        let declared = &self.queue.declared;
        declared.arguments.get(&format!("x-{name}")).into_iter().chain(declared.by_policy.get(name))
    }

    fn word(&self, name: &str) -> Option<&str> {
        self.settings(name).find_map(Value::as_str)
    }

    fn lowest(&self, name: &str) -> Option<i64> {
        self.settings(name).filter_map(Value::as_i64).filter(|number| *number >= 0).min()
    }

    fn check_work_queue(&mut self) {
        match &self.queue.dead_letter_exchange {
            None => self.check_without_exchange(),
            Some(exchange) => self.check_route(exchange),
        }
        self.check_strategy();
        self.check_negative_delivery_limit();
    }

    fn check_without_exchange(&mut self) {
        let name = self.name;
        let lost = "It has no dead-letter exchange, so the broker drops what is rejected, expires or overflows.";
        match self.topology.queues.contains_key(&format!("{name}_error")) {
            true => self.note(
                Severity::Caution,
                FaultKind::NoDeadLetterExchange,
                format!("{lost} Its consumers seem to move their own failures to {name}_error."),
            ),
            false => self.note(Severity::Danger, FaultKind::NoDeadLetterExchange, lost),
        }
        let exchange = format!("{name}.dlx");
        let key = self.queue.dead_letter_key.as_deref().unwrap_or(name);
        // One that exists may route by key.
        if self.topology.routing.kind(&exchange).is_some_and(|kind| kind != "fanout") {
            self.mending.set("dead-letter-routing-key", json!(key));
        }
        self.mending.lead_to_own_queue(&exchange, [key]);
        self.mending.set("dead-letter-exchange", json!(exchange));
    }

    fn check_route(&mut self, exchange: &str) {
        let (name, key) = (self.name, self.queue.dead_letter_key.as_deref());
        if exchange.is_empty() {
            return self.check_default_exchange(key);
        } else if self.topology.routing.kind(exchange).is_none() {
            let text = format!(
                "Its dead-letter exchange {exchange:?} does not exist, so the broker drops its dead letters."
            );
            self.note(Severity::Danger, FaultKind::MissingExchange, text);
            return self.mending.declare_exchange(exchange);
        }
        let lost = Vec::from_iter(
            self.keys(exchange).into_iter().filter(|key| !self.arrives(exchange, Some(key))),
        );
        if !lost.is_empty() {
            let keys = Vec::from_iter(lost.iter().map(|key| format!("{key:?}"))).join(", ");
            let text = format!(
                "Its dead-letter exchange {exchange:?} routes nowhere with {keys}, so the broker drops those dead letters."
            );
            self.note(Severity::Danger, FaultKind::RoutesNowhere, text);
            self.mending.lead_to_own_queue(exchange, lost.iter().map(String::as_str));
        } else if !self.arrives(exchange, None) {
            let text = format!(
                "No queue is bound to its dead-letter exchange {exchange:?}, so the broker drops its dead letters."
            );
            self.note(Severity::Danger, FaultKind::RoutesNowhere, text);
            self.mending.set("dead-letter-routing-key", json!(name));
            self.mending.lead_to_own_queue(exchange, [name]);
        }
    }

    fn check_default_exchange(&mut self, key: Option<&str>) {
        let text = match key {
            Some(key) if self.topology.queues.contains_key(key) => return,
            // Whoever publishes to such a queue gives the name of the next as the key.
            None if self.topology.is_in_retry_loop(self.name) => return,
            Some(key) => format!("It dead-letters to the queue {key:?}, which does not exist, so the broker drops its dead letters."),
            None => "It dead-letters to the default exchange without a routing key, so its dead letters go round or are dropped.".into(),
        };
        self.note(Severity::Danger, FaultKind::RoutesNowhere, text);
        let target = key.map_or(format!("{}.dlq", self.name), String::from);
        self.mending.declare_queue(&target);
        self.mending.set("dead-letter-routing-key", json!(target));
    }

    /// Those that its dead letters are known to have. Without one of its own, each keeps the one that brought it.
    fn keys(&self, exchange: &str) -> BTreeSet<String> {
        let routing = &self.topology.routing;
        if let Some(key) = &self.queue.dead_letter_key {
            return [key.clone()].into();
        }
        let own_exchange = exchange_for(self.name);
        let inlets = Vec::from_iter(
            routing.inlets(self.name).filter(|inlet| inlet.exchange != own_exchange),
        );
        let is_pattern = |key: &str| key.split('.').any(|word| word == "*" || word == "#");
        let tells_a_key = |inlet: &&&super::Binding| match routing.kind(&inlet.exchange) {
            Some("direct") => true,
            Some("topic") => !is_pattern(&inlet.key) || routing.kind(exchange) == Some("topic"),
            _ => false,
        };
        let keys = inlets.iter().filter(tells_a_key).map(|inlet| inlet.key.clone());
        keys.chain(inlets.is_empty().then(|| self.name.into())).collect()
    }

    fn arrives(&self, exchange: &str, key: Option<&str>) -> bool {
        let alternates = &self.cluster.alternates;
        let chain =
            std::iter::successors(Some(exchange), |one| alternates.get(*one).map(String::as_str));
        chain.take(alternates.len() + 1).any(|one| {
            self.topology
                .routing
                .reached(one, key)
                .iter()
                .any(|queue| self.topology.queues.contains_key(queue))
        })
    }

    fn check_strategy(&mut self) {
        let is_safe = self.word("dead-letter-strategy") == Some("at-least-once")
            && self.word("overflow") == Some("reject-publish");
        if self.queue.declared.is_quorum && !is_safe {
            let text = "It dead-letters at most once, so a dead letter is lost if its target is down or full at that moment.";
            self.note(Severity::Caution, FaultKind::AtMostOnce, text);
            self.mending.set("dead-letter-strategy", json!("at-least-once"));
            self.mending.set("overflow", json!("reject-publish"));
            self.mending.advise("At least once needs the overflow reject-publish: when the queue is full, it refuses new messages.");
        }
    }

    /// Says whether it has that fault.
    fn check_negative_delivery_limit(&mut self) -> bool {
        let is_negative = self
            .settings("delivery-limit")
            .any(|limit| limit.as_i64().is_some_and(i64::is_negative));
        let is_faulty =
            self.queue.declared.is_quorum && is_negative && self.cluster.major_version < 4;
        if is_faulty {
            let text = "Its delivery limit is -1. That means none only from RabbitMQ 4 on: this broker takes a message out at its first requeue.";
            self.note(Severity::Danger, FaultKind::DeliveryLimit, text);
            self.mending.unset("delivery-limit");
        }
        is_faulty
    }

    fn check_dead_letter_queue(&mut self) {
        let declared = &self.queue.declared;
        if !declared.is_durable || declared.is_temporary {
            let text = "It is not durable: a restart of the broker, or the end of its consumer, deletes it with its messages.";
            self.note(Severity::Danger, FaultKind::NotDurable, text);
            self.mending.declare_anew();
        }
        if let Some(millis) = self.lowest("expires") {
            let text = format!(
                "The broker deletes it with its messages once it has been unused for {}.",
                span(millis)
            );
            self.note(Severity::Danger, FaultKind::Ttl, text);
            self.mending.unset("expires");
        }
        // What it drops then goes to another queue, unless it is refused on arrival.
        let passes_on = self.topology.passes_on(self.name);
        if let Some(millis) = self.lowest("message-ttl").filter(|_| !passes_on) {
            let text = format!(
                "It drops each message after {}, if Nixie has not taken it by then.",
                span(millis)
            );
            self.note(Severity::Danger, FaultKind::Ttl, text);
            self.mending.unset("message-ttl");
        }
        let drops_overflow = !passes_on || self.word("overflow") == Some("reject-publish");
        for (setting, unit) in [("max-length", "messages"), ("max-length-bytes", "bytes")] {
            if let Some(most) = self.lowest(setting).filter(|_| drops_overflow) {
                self.note(
                    Severity::Danger,
                    FaultKind::LengthLimit,
                    format!("It holds at most {most} {unit}, and loses what is over that."),
                );
                self.mending.unset(setting);
            }
        }
        if declared.is_quorum && !passes_on && !self.check_negative_delivery_limit() {
            self.check_delivery_limit();
        }
        self.check_replicas();
    }

    fn check_delivery_limit(&mut self) {
        let has_default = self.cluster.major_version >= 4;
        let by_default = (has_default && self.settings("delivery-limit").next().is_none())
            .then_some(DEFAULT_DELIVERY_LIMIT);
        if let Some(most) = self.lowest("delivery-limit").or(by_default) {
            let text = format!(
                "It deletes a message that has been requeued over {most} times, and each \"Get messages\" or lost connection counts."
            );
            self.note(Severity::Danger, FaultKind::DeliveryLimit, text);
            match has_default {
                true => self.mending.set("delivery-limit", json!(UNLIMITED)),
                false => self.mending.unset("delivery-limit"),
            }
        }
    }

    fn check_replicas(&mut self) {
        let (own, all) = (&self.queue.declared.nodes, &self.cluster.nodes);
        if own.len() == 1 && all.len() > 1 {
            let text = format!(
                "It is on one of the cluster's {} nodes. While that one is down, dead letters are lost.",
                all.len()
            );
            self.note(Severity::Caution, FaultKind::SingleReplica, text);
            self.mending.replicate();
        }
    }
}

fn span(millis: i64) -> String {
    match millis {
        ..1000 => format!("{millis} ms"),
        _ => nixie_api::words::duration(millis / 1000),
    }
}
