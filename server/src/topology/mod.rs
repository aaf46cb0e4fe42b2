//! A virtual host's queues and bindings, and what follows from them. Nothing marks a queue as a
//! dead-letter queue or a wait queue; only where its messages come from and go to can tell.

pub mod faults;
mod mending;
mod routing;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use routing::{Binding, Routing};
pub use shell::widened_permissions;

use serde_json::{Map, Value};

use crate::query::Pattern;

const DEAD_LETTER_NAMES: [&str; 15] = [
    "*dlq",
    "*.dlq.*",
    "dlq.*",
    "*dead-letter*",
    "*dead_letter*",
    "*deadletter*",
    "error",
    "*_error",
    "*-error",
    "*_skipped",
    "*.xq",
    "failed",
    "*.failed",
    "*parking*",
    "easynetq_default_error_queue",
];
/// These have no TTL of their own, or none that shows.
const WAIT_NAMES: [&str; 6] =
    ["*.dq", "*retry", "*.delay.*", "delay_*", "nsb.*delay*", "celery_delayed_*"];

#[derive(Clone, Debug, Default)]
pub struct QueueShape {
    pub is_stream: bool,
    pub consumers: u64,
    pub depth: Option<u64>,
    pub dead_letter_exchange: Option<String>,
    pub dead_letter_key: Option<String>,
    pub has_ttl: bool,
    /// A new queue's policy is not known for some seconds, and may make it a wait queue.
    pub knows_policy: bool,
    pub declared: Declared,
}

/// The rest of what the broker tells of a queue.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub is_quorum: bool,
    pub is_durable: bool,
    /// It goes with its connection, or with its last consumer.
    pub is_temporary: bool,
    pub arguments: Map<String, Value>,
    pub policy: Option<String>,
    /// What its policy and any operator policy set together.
    pub by_policy: Map<String, Value>,
    /// Those that hold a copy of it.
    pub nodes: BTreeSet<String>,
}

impl Declared {
    /// The argument's value, and then the policy's.
    pub fn settings(&self, name: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.arguments.get(&format!("x-{name}")).into_iter().chain(self.by_policy.get(name))
    }

    pub fn word(&self, name: &str) -> Option<&str> {
        self.settings(name).find_map(Value::as_str)
    }

    pub fn lowest(&self, name: &str) -> Option<u64> {
        self.settings(name).filter_map(Value::as_u64).min()
    }
}

/// What only a checkup asks of the broker.
#[derive(Default)]
pub struct Cluster {
    pub major_version: u32,
    pub nodes: BTreeSet<String>,
    pub policies: BTreeMap<String, Policy>,
    /// For each exchange that has one: where the messages go that it cannot route.
    pub alternates: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Policy {
    pub pattern: String,
    pub priority: i64,
    pub definition: Map<String, Value>,
}

pub struct Topology {
    pub queues: BTreeMap<String, QueueShape>,
    pub routing: Routing,
    /// For each queue: where its dead letters go, and whose it gets.
    outlets: BTreeMap<String, BTreeSet<String>>,
    feeders: BTreeMap<String, Vec<String>>,
}

impl Topology {
    pub fn new(queues: BTreeMap<String, QueueShape>, routing: Routing) -> Self {
        let (mut outlets, mut feeders) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for (name, queue) in &queues {
            let Some(exchange) = &queue.dead_letter_exchange else { continue };
            let reached = routing.dead_letters_of(name, exchange, queue.dead_letter_key.as_deref());
            for outlet in reached.iter().filter(|outlet| *outlet != name) {
                feeders.entry(outlet.clone()).or_default().push(name.clone());
            }
            outlets.insert(name.clone(), reached);
        }
        Self { queues, routing, outlets, feeders }
    }

    pub fn feeders(&self, name: &str) -> &[String] {
        self.feeders.get(name).map_or(&[], Vec::as_slice)
    }

    /// Emptying one of these would take messages that are about to be tried again.
    pub fn is_in_retry_loop(&self, name: &str) -> bool {
        let mut next: Vec<_> =
            self.possible_outlets(name).into_iter().filter(|outlet| outlet != name).collect();
        let mut seen = BTreeSet::new();
        while let Some(queue) = next.pop() {
            if seen.insert(queue.clone()) {
                next.extend(self.possible_outlets(&queue));
            }
        }
        seen.contains(name) || is_named(name, &WAIT_NAMES)
    }

    fn looks_like_dead_letters(&self, name: &str) -> bool {
        let Some(queue) = self.queues.get(name) else { return false };
        let is_behind_delay =
            self.is_fed_only_by_delays(name) && (queue.consumers > 0 || self.passes_on(name));
        let is_fed = !self.feeders(name).is_empty() && !is_behind_delay;
        let is_delay = queue.has_ttl && self.passes_on(name) && !is_fed;
        (is_fed || is_named(name, &DEAD_LETTER_NAMES))
            && !is_delay
            && !queue.is_stream
            && !self.is_in_retry_loop(name)
    }

    /// Whether to offer it to an administrator. One that only a pattern speaks for has a caution.
    pub fn may_be_picked(&self, name: &str, patterns: &[Pattern]) -> bool {
        let is_possible = |queue: &QueueShape| !queue.is_stream && !self.is_in_retry_loop(name);
        self.looks_like_dead_letters(name)
            || (patterns.iter().any(|pattern| pattern.matches(name))
                && self.queues.get(name).is_some_and(is_possible))
    }

    /// Why a person should look before it is emptied. A pattern takes only a queue without one.
    pub fn caution(&self, name: &str, is_ours: bool) -> Option<&'static str> {
        let queue = self.queues.get(name)?;
        let may_be_work = !is_named(name, &DEAD_LETTER_NAMES);
        [
            (queue.is_stream, "It is a stream."),
            (self.is_in_retry_loop(name), "It is part of a retry loop."),
            (!queue.knows_policy && !is_ours, "The broker has not yet reported its policy."),
            (queue.consumers > u64::from(is_ours), "Something else consumes it."),
            (self.passes_on(name), "It dead-letters to another queue, so it may be a delay queue."),
            (
                may_be_work && self.is_fed_only_by_delays(name),
                "Only delay queues feed it, so it may be a work queue.",
            ),
            (
                may_be_work && self.feeders(name).is_empty(),
                "No queue dead-letters to it, so it may be a work queue.",
            ),
        ]
        .into_iter()
        .find_map(|(applies, caution)| applies.then_some(caution))
    }

    /// For a message that expired from a queue which does not lead to the dead-letter queue: that
    /// was a wait queue, and these are where it led. `None` for any other queue.
    pub fn behind_wait_queue(
        &self,
        name: &str,
        dead_letter_queue: &str,
    ) -> Option<&BTreeSet<String>> {
        let is_wait_queue = self.queues.get(name)?.consumers == 0
            && !self.possible_outlets(name).contains(dead_letter_queue);
        // Otherwise its policy has just been pointed at another dead-letter queue.
        let are_work_queues = |outlets: &&BTreeSet<String>| {
            !outlets.iter().any(|outlet| self.looks_like_dead_letters(outlet))
        };
        self.outlets.get(name).filter(|_| is_wait_queue).filter(are_work_queues)
    }

    /// Wider than `outlets`, which guesses at the keys that its messages came with.
    fn possible_outlets(&self, name: &str) -> BTreeSet<String> {
        match self.queues.get(name) {
            Some(QueueShape { dead_letter_exchange: Some(exchange), dead_letter_key, .. }) => {
                self.routing.reached(exchange, dead_letter_key.as_deref())
            }
            _ => BTreeSet::new(),
        }
    }

    fn passes_on(&self, name: &str) -> bool {
        self.outlets.get(name).is_some_and(|outlets| !outlets.iter().eq([name]))
    }

    fn is_fed_only_by_delays(&self, name: &str) -> bool {
        let is_delay = |feeder: &String| {
            let queue = &self.queues[feeder];
            queue.consumers == 0 && (queue.has_ttl || is_named(feeder, &WAIT_NAMES))
        };
        !self.feeders(name).is_empty() && self.feeders(name).iter().all(is_delay)
    }
}

fn is_named(name: &str, patterns: &[&str]) -> bool {
    let name = name.to_lowercase();
    patterns.iter().any(|pattern| Pattern::with_stars(pattern).matches(&name))
}
