//! The verdicts of a replay's plan.

use std::collections::HashMap;

use nixie_api::{MessageId, Target, TargetLoad, Verdict};

use super::{
    judge::{self, Evidence},
    targets::{Prepared, Targets},
};
use crate::{
    Result,
    checks::Asker,
    message::{dedup::Ahead, verdict::Ruling},
    operations::{job::Job, plan::Planned},
    store::Candidate,
};

pub struct Planner<'a> {
    job: &'a Job<'a>,
    targets: Targets<'a>,
    asker: Asker,
    ahead: Ahead,
    /// The messages with an ordering key that the plan finishes, with all before them. In order.
    cleared: Vec<MessageId>,
    /// By broker and virtual host, so that a million messages do not each wait for a timeout.
    unreachable: HashMap<(String, String), String>,
}

impl<'a> Planner<'a> {
    pub async fn new(job: &'a Job<'a>) -> Result<Self> {
        job.await_rebuild().await?;
        let (asker, ahead, cleared, unreachable) = Default::default();
        Ok(Self { job, targets: Targets::new(job).await?, asker, ahead, cleared, unreachable })
    }

    pub async fn plan(&mut self, mut ids: &[MessageId]) -> Result<Vec<Planned>> {
        let mut planned = Vec::new();
        while !ids.is_empty() {
            let (taken, candidates) = self.targets.candidates(ids).await?;
            planned.extend(self.plan_each(&ids[..taken], candidates).await?);
            ids = &ids[taken..];
        }
        Ok(planned)
    }

    pub fn load(&self, target: &Target) -> Option<TargetLoad> {
        let depth = self.targets.depth(target)?;
        Some(TargetLoad { target: target.clone(), depth: depth.ready, consumers: depth.consumers })
    }

    async fn plan_each(
        &mut self,
        ids: &[MessageId],
        candidates: Vec<Candidate>,
    ) -> Result<Vec<Planned>> {
        let mut batch = Vec::new();
        for candidate in candidates {
            batch.push((candidate.id, candidate.revision, self.prepare(candidate).await));
        }
        judge::ask(
            &mut self.asker,
            batch.iter_mut().filter_map(|(.., one)| one.ready_mut()).collect(),
        )
        .await;
        let ready: Vec<_> = batch.iter().filter_map(|(.., prepared)| prepared.ready()).collect();
        let mut evidence =
            Evidence::gather(&mut self.job.nixie.store.read().await?, ids, &ready, None).await?;

        let plan = |(id, revision, prepared)| {
            let mut ready = match prepared {
                Prepared::Ready(ready) => ready,
                Prepared::Blocked(reason) => {
                    return Planned::new(id, revision, Ruling::Blocked(reason));
                }
            };
            let is_next = evidence
                .earlier
                .get(&id)
                .is_none_or(|earlier| self.cleared.binary_search(earlier).is_ok());
            if is_next {
                evidence.earlier.remove(&id);
            }
            let ruling = evidence.rule(&mut ready, &mut self.ahead, |_| self.job.request.force);
            if ready.order_key.is_some() && is_next && ruling.verdict() != Verdict::Held {
                self.cleared.push(id);
            }
            match ruling.verdict() {
                Verdict::Send => Planned {
                    id,
                    revision,
                    ruling,
                    target: Some(ready.target),
                    changes: ready.changes,
                },
                _ => Planned::new(id, revision, ruling),
            }
        };
        Ok(batch.into_iter().map(plan).collect())
    }

    async fn prepare(&mut self, candidate: Candidate) -> Prepared {
        let Target { broker, vhost, .. } = candidate.captured_from.clone();
        let home = (broker, vhost);
        if let Some(reason) = self.unreachable.get(&home) {
            return Prepared::Blocked(reason.clone());
        }
        self.targets.prepare(candidate).await.unwrap_or_else(|error| {
            let reason = format!("{error} Plan again once that is over.");
            self.unreachable.insert(home, reason.clone());
            Prepared::Blocked(reason)
        })
    }
}
