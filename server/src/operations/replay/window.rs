//! One window of a replay: write the attempts and commit, publish them, record what became of them.
//! A crash between the steps leaves attempts pending, which are then in doubt and never resent.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use nixie_api::{MessageId, OperationItem, Outcome, Target, Timestamp};

use super::{
    planner::rule,
    ready::Ready,
    targets::{Prepared, Targets},
};
use crate::{
    Result,
    broker::Fate,
    leases,
    message::{
        dedup::{Ahead, Claims},
        state::{AttemptState, Event},
        verdict::{Hold, Ruling},
    },
    nixie::insist,
    now,
    operations::{job::Job, transition::change_since_plan},
    store::{ItemResult, NewAttempt, NewClaim},
};

const SLOW_CONFIRM: Duration = Duration::from_secs(2);

/// Items of one virtual host, in capture order.
#[derive(Default)]
pub struct Window {
    pub entries: Vec<(OperationItem, Prepared)>,
}

impl Window {
    /// Returns the target and the fate of each message that it tried to publish.
    pub async fn send(
        self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
    ) -> Result<Vec<(Target, Fate)>> {
        let (claimed, claimed_at) = self.claim(job).await?;
        let (mut ids, mut destinations, mut contents) = (Vec::new(), Vec::new(), Vec::new());
        for ready in claimed {
            ids.push(ready.work.id);
            destinations.push(ready.target);
            contents.push(ready.content);
        }
        let Some(publisher) =
            destinations.first().and_then(|target| targets.connection_for(target))
        else {
            return Ok(Vec::new());
        };
        // If this process was frozen meanwhile, someone may have settled the attempts as not sent.
        let fates = if claimed_at.is_long_ago() {
            vec![Fate::NotSent("Nixie stalled before it could send it.".into()); ids.len()]
        } else {
            tokio::select! {
                fates = publisher.publish(&contents, &job.nixie.shutdown) => fates,
                never = explain_delay(job) => never,
            }
        };
        insist(|| record(job, &ids, &destinations, &fates)).await?;
        Ok(destinations.into_iter().zip(fates).collect())
    }

    /// Checks each message again, and writes an attempt for those that are still to be sent.
    async fn claim(self, job: &Job<'_>) -> Result<(Vec<Ready>, Moment)> {
        let ids: Vec<_> = self.entries.iter().map(|(item, _)| item.id).collect();
        let work: Vec<_> =
            self.entries.iter().filter_map(|(_, prepared)| prepared.work()).collect();
        let mut writer = job.step().await?;
        let standings = writer.standings(&ids).await?;
        let claims = writer.claims(&work).await?;

        let (mut claimed, mut left, mut ahead) = (Vec::new(), Vec::new(), Ahead::default());
        for (item, prepared) in self.entries {
            match (change_since_plan(&item, &standings, Event::AttemptWritten), prepared) {
                (Some(change), _) => left.push(ItemResult::new(item.id, Outcome::Skipped, change)),
                (None, Prepared::Blocked(reason)) => {
                    left.push(ItemResult::new(item.id, Outcome::Failed, reason))
                }
                (None, Prepared::Ready(mut ready)) => {
                    // A force covers only what its plan showed. Only a forced item names a twin.
                    let may_force =
                        item.related_id.is_some() && !claims.are_news_to(job.id, &ready.work);
                    let force = |hold, twin| {
                        let by_a_person = matches!(hold, Hold::TwinDiscarded | Hold::TwinEdited);
                        may_force && (!by_a_person || item.related_id == Some(twin))
                    };
                    match rule(&mut ready.work, &standings, &claims, &mut ahead, force) {
                        Ruling::Send | Ruling::Forced { .. } => claimed.push(*ready),
                        ruling => left.push(ItemResult {
                            related_id: ruling.twin(),
                            ..ItemResult::new(item.id, Outcome::Skipped, ruling.reason())
                        }),
                    }
                }
            }
        }

        let attempts: Vec<_> = claimed.iter().map(attempt).collect();
        writer.insert_attempts(job.id, &attempts, &new_claims(&claimed, &claims), now()).await?;
        let ids: Vec<_> = claimed.iter().map(|ready| ready.work.id).collect();
        writer.apply(Event::AttemptWritten, &ids).await?;
        writer.finish_items(job.id, &left, now()).await?;
        // Before the commit: from then on, another replica can take over.
        let claimed_at = Moment(Instant::now(), now());
        writer.commit().await?;
        Ok((claimed, claimed_at))
    }
}

/// By both clocks: the monotonic one misses a suspend, and the other can be set back.
struct Moment(Instant, Timestamp);

impl Moment {
    fn is_long_ago(&self) -> bool {
        let long = leases::TERM / 2;
        self.0.elapsed() > long || self.1 + long < now()
    }
}

/// Never ends.
async fn explain_delay<T>(job: &Job<'_>) -> T {
    loop {
        tokio::time::sleep(SLOW_CONFIRM).await;
        let note = "Waiting for the broker's confirms. It may be short of memory or disk space.";
        // Whatever stops this also stops the next step, once this window is recorded.
        let _ = job.wait(note, Duration::ZERO).await;
    }
}

fn attempt(ready: &Ready) -> NewAttempt<'_> {
    NewAttempt {
        id: ready.attempt,
        message_id: ready.work.id,
        revision: ready.revision,
        target: &ready.target.queue,
        sent_key: ready.sent_key,
        fingerprint: ready.work.fingerprint,
    }
}

fn new_claims(claimed: &[Ready], existing: &Claims) -> Vec<NewClaim> {
    let (mut claims, mut turns) = (Vec::new(), HashMap::new());
    for Ready { work, attempt, .. } in claimed {
        for &key in &work.keys {
            let turn =
                turns.entry(key).and_modify(|turn| *turn += 1).or_insert(existing.next_turn(&key));
            claims.push(NewClaim {
                key,
                turn: *turn,
                attempt_id: *attempt,
                fingerprint: work.fingerprint,
            });
        }
    }
    claims
}

/// Runs even if the operation was paused or cancelled meanwhile: these messages did go out.
async fn record(
    job: &Job<'_>,
    ids: &[MessageId],
    targets: &[Target],
    fates: &[Fate],
) -> Result<()> {
    let result = |((&id, target), fate): ((_, &Target), &Fate)| {
        let queue = &target.queue;
        let (outcome, reason) = match fate {
            Fate::Confirmed => (Outcome::Done, None),
            Fate::Returned => (
                Outcome::Failed,
                Some(format!(
                    "The broker returned it: the queue {queue:?} is gone, or is not bound to Nixie's exchange."
                )),
            ),
            Fate::Nacked => {
                (Outcome::Failed, Some(format!("The queue {queue:?} refused it. It may be full.")))
            }
            Fate::NotSent(reason) => (Outcome::Failed, Some(reason.clone())),
            Fate::Unknown(reason) => (Outcome::InDoubt, Some(reason.clone())),
        };
        ItemResult::new(id, outcome, reason)
    };
    let results: Vec<_> = ids.iter().zip(targets).zip(fates).map(result).collect();

    let mut writer = job.nixie.write_under(job.lease).await?;
    // If an earlier try of this write did commit, the messages may be on other attempts by now.
    let unrecorded: HashSet<_> =
        writer.unrecorded(job.id, AttemptState::Pending).await?.into_iter().collect();
    for (outcome, event) in [
        (Outcome::Done, Event::Confirmed),
        (Outcome::Failed, Event::Refused),
        (Outcome::InDoubt, Event::OutcomeUnknown),
    ] {
        let affected =
            results.iter().filter(|result| result.outcome == outcome).map(|result| result.id);
        writer
            .apply(event, &affected.filter(|id| unrecorded.contains(id)).collect::<Vec<_>>())
            .await?;
    }
    writer.finish_items(job.id, &results, now()).await?;
    Ok(writer.commit().await?)
}
