//! Closes the duplicates of a plan, once all its sends are settled.

use std::collections::HashSet;

use nixie_api::{Outcome, Verdict};

use super::targets::Identity;
use crate::{
    Result,
    message::state::{AttemptState, Event},
    now,
    operations::{
        job::{Job, ids},
        transition::change_since_plan,
    },
    store::{BATCH, Candidate, ItemResult},
};

/// A duplicate is closed only behind a twin that certainly reached the same queue, unchanged.
pub async fn close(job: &Job<'_>) -> Result<()> {
    let mut after = 0;
    loop {
        let items = job.pending(Verdict::Duplicate, after, BATCH).await?;
        let Some(last) = items.last() else { return Ok(()) };
        after = last.id;
        let candidates = job.nixie.store.read().await?.candidates(&ids(&items)).await?;

        let mut writer = job.step().await?;
        let standings = writer.standings(&ids(&items)).await?;
        let twins: Vec<_> = items.iter().filter_map(|item| item.related_id).collect();
        // One that died again lives on as a new message, so its work is not lost either.
        let arrived: HashSet<_> = (writer.attempts_of(&twins).await?.into_iter())
            .filter(|attempt| matches!(attempt.state, AttemptState::Confirmed | AttemptState::Died))
            .map(|attempt| (attempt.message_id, attempt.target, attempt.fingerprint))
            .collect();
        let twin_arrived = |candidate: &Candidate, twin| {
            let target = job.request.target.as_ref().or(candidate.origin.as_ref());
            target.is_some_and(|target| {
                arrived.contains(&(twin, target.clone(), Identity::of(candidate).fingerprint))
            })
        };

        let (mut closed, mut results) = (Vec::new(), Vec::new());
        for item in &items {
            let candidate =
                candidates.binary_search_by_key(&item.id, |candidate| candidate.id).ok();
            let reason = change_since_plan(item, &standings, Event::ClosedAsDuplicate)
                .unwrap_or_else(|| {
                    if candidate
                        .zip(item.related_id)
                        .is_some_and(|(index, twin)| twin_arrived(&candidates[index], twin))
                    {
                        closed.push(item.id);
                        "Closed as a duplicate: its twin was replayed.".into()
                    } else {
                        "Left open: its twin's replay is not confirmed.".into()
                    }
                });
            results.push(ItemResult::new(item.id, Outcome::Skipped, reason));
        }
        writer.apply(Event::ClosedAsDuplicate, &closed).await?;
        writer.finish_items(job.id, &results, now()).await?;
        writer.commit().await?;
    }
}
