//! A framework's conventions, as the names of its headers.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::{Replay, rabbitmq, time};
use crate::message::{Table, Value, facts::Facts, outgoing::Change};

/// A name with dots also finds a value inside a table.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub name: String,
    /// A message is the framework's if it has all of these.
    pub recognise: Vec<String>,
    pub id: Option<String>,
    pub message_type: Option<String>,
    pub error_type: Option<String>,
    pub error_text: Option<String>,
    pub trace: Option<String>,
    pub failed_at: Option<String>,
    /// A queue's name, or an address that ends in one.
    pub origin: Option<String>,
    pub routing_key: Option<String>,
    /// A time after which the consumer drops the message.
    pub deadline: Option<String>,
    /// Where nothing else tells the origin, it is the dead-letter queue's name without one of these.
    #[serde(default)]
    pub queue_suffixes: Vec<String>,
    /// Removed on replay, besides those of the failure and the origin. `*` may end a name.
    #[serde(default)]
    pub strip: Vec<String>,
    /// Set to 0 on replay.
    #[serde(default)]
    pub reset: Vec<String>,
}

impl Row {
    /// For a framework that has a file of its own, with its row in TOML there.
    pub(super) fn written(row: &'static str) -> Self {
        toml::from_str(row).expect("a built-in row is valid")
    }

    pub(super) fn recognises(&self, headers: &Table) -> bool {
        !self.recognise.is_empty() && self.recognise.iter().all(|name| headers.at(name).is_some())
    }

    pub(super) fn read(&self, headers: &Table, dead_letter_queue: &str, facts: &mut Facts) {
        let value = |name: &Option<String>| headers.at(name.as_deref()?);
        let text = |name| value(name)?.text().map(String::from);
        facts.framework.clone_from(&self.name);
        let by_name =
            self.queue_suffixes.iter().find_map(|suffix| dead_letter_queue.strip_suffix(suffix));
        let failure = [&self.error_type, &self.error_text, &self.trace, &self.origin];
        if by_name.is_some() || failure.into_iter().any(|name| value(name).is_some()) {
            rabbitmq::forget_waits(facts);
        }
        rabbitmq::set_origin(facts, text(&self.origin).map(queue_in));
        for (fact, told) in [
            (&mut facts.message_id, text(&self.id)),
            (&mut facts.message_type, text(&self.message_type)),
            (&mut facts.failure.kind, text(&self.error_type)),
            (&mut facts.failure.message, text(&self.error_text)),
            (&mut facts.failure.trace, text(&self.trace)),
            (&mut facts.routing_key, text(&self.routing_key)),
        ] {
            *fact = told.or(fact.take());
        }
        facts.failed_at = value(&self.failed_at).and_then(time::of).or(facts.failed_at);
        facts.origin = facts.origin.take().or(by_name.map(String::from));
    }

    pub(super) fn prepare(&self, replay: &mut Replay<'_>) {
        let headers = &replay.content.envelope.headers;
        if let Some(name) = &self.deadline {
            replay.check_deadline(name, headers.at(name).and_then(time::of));
        }
        let headers = &mut replay.content.envelope.headers;
        for pattern in self.stripped() {
            if headers.remove_at(pattern) {
                replay.changes.push(Change::RemovesHeader(pattern.clone().into()));
            }
        }
        for name in &self.reset {
            if headers.at_mut(name).is_some_and(Value::set_to_zero) {
                replay.changes.push(Change::Other(format!("Sets the header {name} to 0")));
            }
        }
        if let (Some(name), Some(new_id)) = (&self.id, replay.new_id)
            && let Some(id) = headers.at_mut(name)
        {
            *id = new_id.into();
        }
    }

    /// Whether a replay removes or resets the header, or something inside it.
    pub(super) fn decides(&self, header: &str) -> bool {
        let covers = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => header.starts_with(prefix),
            None => pattern
                .strip_prefix(header)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.')),
        };
        self.stripped().chain(&self.reset).any(covers)
    }

    fn stripped(&self) -> impl Iterator<Item = &String> {
        let failure =
            [&self.error_type, &self.error_text, &self.trace, &self.failed_at, &self.origin];
        self.strip.iter().chain(failure.into_iter().flatten())
    }
}

/// The queue in an address such as `rabbitmq://host/vhost/orders?durable=true`.
fn queue_in(origin: String) -> String {
    let Some((_, path)) = origin.split_once("://") else { return origin };
    let name =
        path.split('?').next().and_then(|path| path.trim_end_matches('/').rsplit('/').next());
    percent_decode_str(name.unwrap_or_default()).decode_utf8_lossy().into()
}
