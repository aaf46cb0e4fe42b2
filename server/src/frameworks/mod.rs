//! What each messaging framework writes on a failed message, and what its consumer needs in order
//! to run the message again. One that differs only in header names is a row of `rows.toml`.

mod dramatiq;
mod easynetq;
mod laravel;
mod masstransit;
#[cfg(test)]
mod mutated;
pub mod nservicebus;
pub mod rabbitmq;
mod replay;
mod republished;
mod row;
mod sneakers;
mod symfony;
#[cfg(test)]
mod tests;
mod time;
mod trace;
mod watermill;

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

pub use replay::Replay;
pub use row::Row;

use crate::message::{
    Content,
    digest::{Digest, digest_of},
    facts::Facts,
    outgoing, short,
    value::is_queue_name,
};

/// Starts the name of what a reconciliation's built messages come from.
pub const BUILT_PREFIX: &str = "reconciliation:";

/// Raise it when the same bytes come to give other facts or another group. They are then read again.
const VERSION: u32 = 2;

/// A row, and the code for whatever a row cannot say.
struct Framework {
    row: Row,
    /// Tried where the row's headers are not all there.
    recognises: fn(&Content) -> bool,
    read: fn(&Content, &mut Facts),
    prepare: fn(&mut Replay<'_>),
}

impl From<Row> for Framework {
    fn from(row: Row) -> Self {
        Self { row, recognises: |_| false, read: |_, _| {}, prepare: |_| {} }
    }
}

pub struct Frameworks(Vec<Framework>);

impl Frameworks {
    /// The user's own rows are tried first.
    pub fn new(own: Vec<Row>) -> Self {
        let mut listed: HashMap<String, Vec<Row>> =
            toml::from_str(include_str!("rows.toml")).expect("rows.toml is valid");
        let rows = own.into_iter().chain(listed.remove("frameworks").unwrap_or_default());
        let coded = [
            nservicebus::framework,
            masstransit::framework,
            laravel::framework,
            symfony::framework,
            dramatiq::framework,
            easynetq::framework,
            sneakers::framework,
            watermill::framework,
        ];
        Self(rows.map(Framework::from).chain(coded.map(|framework| framework())).collect())
    }

    /// Differs between sets of frameworks that could read other facts.
    pub fn identity(&self) -> Digest {
        digest_of(&(VERSION, Vec::from_iter(self.0.iter().map(|framework| &framework.row))))
    }

    /// A user's row may match a message of a built-in framework, whose needs still stand.
    fn of<'a>(&'a self, content: &Content) -> impl Iterator<Item = &'a Framework> {
        let headers = &content.envelope.headers;
        self.0.iter().filter(move |framework| {
            framework.row.recognises(headers) || (framework.recognises)(content)
        })
    }

    /// Never fails: a message that cannot be understood is stored with nothing known about it.
    pub fn read(&self, content: &Content, dead_letter_queue: &str) -> Facts {
        let read = || {
            let mut facts = rabbitmq::read(&content.envelope, dead_letter_queue);
            republished::read(&content.envelope, dead_letter_queue, &mut facts);
            if let Some(framework) = self.of(content).next() {
                framework.row.read(&content.envelope.headers, dead_letter_queue, &mut facts);
                (framework.read)(content, &mut facts);
            }
            trace::complete(&mut facts.failure);
            facts
        };
        let mut facts = catch_unwind(AssertUnwindSafe(read))
            .unwrap_or_else(|_| Facts { framework: rabbitmq::NAME.into(), ..Facts::default() });

        // Any publisher can write these, so they may name what no queue or key could be.
        facts.origin.take_if(|queue| !is_queue_name(queue));
        facts.routing_key.take_if(|key| short::bytes(key).len() > short::MOST_BYTES);
        // An empty id would make twins of unrelated messages.
        facts.message_id.take_if(|id| id.is_empty());
        facts
    }

    /// Takes the failure off the message, and gives it a fresh retry budget.
    pub fn prepare(&self, replay: &mut Replay<'_>) {
        for framework in Vec::from_iter(self.of(replay.content)) {
            (framework.prepare)(replay);
            framework.row.prepare(replay);
        }
    }

    /// Tells the headers of this message that the replay decides, and an edit cannot.
    pub fn fixed_headers(&self, content: &Content) -> impl Fn(&str) -> bool + use<'_> {
        let rows = Vec::from_iter(self.of(content).map(|framework| &framework.row));
        move |name| outgoing::is_fixed_header(name) || rows.iter().any(|row| row.decides(name))
    }
}

/// Some frameworks send a report that holds the failed message. This gives the message as its
/// consumer saw it, with the report in the headers of our own convention. `None` for any other.
pub fn unwrap(content: &Content) -> Option<Content> {
    catch_unwind(|| easynetq::unwrap(content).or_else(|| sneakers::unwrap(content))).ok()?
}
