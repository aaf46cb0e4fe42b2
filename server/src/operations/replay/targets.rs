//! Works out, with the broker's help, how each message would be sent, or why it cannot be.
//! A plan and its run both ask here, so the plan shows exactly what the run does.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use nixie_api::{OperationRequest, Target};

use super::ready::{Described, Ready};
use crate::{
    Nixie,
    broker::{self, Fate, Publisher, Routes, Vhost},
    capture::roster,
    message::{
        dedup::Work,
        outgoing::{self, Route},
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

pub struct Targets<'a> {
    nixie: &'a Nixie,
    request: &'a OperationRequest,
    mirrored: HashSet<Target>,
    publishers: HashMap<(&'a str, &'a str), Publisher>,
    /// For each queue asked about: the ways in, or why there is none.
    surveyed: HashMap<Target, Result<Routes, String>>,
}

impl<'a> Targets<'a> {
    pub async fn new(job: &'a Job<'a>) -> crate::Result<Self> {
        let mirrored = roster::wanted(job.nixie).await?.into_values().collect();
        let (publishers, surveyed) = Default::default();
        Ok(Self { nixie: job.nixie, request: &job.request, mirrored, publishers, surveyed })
    }

    pub async fn prepare(&mut self, candidate: Candidate) -> broker::Result<Prepared> {
        let blocked = |reason: &str| Ok(Prepared::Blocked(reason.to_owned()));
        if !Event::AttemptWritten.applies_to(candidate.state) {
            return blocked(&format!("It is {}.", state::in_words(candidate.state)));
        }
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
        let frameworks = &self.nixie.frameworks;
        let described = Described::new(frameworks, candidate);
        let Some(queue) = self.request.target.as_ref().or(described.destination(vhost)) else {
            return blocked(&described.why_no_origin(vhost));
        };
        let target = vhost.queue(queue);
        let routes = match self.survey(vhost, &target).await? {
            Ok(routes) => routes,
            Err(reason) => return blocked(&reason),
        };
        let ready = match self.choose_route(routes, &target.queue, described.routing_key()) {
            Ok(route) => {
                described.make_ready(frameworks, target, route, vhost.user(), self.request.new_ids)
            }
            Err(reason) => return blocked(&reason),
        };
        match self.publisher(vhost).await?.objection(&ready.content).await? {
            Some(objection) => blocked(objection),
            None => Ok(Prepared::Ready(Box::new(ready))),
        }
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
        let survey = if self.mirrored.contains(target) {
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
