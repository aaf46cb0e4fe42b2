//! Finds where the brokers would lose messages before Nixie sees them. It changes nothing.

use std::{collections::BTreeSet, time::Duration};

use nixie_api::{Checkup, Diagnosis, Fault, FaultKind, Severity, Target, words};

use crate::{
    Nixie, Result,
    broker::{self, Lack, Publisher, Reach, Vhost},
    capture::{self, roster},
    message::outgoing::exchange_for,
    topology::{Topology, faults::Part, widened_permissions},
};

const MOST_NAMED: usize = 5;

pub async fn of_installation(nixie: &Nixie) -> Result<Checkup> {
    let mirrored = Vec::from_iter(roster::mirrored(&capture::queues(nixie).await?));
    Ok(examine(&nixie.vhosts, &mirrored).await)
}

/// `mirrored` adds to the queues that the config names.
pub async fn examine(vhosts: &[Vhost], mirrored: &[Target]) -> Checkup {
    let mut checkup = Checkup::default();
    for vhost in vhosts {
        let is_here = |queue: &&Target| **queue == vhost.queue(&queue.queue);
        let mut sources =
            BTreeSet::from_iter(mirrored.iter().filter(is_here).map(|queue| queue.queue.clone()));
        sources.extend(vhost.queues.iter().cloned());

        let mut visit = Visit { vhost, sources, targets: Vec::new(), checkup: &mut checkup };
        if let Err(problem) = visit.check_queues().await {
            visit.skip("Its queues", problem);
        }
        if let Err(problem) = visit.check_permissions().await {
            visit.skip("Nixie's permissions", problem);
        }
    }
    checkup.items.sort_by_key(Diagnosis::severity);
    checkup
}

/// To one virtual host.
struct Visit<'a> {
    vhost: &'a Vhost,
    /// The queues that Nixie consumes, and those that it would replay to.
    sources: BTreeSet<String>,
    targets: Vec<String>,
    checkup: &'a mut Checkup,
}

impl Visit<'_> {
    fn skip(&mut self, what: &str, why: impl std::fmt::Display) {
        let (broker, vhost) = (&self.vhost.broker, self.vhost.name());
        self.checkup
            .unchecked
            .push(format!("{broker}, {vhost}: {what} could not be checked. {why}"));
    }

    fn report(
        &mut self,
        queue: Option<&str>,
        faults: Vec<Fault>,
        advice: Vec<String>,
        commands: Vec<String>,
    ) {
        if !faults.is_empty() {
            let (broker, vhost) = (self.vhost.broker.clone(), self.vhost.name().into());
            self.checkup.items.push(Diagnosis {
                broker,
                vhost,
                queue: queue.map(String::from),
                faults,
                advice,
                commands,
            });
        }
    }

    async fn check_queues(&mut self) -> broker::Result<()> {
        let topology = self.vhost.topology(Duration::ZERO).await?;
        let cluster = self.vhost.cluster(&topology).await?;
        self.add_sources_and_targets(&topology);
        let mut unknown = Vec::new();
        for (name, queue) in
            topology.queues.iter().filter(|(name, _)| Some(*name) != self.vhost.receipts.as_ref())
        {
            let Some(part) = topology.part_of(name, self.sources.contains(name)) else { continue };
            if !queue.knows_policy {
                unknown.push(name);
                continue;
            }
            self.checkup.queues += 1;
            let patient = topology.examine(&cluster, name, part);
            let commands = patient.mending.commands(self.vhost.name());
            self.report(Some(name), patient.faults, patient.mending.advice, commands);
        }
        if !unknown.is_empty() {
            self.skip(&some_of(&unknown), "The broker has not reported a policy yet, which takes some seconds for a new queue.");
        }
        Ok(())
    }

    fn add_sources_and_targets(&mut self, topology: &Topology) {
        self.sources.extend(
            roster::configured(self.vhost, &Default::default())
                .into_iter()
                .map(|queue| queue.queue),
        );
        let feeders =
            BTreeSet::from_iter(self.sources.iter().flat_map(|name| topology.feeders(name)));
        let is_work = |name: &&String| {
            topology.part_of(name, self.sources.contains(*name)) == Some(Part::Work)
        };
        self.targets = feeders.into_iter().filter(is_work).cloned().collect();
    }

    async fn check_permissions(&mut self) -> broker::Result<()> {
        let mut broker = Publisher::connect(self.vhost).await?;
        let [mut configure, mut write, mut read]: [BTreeSet<String>; 3] = Default::default();
        let (mut unread, mut unwritten) = (Vec::new(), Vec::new());
        // Nixie declares the one for receipts itself.
        for queue in self
            .sources
            .clone()
            .into_iter()
            .filter(|name| Some(name) != self.vhost.receipts.as_ref())
        {
            match broker.reach_to_consume(&queue).await? {
                Reach::Permitted => {}
                Reach::Forbidden => unread.push(queue),
                Reach::Missing => {
                    let text =
                        "Nixie is to mirror it, but it does not exist, or its node is down.".into();
                    let fault =
                        Fault { kind: FaultKind::MissingQueue, severity: Severity::Danger, text };
                    self.report(
                        Some(&queue),
                        vec![fault],
                        vec!["Check its name, or declare it: Nixie never does.".into()],
                        Vec::new(),
                    );
                }
            }
        }
        read.extend(unread.iter().cloned());
        for queue in &self.targets {
            let Some(lack) = broker.lack_to_replay(queue).await? else { continue };
            write.insert(exchange_for(queue));
            if let Lack::ToBuild = lack {
                configure.insert(exchange_for(queue));
                read.insert(exchange_for(queue));
                write.insert(queue.clone());
            }
            unwritten.push(queue);
        }

        let fault = |severity, verb: &str, queues: String| Fault {
            kind: FaultKind::Permission,
            severity,
            text: format!("The broker does not let Nixie {verb} {queues}."),
        };
        let faults = [
            (!unread.is_empty()).then(|| fault(Severity::Danger, "consume", some_of(&unread))),
            (!unwritten.is_empty()).then(|| {
                fault(Severity::Caution, "replay through its own exchange to", some_of(&unwritten))
            }),
        ];
        let user = self.vhost.user().unwrap_or("USER");
        let command = widened_permissions(self.vhost.name(), user, &[configure, write, read]);
        let advice =
            vec!["The command keeps the permissions that the user has, and adds these.".into()];
        self.report(None, faults.into_iter().flatten().collect(), advice, vec![command]);
        Ok(())
    }
}

fn some_of(names: &[impl AsRef<str>]) -> String {
    let named = Vec::from_iter(names.iter().take(MOST_NAMED).map(AsRef::as_ref)).join(", ");
    match names.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {}", words::count(more as i64, "other")),
    }
}
