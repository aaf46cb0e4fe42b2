//! Where a virtual host's queues would lose messages.

use std::collections::BTreeSet;

use nixie_api::{Fault, FaultKind, Severity};
use serde_json::json;

use super::{Cluster, QueueShape, Topology, mending::Mending};
use crate::message::outgoing::exchange_for;

/// RabbitMQ 4's, which no argument or policy shows.
const DEFAULT_DELIVERY_LIMIT: u64 = 20;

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
            false if queue.declared.is_temporary || queue.declared.lowest("expires").is_some() => {
                None
            }
            false => Some(Part::Work),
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

    fn check_work_queue(&mut self) {
        match &self.queue.dead_letter_exchange {
            None => self.check_without_exchange(),
            Some(exchange) => self.check_route(exchange),
        }
        self.check_cycle();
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
        self.mending.lead_to_dead_letter_queue(&exchange, [key]);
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
            return self.mending.lead_to_dead_letter_queue(exchange, [""]);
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
            self.mending.lead_to_dead_letter_queue(exchange, lost.iter().map(String::as_str));
        } else if !self.arrives(exchange, None) {
            let text = format!(
                "No queue is bound to its dead-letter exchange {exchange:?}, so the broker drops its dead letters."
            );
            self.note(Severity::Danger, FaultKind::RoutesNowhere, text);
            self.mending.set("dead-letter-routing-key", json!(name));
            self.mending.lead_to_dead_letter_queue(exchange, [name]);
        }
    }

    fn check_default_exchange(&mut self, key: Option<&str>) {
        let text = match key {
            Some(key) if self.topology.queues.contains_key(key) => return,
            // Whoever publishes to such a queue gives the name of the next as the key.
            None if self.topology.is_in_retry_loop(self.name) || (self.queue.has_ttl && self.queue.consumers == 0) => return,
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

    /// Whether what it pushes out comes to rest elsewhere. The broker drops a message that comes round to a queue
    /// again without having been rejected.
    fn has_a_way_out(&self) -> bool {
        let Topology { queues, outlets, .. } = self.topology;
        let (mut seen, mut next) = (BTreeSet::from([self.name]), vec![self.name]);
        while let Some(name) = next.pop() {
            for (outlet, queue) in outlets
                .get(name)
                .into_iter()
                .flatten()
                .filter_map(|outlet| queues.get_key_value(outlet))
            {
                if !seen.insert(outlet) {
                    continue;
                } else if queue.dead_letter_exchange.is_none()
                    || queue.consumers > 0
                    || limits_of(queue).next().is_none()
                {
                    return true;
                }
                next.push(outlet);
            }
        }
        false
    }

    fn check_cycle(&mut self) {
        let has_outlets =
            self.topology.outlets.get(self.name).is_some_and(|outlets| !outlets.is_empty());
        let limits = Vec::from_iter(limits_of(self.queue));
        if self.faults.is_empty() && has_outlets && !limits.is_empty() && !self.has_a_way_out() {
            let text = "What expires or overflows in it is dead-lettered round to it again, and the broker then drops it.";
            self.note(Severity::Danger, FaultKind::RoutesNowhere, text);
            limits.into_iter().for_each(|limit| self.mending.unset(limit));
        }
    }

    fn check_strategy(&mut self) {
        let is_safe = self.queue.declared.word("dead-letter-strategy") == Some("at-least-once")
            && self.queue.declared.word("overflow") == Some("reject-publish");
        if self.queue.declared.is_quorum && !is_safe {
            let text = "It dead-letters at most once, so a dead letter is lost if its target is down or full at that moment.";
            self.note(Severity::Caution, FaultKind::AtMostOnce, text);
            self.mending.set("dead-letter-strategy", json!("at-least-once"));
            self.mending.set("overflow", json!("reject-publish"));
            self.mending.advise("At least once needs the overflow reject-publish: when the queue is full, it refuses new messages.");
        }
    }

    fn check_negative_delivery_limit(&mut self) {
        let is_negative = self
            .queue
            .declared
            .settings("delivery-limit")
            .any(|limit| limit.as_i64().is_some_and(i64::is_negative));
        if self.queue.declared.is_quorum && is_negative && self.cluster.major_version < 4 {
            let text = "Its delivery limit is -1. That means none only from RabbitMQ 4 on: this broker takes a message out at its first requeue.";
            self.note(Severity::Danger, FaultKind::DeliveryLimit, text);
            self.mending.unset("delivery-limit");
        }
    }

    fn check_dead_letter_queue(&mut self) {
        let declared = &self.queue.declared;
        if !declared.is_durable || declared.is_temporary {
            let text = "It is not durable: a restart of the broker, or the end of its consumer, deletes it with its messages.";
            self.note(Severity::Danger, FaultKind::NotDurable, text);
            self.mending.declare_anew();
        }
        if let Some(millis) = self.queue.declared.lowest("expires") {
            let text = format!(
                "The broker deletes it with its messages once it has been unused for {}.",
                span(millis)
            );
            self.note(Severity::Danger, FaultKind::Ttl, text);
            self.mending.unset("expires");
        }
        // What it drops then goes to another queue, unless it is refused on arrival.
        let passes_on = self.has_a_way_out();
        if let Some(millis) = self.queue.declared.lowest("message-ttl").filter(|_| !passes_on) {
            let text = format!(
                "It drops each message after {}, if Nixie has not taken it by then.",
                span(millis)
            );
            self.note(Severity::Danger, FaultKind::Ttl, text);
            self.mending.unset("message-ttl");
        }
        let drops_overflow =
            !passes_on || self.queue.declared.word("overflow") == Some("reject-publish");
        for (setting, unit) in [("max-length", "messages"), ("max-length-bytes", "bytes")] {
            if let Some(most) = self.queue.declared.lowest(setting).filter(|_| drops_overflow) {
                self.note(
                    Severity::Danger,
                    FaultKind::LengthLimit,
                    format!("It holds at most {most} {unit}, and loses what is over that."),
                );
                self.mending.unset(setting);
            }
        }
        if declared.is_quorum && !passes_on {
            self.check_negative_delivery_limit();
            self.check_delivery_limit();
        }
        self.check_replicas();
    }

    fn check_delivery_limit(&mut self) {
        let has_default = self.cluster.major_version >= 4;
        let by_default = (has_default
            && self.queue.declared.settings("delivery-limit").next().is_none())
        .then_some(DEFAULT_DELIVERY_LIMIT);
        if let Some(most) = self.queue.declared.lowest("delivery-limit").or(by_default) {
            let text = format!(
                "It deletes a message that has been requeued over {most} times, and each \"Get messages\" or lost connection counts."
            );
            self.note(Severity::Danger, FaultKind::DeliveryLimit, text);
            self.mending.lift_delivery_limit();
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

/// The settings by which it pushes messages out.
fn limits_of(queue: &QueueShape) -> impl Iterator<Item = &'static str> {
    let refuses = queue.declared.word("overflow") == Some("reject-publish");
    let limits = ["message-ttl", "max-length", "max-length-bytes"].into_iter().take(if refuses {
        1
    } else {
        3
    });
    limits.filter(|limit| queue.declared.lowest(limit).is_some())
}

fn span(millis: u64) -> String {
    match millis {
        ..1000 => format!("{millis} ms"),
        _ => nixie_api::words::duration((millis / 1000).cast_signed()),
    }
}
