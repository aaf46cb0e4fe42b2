//! One delivery, with what is read from it.

use nixie_api::Target;
use uuid::Uuid;

use super::{derive::Keys, origin};
use crate::{
    Nixie, frameworks,
    message::{Content, facts::Facts, outgoing::ATTEMPT_HEADER},
    query::Text,
    store::Attempt,
    topology::Topology,
};

pub struct Delivery {
    pub received: Content,
    /// The message inside, if it is a framework's report.
    unwrapped: Option<Content>,
    pub facts: Facts,
    pub keys: Keys,
}

impl Delivery {
    pub fn read(nixie: &Nixie, queue: &Target, received: Content) -> Self {
        let unwrapped = frameworks::unwrap(&received);
        let inner = unwrapped.as_ref().unwrap_or(&received);
        let facts = nixie.frameworks.read(inner, &queue.queue);
        Self { keys: Keys::of(nixie, queue, inner, &facts), received, unwrapped, facts }
    }

    pub fn resolve_origin(&mut self, nixie: &Nixie, queue: &Target, topology: &Topology) {
        origin::resolve(&mut self.facts, topology, &queue.queue);
        self.keys = Keys::of(nixie, queue, self.inner(), &self.facts);
    }

    /// For one that was captured before: the origin that the bindings `told` then still stands.
    pub fn recall_origin(
        &mut self,
        nixie: &Nixie,
        queue: &Target,
        told: Option<&String>,
        routing_key: &str,
    ) {
        if origin::needs_bindings(&self.facts) {
            origin::recall(&mut self.facts, told, routing_key);
            self.keys = Keys::of(nixie, queue, self.inner(), &self.facts);
        }
    }

    pub fn inner(&self) -> &Content {
        self.unwrapped.as_ref().unwrap_or(&self.received)
    }

    /// What a search will look through.
    pub fn text<'a>(&'a self, nixie: &'a Nixie) -> Text<'a> {
        match &self.keys.masked_facts {
            Some(facts) => Text::shown(
                nixie.mask.show(&nixie.decoder, self.inner(), None).0,
                &facts.message_id,
                &facts.failure,
            ),
            None => Text::of(self.inner(), &self.facts, &nixie.decoder),
        }
    }

    /// The attempt that it says it comes from.
    pub fn attempt(&self) -> Option<Uuid> {
        let in_header = self.inner().envelope.headers.text(ATTEMPT_HEADER);
        in_header.as_deref().or(self.facts.attempt.as_deref())?.parse().ok()
    }

    /// Consumers copy properties onto the messages that they publish, so the attempt's id is not enough.
    pub fn is_death_of(
        &self,
        Attempt { target, sent_key, sent_payload, .. }: &Attempt,
        queue: &Target,
    ) -> bool {
        let Content { envelope, body } = self.inner();
        // A framework gives each message an id of its own, and may write a retry's body anew.
        let has_framework_id = self.facts.message_id != envelope.properties.message_id;
        (&target.broker, &target.vhost) == (&queue.broker, &queue.vhost)
            && self.facts.origin.as_ref() == Some(&target.queue)
            && self.keys.own == *sent_key
            && (has_framework_id || self.facts.payload_key(body) == *sent_payload)
    }
}
