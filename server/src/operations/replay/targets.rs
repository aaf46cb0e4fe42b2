//! Works out, with the broker's help, how each message would be sent, or why it cannot be.
//! A plan and its run both ask here, so the plan shows exactly what the run does.

use std::collections::{HashMap, hash_map::Entry};

use nixie_api::{OperationRequest, Target};
use uuid::Uuid;

use crate::{
    Nixie,
    broker::{self, Fate, Publisher, Routes, Vhost},
    frameworks,
    message::{
        Envelope,
        dedup::{self, Work},
        digest::Digest,
        outgoing::{self, Change, Route, Sending},
        state::{self, Event},
    },
    operations::job::Job,
    store::Candidate,
};

pub enum Prepared {
    Ready(Box<Ready>),
    Blocked(String),
}

impl Prepared {
    pub fn work(&self) -> Option<&Work> {
        match self {
            Self::Ready(ready) => Some(&ready.work),
            Self::Blocked(_) => None,
        }
    }
}

/// A message that the broker would take.
pub struct Ready {
    pub work: Work,
    pub revision: i64,
    pub attempt: Uuid,
    pub sent_key: Digest,
    pub target: Target,
    pub envelope: Envelope,
    pub body_size: usize,
    pub changes: Vec<Change>,
}

/// What a consumer would know a message by.
pub struct Identity {
    routing_key: String,
    key_is_known: bool,
    pub fingerprint: Digest,
}

impl Identity {
    pub fn of(Candidate { envelope, queue, body_hash, revision, .. }: &Candidate) -> Self {
        let facts = frameworks::read(envelope, queue);
        let key_is_known = facts.routing_key.is_some();
        let routing_key = facts.routing_key.unwrap_or_else(|| envelope.routing_key.clone());
        let message_type = facts.message_type.as_deref();
        let fingerprint =
            outgoing::fingerprint(envelope, body_hash, &routing_key, message_type, *revision > 0);
        Self { routing_key, key_is_known, fingerprint }
    }
}

pub struct Targets<'a> {
    nixie: &'a Nixie,
    request: &'a OperationRequest,
    publishers: HashMap<(&'a str, &'a str), Publisher>,
    /// For each queue asked about: the ways in, or why there is none.
    surveyed: HashMap<Target, Result<Routes, String>>,
}

impl<'a> Targets<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let (publishers, surveyed) = Default::default();
        Self { nixie: job.nixie, request: &job.request, publishers, surveyed }
    }

    pub async fn prepare(&mut self, candidate: Candidate) -> broker::Result<Prepared> {
        let blocked = |reason: &str| Ok(Prepared::Blocked(reason.to_owned()));
        if !Event::AttemptWritten.applies_to(candidate.state) {
            return blocked(&format!("It is {}.", state::in_words(candidate.state)));
        }
        let Some(queue) = self.request.target.as_ref().or(candidate.origin.as_ref()) else {
            return blocked("Its headers do not tell which queue it failed in. Choose a target.");
        };
        let Some(vhost) = self.nixie.vhost(&candidate.broker, &candidate.vhost) else {
            let Candidate { broker, vhost, .. } = &candidate;
            return blocked(&format!(
                "It came from the virtual host {vhost:?} of the broker named {broker:?}, which is not \
                 configured. Add it, under that name."
            ));
        };
        if !vhost.is_vouched_for(&candidate.broker_host) {
            return blocked(&format!(
                "It was captured from the broker at {}, and Nixie now connects to {}. If they are the \
                 same broker, say so with --broker-name {name}, or `name = {name:?}` in the config file.",
                candidate.broker_host,
                vhost.host(),
                name = vhost.broker,
            ));
        }
        let target = vhost.queue(queue);
        let routes = match self.survey(vhost, &target).await? {
            Ok(routes) => routes,
            Err(reason) => return blocked(&reason),
        };
        let ready = match self.address(candidate, vhost, target, routes) {
            Ok(ready) => ready,
            Err(reason) => return blocked(&reason),
        };
        match self.publisher(vhost).await?.objection(&ready.envelope, ready.body_size).await? {
            Some(objection) => blocked(objection),
            None => Ok(Prepared::Ready(Box::new(ready))),
        }
    }

    fn address(
        &self,
        candidate: Candidate,
        vhost: &Vhost,
        target: Target,
        routes: Routes,
    ) -> Result<Ready, String> {
        let Identity { routing_key, key_is_known, fingerprint } = Identity::of(&candidate);
        let Candidate { id, revision, dedup_key, body_hash, mut envelope, .. } = candidate;
        let route = self.choose_route(routes, &target.queue, &routing_key)?;

        let (edited, identified) = (revision > 0, envelope.message_id().is_some());
        let captured_key = dedup::own_key(envelope.message_id(), &body_hash);
        let sending = Sending {
            queue: &target.queue,
            route,
            routing_key: &routing_key,
            user: vhost.user(),
            attempt: Uuid::now_v7(),
            dedup_key: &dedup_key,
            new_id: self.request.new_ids && edited && identified,
        };
        let mut changes = outgoing::prepare(&mut envelope, &sending);
        changes.extend(edited.then_some(Change::Edited));
        changes.extend(
            (!key_is_known && route == Route::OwnExchange).then_some(Change::GuessesRoutingKey),
        );

        let sent_key = dedup::own_key(envelope.message_id(), &body_hash);
        let mut keys = vec![dedup_key, captured_key, sent_key];
        keys.sort_unstable();
        keys.dedup();
        let keys = keys.iter().map(|key| dedup::scoped(key, &target)).collect();
        Ok(Ready {
            work: Work { id, keys, fingerprint, identified, ..Work::default() },
            attempt: sending.attempt,
            body_size: candidate.body_size as usize,
            sent_key,
            revision,
            target,
            envelope,
            changes,
        })
    }

    /// The default exchange changes the routing key, and a second failure can then vanish.
    fn choose_route(
        &self,
        routes: Routes,
        queue: &str,
        routing_key: &str,
    ) -> Result<Route, String> {
        let may_use_default = routing_key == queue || self.request.allow_default_exchange;
        if routes.own_exchange {
            return Ok(Route::OwnExchange);
        }
        if routes.default_exchange && may_use_default {
            return Ok(Route::DefaultExchange);
        }
        let alternative = match routes.default_exchange {
            true => " Or allow the default exchange, which changes the routing key.",
            false => "",
        };
        Err(format!(
            "Nixie lacks a permission. Grant its broker user configure, write and read on the \
             exchange {:?}, and write on the queue {queue:?}.{alternative}",
            outgoing::exchange_for(queue)
        ))
    }

    async fn survey(
        &mut self,
        vhost: &'a Vhost,
        target: &Target,
    ) -> broker::Result<Result<Routes, String>> {
        if let Some(known) = self.surveyed.get(target) {
            return Ok(known.clone());
        }
        let survey = if vhost.queues.contains(&target.queue) {
            Err(format!(
                "Nixie itself captures {:?}, so it would only come back. Choose another target.",
                target.queue
            ))
        } else {
            let publisher = self.publisher(vhost).await?;
            match publisher.depth(&target.queue).await? {
                Ok(_) => Ok(publisher.routes(&target.queue).await?),
                Err(reason) => Err(reason),
            }
        };
        self.surveyed.insert(target.clone(), survey.clone());
        Ok(survey)
    }

    /// After anything but a confirm, the queue or its binding may be gone: ask again.
    pub fn learn(&mut self, target: &Target, fate: &Fate) {
        if *fate != Fate::Confirmed {
            self.forget(target);
        }
    }

    pub fn forget(&mut self, target: &Target) {
        self.surveyed.remove(target);
    }

    pub fn vhost_of(&self, target: &Target) -> &'a Vhost {
        self.nixie
            .vhost(&target.broker, &target.vhost)
            .expect("targets are made from configured virtual hosts")
    }

    /// Connects if need be.
    pub async fn publisher(&mut self, vhost: &'a Vhost) -> broker::Result<&mut Publisher> {
        let publisher = match self.publishers.entry((&vhost.broker, vhost.name())) {
            Entry::Occupied(entry) if entry.get().is_alive() => entry.into_mut(),
            entry => {
                let publisher = Publisher::connect(vhost).await?;
                self.surveyed.retain(|target, _| (&*target.broker, &*target.vhost) != *entry.key());
                entry.insert_entry(publisher).into_mut()
            }
        };
        publisher.check_not_blocked()?;
        Ok(publisher)
    }

    /// The connection that the target's messages were prepared on, even if it has died since.
    pub fn connection_for(&mut self, target: &Target) -> Option<&mut Publisher> {
        let vhost = self.vhost_of(target);
        self.publishers.get_mut(&(vhost.broker.as_str(), vhost.name()))
    }
}
