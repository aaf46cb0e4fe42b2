//! Works out, with the broker's help, how each message would be sent, or why it cannot be.
//! A plan and its run both ask here, so the plan shows exactly what the run does.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use nixie_api::{Action, MessageId, OperationRequest, Target};

use super::ready::{Described, Ready};
use crate::{
    Nixie,
    broker::{self, Depth, Fate, Outlet, Publisher, Routes, Vhost},
    capture::roster,
    message::{
        Content,
        outgoing::{self, Route},
        state::{self, Event},
    },
    operations::job::Job,
    store::{Candidate, HELD_BYTES, Version},
};

pub enum Prepared {
    Ready(Box<Ready>),
    Blocked(String),
}

impl Prepared {
    pub fn ready(&self) -> Option<&Ready> {
        match self {
            Self::Ready(ready) => Some(ready),
            Self::Blocked(_) => None,
        }
    }

    pub fn ready_mut(&mut self) -> Option<&mut Ready> {
        match self {
            Self::Ready(ready) => Some(ready),
            Self::Blocked(_) => None,
        }
    }
}

pub struct Targets<'a> {
    nixie: &'a Nixie,
    request: &'a OperationRequest,
    mirrored: HashSet<Target>,
    /// Of the last candidates that were edited, for the checks.
    originals: HashMap<MessageId, Content>,
    links: HashMap<(&'a str, &'a str), Link>,
    has_forgotten: bool,
}

/// A connection to a virtual host, and what it has found out.
struct Link {
    publisher: Publisher,
    /// For each queue asked about: the ways in, or why there is none.
    surveys: HashMap<String, Result<(Routes, Depth), String>>,
}

impl<'a> Targets<'a> {
    pub async fn new(job: &'a Job<'a>) -> crate::Result<Self> {
        let mirrored = roster::wanted(job.nixie).await?.into_values().collect();
        Ok(Self {
            nixie: job.nixie,
            request: &job.request,
            mirrored,
            originals: HashMap::new(),
            links: HashMap::new(),
            has_forgotten: false,
        })
    }

    /// As many of the messages as fit in memory, in the version that is sent.
    pub async fn candidates(
        &mut self,
        ids: &[MessageId],
    ) -> crate::Result<(usize, Vec<Candidate>)> {
        let version = if self.request.action == Action::Return {
            Version::Received
        } else {
            Version::Current
        };
        let mut reader = self.nixie.store.read().await?;
        let (mut taken, mut candidates) = reader.candidates(ids, version).await?;
        let edited =
            candidates.iter().filter(|one| one.revision > 0 && self.nixie.origins.have_checks());
        let edited: Vec<_> = edited.map(|one| (one.id, 0)).collect();
        if !edited.is_empty() {
            let originals = reader.first_contents(&edited, HELD_BYTES).await?;
            if let Some((left_out, _)) = edited.get(originals.len()) {
                taken = ids.partition_point(|id| id < left_out);
                candidates.retain(|one| one.id < *left_out);
            }
            self.originals = edited.iter().map(|(id, _)| *id).zip(originals).collect();
        }
        Ok((taken, candidates))
    }

    pub async fn prepare(&mut self, candidate: Candidate) -> broker::Result<Prepared> {
        let blocked = |reason: &str| Ok(Prepared::Blocked(reason.to_owned()));
        if !Event::AttemptWritten.applies_to(candidate.state) {
            return blocked(&format!("It is {}.", state::in_words(candidate.state)));
        }
        let Target { broker, vhost, .. } = &candidate.captured_from;
        let Some(vhost) = self.nixie.vhost(broker, vhost) else {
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
        let ready = if self.request.action == Action::Return {
            let Candidate { captured_from, content, .. } = &candidate;
            let route = self.route(vhost, captured_from, &content.envelope.routing_key).await?;
            route.map(|route| Ready::to_return(candidate, route, vhost.user()))
        } else {
            let original = self.originals.remove(&candidate.id);
            let described = Described::new(self.nixie, candidate);
            let Some(queue) = self.request.target.as_ref().or(described.destination(vhost)) else {
                return blocked(&described.why_no_origin(vhost));
            };
            let target = vhost.queue(queue);
            let route = self.route(vhost, &target, described.routing_key()).await?;
            route.and_then(|route| {
                described.make_ready(target, route, vhost.user(), self.request.new_ids, original)
            })
        };
        let ready = match ready {
            Ok(ready) => ready,
            Err(reason) => return blocked(&reason),
        };
        match self.publisher(vhost).await?.objection(&ready.content).await? {
            Some(objection) => blocked(objection),
            None => Ok(Prepared::Ready(Box::new(ready))),
        }
    }

    async fn route(
        &mut self,
        vhost: &'a Vhost,
        target: &Target,
        routing_key: &str,
    ) -> broker::Result<Result<Route, String>> {
        let queue = &target.queue;
        if self.mirrored.contains(target) {
            let advice = match self.request.action {
                Action::Return => "Stop mirroring it first.",
                _ => "Choose another target.",
            };
            return Ok(Err(format!(
                "Nixie itself captures {queue:?}, so it would only come back. {advice}"
            )));
        }
        let routes = self.link(vhost).await?.routes(queue).await?;
        Ok(routes.and_then(|routes| self.choose_route(routes, queue, routing_key)))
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

    /// When it was surveyed.
    pub fn depth(&self, target: &Target) -> Option<Depth> {
        let survey = self.links.get(&self.home_of(target))?.surveys.get(&target.queue)?;
        survey.as_ref().ok().map(|(_, depth)| *depth)
    }

    /// `None` if the broker does not tell.
    pub async fn present_depth(&mut self, target: &Target) -> Option<Depth> {
        self.publisher(self.vhost_of(target)).await.ok()?.depth(&target.queue).await.ok()?.ok()
    }

    /// After anything but a confirm, the queue or its binding may be gone: ask again.
    pub fn learn(&mut self, target: &Target, fate: &Fate) {
        if *fate != Fate::Confirmed {
            self.forget(target);
        }
        if let Fate::Unknown(_) = fate
            && let Some(link) = self.links.get_mut(&self.home_of(target))
        {
            link.publisher.give_up();
        }
    }

    pub fn forget(&mut self, target: &Target) {
        if let Some(link) = self.links.get_mut(&self.home_of(target)) {
            link.surveys.remove(&target.queue);
        }
        self.has_forgotten = true;
    }

    /// Whether something that was prepared since [`begin_anew`](Self::begin_anew) might not be prepared alike now.
    pub fn have_changed(&self) -> bool {
        self.has_forgotten || self.links.values().any(|link| !link.publisher.is_alive())
    }

    pub fn begin_anew(&mut self) {
        self.links.retain(|_, link| link.publisher.is_alive());
        self.has_forgotten = false;
    }

    pub fn vhost_of(&self, target: &Target) -> &'a Vhost {
        self.nixie
            .vhost(&target.broker, &target.vhost)
            .expect("targets are made from configured virtual hosts")
    }

    fn home_of(&self, target: &Target) -> (&'a str, &'a str) {
        let vhost = self.vhost_of(target);
        (&vhost.broker, vhost.name())
    }

    pub async fn publisher(&mut self, vhost: &'a Vhost) -> broker::Result<&mut Publisher> {
        Ok(&mut self.link(vhost).await?.publisher)
    }

    /// Connects if need be.
    async fn link(&mut self, vhost: &'a Vhost) -> broker::Result<&mut Link> {
        let link = match self.links.entry((&vhost.broker, vhost.name())) {
            Entry::Occupied(entry) if entry.get().publisher.is_alive() => entry.into_mut(),
            entry => {
                let publisher = Publisher::connect(vhost).await?;
                self.has_forgotten |= matches!(entry, Entry::Occupied(_));
                entry.insert_entry(Link { publisher, surveys: HashMap::new() }).into_mut()
            }
        };
        link.publisher.check_not_blocked()?;
        Ok(link)
    }

    /// The connection that the target's messages were prepared on, even if it has died since.
    pub fn outlet_for(&self, target: &Target) -> Option<Outlet> {
        self.links.get(&self.home_of(target)).map(|link| link.publisher.outlet())
    }
}

impl Link {
    async fn routes(&mut self, queue: &str) -> broker::Result<Result<Routes, String>> {
        if !self.surveys.contains_key(queue) {
            let survey = match self.publisher.depth(queue).await? {
                Ok(depth) => Ok((self.publisher.routes(queue).await?, depth)),
                Err(reason) => Err(reason),
            };
            self.surveys.insert(queue.to_owned(), survey);
        }
        Ok(self.surveys[queue].clone().map(|(routes, _)| routes))
    }
}
