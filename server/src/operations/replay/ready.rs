//! Builds exactly what would be published for one message.

use nixie_api::{Fidelity, Target, json};
use uuid::Uuid;

use crate::{
    Nixie,
    broker::Vhost,
    checks::{Answer, Question},
    frameworks::Replay,
    message::{
        Content,
        dedup::{self, SentKeys, Work},
        digest::Digest,
        facts::Facts,
        outgoing::{self, Address, Change, Route},
    },
    now,
    origins::Origin,
    query::Text,
    store::Candidate,
};

/// A message as it would go out.
pub struct Ready {
    pub work: Work,
    pub revision: i64,
    pub attempt: Uuid,
    /// The dedup key and the payload of what goes out, which its second death has too.
    pub sent_key: Digest,
    pub sent_payload: Digest,
    pub target: Target,
    pub content: Content,
    pub changes: Vec<Change>,
    pub order_key: Option<Digest>,
    pub is_strict: bool,
    pub has_two_configs: bool,
    pub has_doubtful_values: bool,
    /// For the consumer's records, where its origin has a check, and what they said.
    pub question: Option<Question>,
    pub answer: Option<Answer>,
    /// The same for its original, where an edit has changed what the check goes by.
    pub original_question: Option<Question>,
    pub original_answer: Option<Answer>,
}

impl Ready {
    /// As it came, for the queue that it came from. It does no work there, so it claims nothing.
    pub fn to_return(candidate: Candidate, route: Route, user: Option<&str>) -> Self {
        let Candidate { id, revision, captured_from: target, mut content, imported, .. } =
            candidate;
        let routing_key = &content.envelope.routing_key.clone();
        let address = Address { queue: &target.queue, route, routing_key, user };
        let mut changes = outgoing::address(&mut content.envelope, &address);
        if revision > 0 {
            changes.push(Change::Warning("It goes back as it came, without its edits.".into()));
        }
        Self {
            work: Work { id, ..Work::default() },
            revision,
            attempt: Uuid::now_v7(),
            sent_key: Digest::default(),
            sent_payload: Digest::default(),
            target,
            content,
            changes,
            order_key: None,
            is_strict: false,
            has_two_configs: false,
            has_doubtful_values: imported == Some(Fidelity::DoubtfulValues),
            question: None,
            answer: None,
            original_question: None,
            original_answer: None,
        }
    }
}

/// A message, and what its current revision tells.
pub struct Described<'a> {
    nixie: &'a Nixie,
    candidate: Candidate,
    facts: Facts,
    /// Whether capture found the origin from the bindings.
    is_from_bindings: bool,
}

impl<'a> Described<'a> {
    pub fn new(nixie: &'a Nixie, candidate: Candidate) -> Self {
        let mut facts = nixie.frameworks.read(&candidate.content, &candidate.captured_from.queue);
        let told = std::mem::replace(&mut facts.origin, candidate.origin.clone());
        let is_from_bindings = told != facts.origin;
        if is_from_bindings && told.is_some() {
            // They were the wait queue's.
            (facts.routing_key, facts.reason) = (None, None);
        }
        Self { nixie, candidate, facts, is_from_bindings }
    }

    /// The queue that it would go to, unless an operator chose another.
    pub fn destination<'b>(&'b self, vhost: &'b Vhost) -> Option<&'b String> {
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

    /// The error is why it cannot be sent.
    pub fn make_ready(
        self,
        target: Target,
        route: Route,
        user: Option<&str>,
        new_ids: bool,
        original: Option<Content>,
    ) -> Result<Ready, String> {
        let (fingerprint, routing_key) = (self.fingerprint(), self.routing_key().to_owned());
        let mut changes = self.cautions(&target, route);
        let Self { nixie, candidate, facts, .. } = self;
        let Candidate {
            id,
            revision,
            captured_keys,
            order_key,
            captured_from,
            mut content,
            imported,
            ..
        } = candidate;

        let origin = nixie.origins.of(&target, facts.origin.as_deref());
        let origin = origin.as_ref();
        let text = Text::of(&content, &facts, &nixie.decoder);
        if revision > 0 && is_broken_json(text.body()) {
            changes.push(Change::Warning("It was edited, and its body is not valid JSON.".into()));
        }
        let business = origin.and_then(|origin| origin.business_key(&text, &facts));
        let question = origin.and_then(|origin| origin.question(&text, &facts)).transpose();
        let original_question = origin.zip(original).and_then(|(origin, original)| {
            let facts = nixie.frameworks.read(&original, &captured_from.queue);
            let before =
                origin.question(&Text::of(&original, &facts, &nixie.decoder), &facts)?.ok()?;
            (!matches!(&question, Ok(Some(now)) if now.values == before.values)).then_some(before)
        });
        let is_strict = origin.is_some_and(Origin::is_strict);
        if is_strict && business.is_none() {
            return Err("Its origin is strict, and a part of its business key is missing.".into());
        }

        let (edited, has_id, attempt) = (revision > 0, facts.message_id.is_some(), Uuid::now_v7());
        let new_id = (new_ids && edited && has_id).then(|| attempt.to_string());
        let new_id = new_id.as_deref();
        let revision_key = facts.dedup_key(&content.body);
        let sent_key = new_id.map_or(revision_key, dedup::id_key);
        let sent = SentKeys { own: [revision_key, sent_key], has_id, business };
        let work = Work {
            id,
            keys: dedup::claimed_keys(captured_keys, sent, &target),
            fingerprint,
            identified: has_id || business.is_some(),
            business_key: business.map(|key| dedup::scoped(&key, &target)),
            window_start: origin.and_then(|origin| Some(now() - origin.claim_window()?)),
            has_origin: facts.origin.is_some(),
            may_be_retrying: facts.may_be_retrying,
            ..Work::default()
        };

        let mut replay = Replay {
            content: &mut content,
            attempt,
            dead_letter_queue: &captured_from.queue,
            new_id,
            edited,
            now: now(),
            changes: Vec::new(),
        };
        nixie.frameworks.prepare(&mut replay);
        changes.extend(replay.changes);
        let (envelope, routing_key) = (&mut content.envelope, &routing_key);
        changes.extend(outgoing::renew(
            envelope,
            attempt,
            &business.unwrap_or(captured_keys.dedup_key),
            new_id,
        ));
        changes.extend(outgoing::address(
            envelope,
            &Address { queue: &target.queue, route, routing_key, user },
        ));
        changes.sort_unstable();
        changes.dedup();

        Ok(Ready {
            has_two_configs: nixie.origins.disagree(&target, facts.origin.as_deref()),
            has_doubtful_values: imported == Some(Fidelity::DoubtfulValues) && !edited,
            work,
            revision,
            attempt,
            sent_key,
            sent_payload: facts.payload_key(&content.body),
            target,
            content,
            changes,
            order_key,
            is_strict,
            answer: question.as_ref().err().cloned().map(Err),
            question: question.unwrap_or_default(),
            original_question,
            original_answer: None,
        })
    }

    /// What the plan must show of it, apart from what is done to it on the way.
    fn cautions(&self, target: &Target, route: Route) -> Vec<Change> {
        let Facts { origin, reason, routing_key, .. } = &self.facts;
        let to_origin = origin.as_ref() == Some(&target.queue);
        let expired = "It only expired in its origin. If that is a delay queue, choose the queue behind it as the target.";
        let bound = "Its origin comes from the broker's bindings at the time of capture, not from its headers.";
        let imported = |fidelity| match fidelity {
            Fidelity::Exact => {
                "It was imported, and Nixie cannot tell whether its original has been sent since."
            }
            _ => {
                "It was imported from \"Get messages\", which changes the types of headers. Its original may still be in its queue."
            }
        };
        let cautions = [
            self.candidate.imported.map(|fidelity| Change::Warning(imported(fidelity).into())),
            (self.candidate.revision > 0).then_some(Change::Edited),
            (routing_key.is_none() && route == Route::OwnExchange)
                .then_some(Change::GuessesRoutingKey),
            (to_origin && reason.as_deref() == Some("expired"))
                .then(|| Change::Warning(expired.into())),
            (to_origin && self.is_from_bindings).then(|| Change::Warning(bound.into())),
        ];
        cautions.into_iter().flatten().collect()
    }
}

fn is_broken_json(body: &str) -> bool {
    body.trim_start().starts_with(['{', '[']) && json::check(body).is_err()
}
