//! Closes the duplicates of a plan, once all its sends are settled.

use std::collections::HashMap;

use nixie_api::{MessageState::Open, Outcome, Verdict};

use super::ready::Described;
use crate::{
    Result,
    message::state::Event,
    now,
    operations::{
        job::{Job, ids},
        transition::change_since_plan,
    },
    store::{BATCH, Candidate, ItemResult, Version},
};

/// A duplicate is closed only behind a twin that certainly reached the same queue, unchanged.
pub async fn close(job: &Job<'_>) -> Result<()> {
    let mut after = 0;
    loop {
        let mut items = job.pending(Verdict::Duplicate, after, BATCH).await?;
        let (taken, candidates) =
            job.nixie.store.read().await?.candidates(&ids(&items), Version::Current).await?;
        items.truncate(taken);
        let Some(last) = items.last() else { return Ok(()) };
        after = last.id;
        let as_sent = |candidate: Candidate| {
            let Candidate { id, captured_from: ref queue, .. } = candidate;
            let vhost = job.nixie.vhost(&queue.broker, &queue.vhost)?;
            let described = Described::new(job.nixie, candidate);
            let target = job.request.target.as_ref().or(described.destination(vhost))?;
            Some((id, (target.clone(), described.fingerprint())))
        };
        let mut as_sent: HashMap<_, _> = candidates.into_iter().filter_map(as_sent).collect();

        let mut writer = job.step().await?;
        let standings = writer.standings(&ids(&items)).await?;
        let twins: Vec<_> = items.iter().filter_map(|item| item.related_id).collect();
        let arrived = writer.arrivals_of(&twins).await?;
        let (mut closed, mut results) = (Vec::new(), Vec::new());
        for item in &items {
            let twin_arrived = item.related_id.zip(as_sent.remove(&item.id)).is_some_and(
                |(twin, (target, fingerprint))| arrived.contains(&(twin, target, fingerprint)),
            );
            let reason = match change_since_plan(item, &standings, &[Open]) {
                Some(change) => change,
                None if twin_arrived => {
                    closed.push(item.id);
                    "Closed as a duplicate: its twin was replayed.".into()
                }
                None => "Left open: its twin's replay is not confirmed.".into(),
            };
            results.push(ItemResult::new(item.id, Outcome::Skipped, reason));
        }
        writer.apply(Event::ClosedAsDuplicate, &closed).await?;
        writer.count_closed(job.id, closed.len()).await?;
        writer.finish_items(job.id, &results, now()).await?;
        writer.commit().await?;
    }
}
