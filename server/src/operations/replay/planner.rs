//! The verdicts of a replay's plan.

use std::collections::HashMap;

use nixie_api::MessageId;

use super::targets::{Prepared, Targets};
use crate::{
    Result,
    message::{
        dedup::{self, Ahead, Claims, Work},
        verdict::{Hold, Ruling},
    },
    operations::{job::Job, plan::Planned},
    store::{Candidate, Standing},
};

pub struct Planner<'a> {
    job: &'a Job<'a>,
    targets: Targets<'a>,
    ahead: Ahead,
    /// By broker and virtual host, so that a million messages do not each wait for a timeout.
    unreachable: HashMap<(String, String), String>,
}

impl<'a> Planner<'a> {
    pub async fn new(job: &'a Job<'a>) -> Result<Self> {
        Ok(Self {
            job,
            targets: Targets::new(job).await?,
            ahead: Ahead::default(),
            unreachable: HashMap::new(),
        })
    }

    pub async fn plan(&mut self, mut ids: &[MessageId]) -> Result<Vec<Planned>> {
        let mut planned = Vec::new();
        while !ids.is_empty() {
            let (taken, candidates) = self.job.nixie.store.read().await?.candidates(ids).await?;
            planned.extend(self.plan_each(&ids[..taken], candidates).await?);
            ids = &ids[taken..];
        }
        Ok(planned)
    }

    async fn plan_each(
        &mut self,
        ids: &[MessageId],
        candidates: Vec<Candidate>,
    ) -> Result<Vec<Planned>> {
        let mut batch = Vec::new();
        for candidate in candidates {
            let (id, revision) = (candidate.id, candidate.revision);
            let home = (candidate.broker.clone(), candidate.vhost.clone());
            let prepared = match self.unreachable.get(&home) {
                Some(reason) => Prepared::Blocked(reason.clone()),
                None => self.targets.prepare(candidate).await.unwrap_or_else(|error| {
                    let reason = format!("{error} Plan again once that is over.");
                    self.unreachable.insert(home, reason.clone());
                    Prepared::Blocked(reason)
                }),
            };
            batch.push((id, revision, prepared));
        }

        let mut reader = self.job.nixie.store.read().await?;
        let standings = reader.standings(ids).await?;
        let work: Vec<_> = batch.iter().filter_map(|(_, _, prepared)| prepared.work()).collect();
        let claims = reader.claims(&work).await?;
        let plan = |(id, revision, prepared)| {
            let left = |ruling| Planned { id, revision, ruling, target: None, changes: Vec::new() };
            let mut ready = match prepared {
                Prepared::Ready(ready) => ready,
                Prepared::Blocked(reason) => return left(Ruling::Blocked(reason)),
            };
            match rule(&mut ready.work, &standings, &claims, &mut self.ahead, |_, _| {
                self.job.request.force
            }) {
                ruling @ (Ruling::Send | Ruling::Forced { .. }) => Planned {
                    id,
                    revision,
                    ruling,
                    target: Some(ready.target),
                    changes: ready.changes,
                },
                ruling => left(ruling),
            }
        };
        Ok(batch.into_iter().map(plan).collect())
    }
}

/// Judges the work, and puts it ahead of those that follow if it is to be sent.
pub fn rule(
    work: &mut Work,
    standings: &[Standing],
    claims: &Claims,
    ahead: &mut Ahead,
    force: impl FnOnce(Hold, MessageId) -> bool,
) -> Ruling {
    if let Ok(index) = standings.binary_search_by_key(&work.id, |standing| standing.id) {
        (work.discarded_twin, work.edited_twin) =
            (standings[index].discarded_twin, standings[index].edited_twin);
    }
    let ruling = match dedup::judge(work, claims, ahead) {
        Ruling::Held { hold, twin } if force(hold, twin) => Ruling::Forced { hold, twin },
        ruling => ruling,
    };
    if matches!(ruling, Ruling::Send | Ruling::Forced { .. }) {
        ahead.add(work);
    }
    ruling
}
