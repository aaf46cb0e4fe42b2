//! Builds exactly what would be published for one message.

use nixie_api::Target;
use uuid::Uuid;

use crate::{
    broker::Vhost,
    frameworks::{Frameworks, Replay},
    message::{
        Content,
        dedup::{self, Work},
        digest::Digest,
        facts::Facts,
        outgoing::{self, Change, Route, Sending},
    },
    now,
    store::Candidate,
};

/// A message as it would go out.
pub struct Ready {
    pub work: Work,
    pub revision: i64,
    pub attempt: Uuid,
    /// The dedup key of what goes out, which its second death has too.
    pub sent_key: Digest,
    pub target: Target,
    pub content: Content,
    pub changes: Vec<Change>,
}

/// A message, and what its current revision tells.
pub struct Described {
    candidate: Candidate,
    facts: Facts,
    /// Whether capture found the origin from the bindings.
    is_from_bindings: bool,
}

impl Described {
    pub fn new(frameworks: &Frameworks, candidate: Candidate) -> Self {
        let mut facts = frameworks.read(&candidate.content, &candidate.queue);
        let told = std::mem::replace(&mut facts.origin, candidate.origin.clone());
        let is_from_bindings = told != facts.origin;
        if is_from_bindings && told.is_some() {
            // They were the wait queue's.
            (facts.routing_key, facts.reason) = (None, None);
        }
        Self { candidate, facts, is_from_bindings }
    }

    /// The queue that it would go to, unless an operator chose another.
    pub fn destination<'a>(&'a self, vhost: &'a Vhost) -> Option<&'a String> {
        self.facts.origin.as_ref().map(|origin| vhost.redirected(origin))
    }

    pub fn why_no_origin(&self, vhost: &Vhost) -> String {
        let Facts { exchange, routing_key, .. } = &self.facts;
        let reached = exchange
            .as_ref()
            .zip(vhost.last_topology())
            .map(|(exchange, topology)| topology.routing.reached(exchange, routing_key.as_deref()));
        match reached.filter(|queues| (2..=10).contains(&queues.len())) {
            Some(queues) => format!(
                "It may have failed in any of {}. Choose a target.",
                Vec::from_iter(queues).join(", ")
            ),
            None => "Its headers do not tell which queue it failed in. Choose a target.".into(),
        }
    }

    pub fn routing_key(&self) -> &str {
        self.facts.routing_key.as_ref().unwrap_or(&self.candidate.content.envelope.routing_key)
    }

    pub fn fingerprint(&self) -> Digest {
        let Candidate { content, revision, .. } = &self.candidate;
        outgoing::fingerprint(content, &self.facts, self.routing_key(), *revision > 0)
    }

    pub fn make_ready(
        self,
        frameworks: &Frameworks,
        target: Target,
        route: Route,
        user: Option<&str>,
        new_ids: bool,
    ) -> Ready {
        let (fingerprint, routing_key) = (self.fingerprint(), self.routing_key().to_owned());
        let Self {
            candidate: Candidate { id, revision, dedup_key, mut content, .. },
            facts,
            is_from_bindings,
        } = self;
        let (edited, identified, attempt) =
            (revision > 0, facts.message_id.is_some(), Uuid::now_v7());
        let new_id = (new_ids && edited && identified).then(|| attempt.to_string());
        let revision_key = facts.dedup_key(&content.body);
        let sent_key = new_id.as_deref().map_or(revision_key, dedup::id_key);

        let new_id = new_id.as_deref();
        let mut replay =
            Replay { content: &mut content, new_id, edited, now: now(), changes: Vec::new() };
        frameworks.prepare(&mut replay);
        let mut changes = replay.changes;
        let sending = Sending {
            queue: &target.queue,
            route,
            routing_key: &routing_key,
            user,
            attempt,
            dedup_key: &dedup_key,
            new_id,
        };
        changes.extend(outgoing::prepare(&mut content.envelope, &sending));
        changes.extend(edited.then_some(Change::Edited));
        let guessed = facts.routing_key.is_none() && route == Route::OwnExchange;
        changes.extend(guessed.then_some(Change::GuessesRoutingKey));

        if facts.reason.as_deref() == Some("expired")
            && facts.origin.as_ref() == Some(&target.queue)
        {
            let warning = "It only expired in its origin. If that is a delay queue, choose the queue behind it as the target.";
            changes.push(Change::Warning(warning.into()));
        }
        if is_from_bindings && facts.origin.as_ref() == Some(&target.queue) {
            let warning = "Its origin comes from the broker's bindings at the time of capture, not from its headers.";
            changes.push(Change::Warning(warning.into()));
        }
        changes.sort_unstable();
        changes.dedup();

        let mut keys = vec![dedup_key, revision_key, sent_key];
        keys.sort_unstable();
        keys.dedup();
        let keys = keys.iter().map(|key| dedup::scoped(key, &target)).collect();
        let (has_origin, may_be_retrying) = (facts.origin.is_some(), facts.may_be_retrying);
        let work = Work {
            id,
            keys,
            fingerprint,
            identified,
            has_origin,
            may_be_retrying,
            ..Work::default()
        };
        Ready { work, revision, attempt, sent_key, target, content, changes }
    }
}
