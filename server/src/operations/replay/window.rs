//! One window of a replay: write the attempts and commit, publish them, record what became of them.
//! A crash between the steps leaves attempts pending, which are then in doubt and never resent.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use nixie_api::{Action, MessageId, MessageState::Open, OperationItem, Outcome, Target, Timestamp};

use super::{
    judge::Evidence,
    ready::Ready,
    recovery::{self, doubt},
    targets::Prepared,
};
use crate::{
    Error, Result,
    broker::{self, Fate, Outlet},
    claims, leases,
    message::{
        dedup::Ahead,
        digest::sha256,
        state::{AttemptState, Event},
        verdict::{Hold, Holds, Ruling},
    },
    now,
    operations::{job::Job, transition::change_since_plan},
    proofs::follow_up,
    store::{ItemResult, NewAttempt},
};

const SLOW_CONFIRM: Duration = Duration::from_secs(2);
/// So many are claimed and published at a time, so that the broker and the database work at once.
const PART: usize = 250;

/// Items of one virtual host, in capture order.
pub struct Window {
    pub entries: Vec<(OperationItem, Prepared)>,
}

/// One message that a window tried to publish.
pub struct Sent {
    pub id: MessageId,
    pub target: Target,
    pub fate: Fate,
}

impl Window {
    /// Whether a check has not answered for a message that was not forced past just that.
    pub fn lacks_an_answer(&self) -> bool {
        self.entries.iter().any(|(item, prepared)| {
            let is_unanswered =
                prepared.ready().is_some_and(|one| matches!(one.answer, Some(Err(_))));
            is_unanswered && !was_forced(item, &vec![(Hold::Unanswered(String::new()), None)])
        })
    }

    pub fn first_target(&self) -> Option<&Target> {
        self.entries.iter().find_map(|(_, prepared)| Some(&prepared.ready()?.target))
    }

    /// It has an outlet unless all its messages are blocked. The other work runs once all are published.
    pub async fn send(
        mut self,
        job: &Job<'_>,
        outlet: Option<Outlet>,
        other_work: impl Future,
    ) -> Result<Vec<Sent>> {
        let Some(outlet) = outlet else { return self.claim(job).await.map(|_| Vec::new()) };
        let (mut flight, mut messages, mut claiming) = (outlet.flight(), Vec::new(), Ok(()));
        while claiming.is_ok() && !self.entries.is_empty() {
            let entries = self.entries.drain(..PART.min(self.entries.len())).collect();
            claiming = Self { entries }.claim(job).await.map(|(claimed, claimed_at)| {
                for Ready { work, target, content, .. } in claimed {
                    messages.push((work.id, target));
                    // If this process was frozen meanwhile, someone may have settled the attempt as not sent.
                    match claimed_at.is_long_ago() {
                        true => flight.withhold(content, "Nixie stalled before it could send it."),
                        false => flight.send(content),
                    }
                }
            });
        }
        if messages.is_empty() {
            return claiming.map(|()| Vec::new());
        }
        let settle = async {
            let fates = tokio::select! {
                fates = flight.land(&job.nixie.shutdown) => fates,
                never = explain_delay(job, &outlet) => never,
            };
            let sent = messages.into_iter().zip(fates);
            let sent = Vec::from_iter(sent.map(|((id, target), fate)| Sent { id, target, fate }));
            job.nixie.insist(|| record(job, &sent)).await.map(|()| sent)
        };
        let (sent, _) =
            tokio::join!(biased; settle, job.nixie.shutdown.run_until_cancelled(other_work));
        claiming.and(sent)
    }

    /// Checks each message again, and writes an attempt for those that are still to be sent.
    pub async fn claim(self, job: &Job<'_>) -> Result<(Vec<Ready>, Moment)> {
        let ids: Vec<_> = self.entries.iter().map(|(item, _)| item.id).collect();
        let ready: Vec<_> = self.entries.iter().filter_map(|(_, one)| one.ready()).collect();
        let mut writer = job.step().await?;
        if !job.nixie.is_up_to_date(&mut writer).await? {
            return Err(Error::Interrupted);
        }
        let evidence = Evidence::gather(&mut writer, &ids, &ready, Some(job.id)).await?;

        let (mut claimed, mut left, mut processed) = (Vec::new(), Vec::new(), Vec::new());
        let mut ahead = Ahead::default();
        for (item, prepared) in self.entries {
            match (change_since_plan(&item, &evidence.standings, &[Open]), prepared) {
                (Some(change), _) => left.push(ItemResult::new(item.id, Outcome::Skipped, change)),
                (None, Prepared::Blocked(reason)) => {
                    left.push(ItemResult::new(item.id, Outcome::Failed, reason))
                }
                (None, Prepared::Ready(mut ready)) => {
                    let are_news = evidence.claims.are_news_to(job.id, &ready.work);
                    match evidence
                        .rule(&mut ready, &mut ahead, |holds| !are_news && was_forced(&item, holds))
                    {
                        Ruling::Send | Ruling::Forced(_) => claimed.push(*ready),
                        ruling => {
                            processed.extend((ruling == Ruling::Processed).then_some(item.id));
                            let skipped =
                                ItemResult::new(item.id, Outcome::Skipped, ruling.reason());
                            left.push(ItemResult { related_id: ruling.related(), ..skipped });
                        }
                    }
                }
            }
        }

        let attempts: Vec<_> = claimed.iter().map(|ready| attempt(job, ready)).collect();
        let work = claimed.iter().map(|ready| (ready.attempt, &ready.work));
        writer
            .insert_attempts(job.id, &attempts, &claims::in_turn(work, &evidence.claims), now())
            .await?;
        let ids: Vec<_> = claimed.iter().map(|ready| ready.work.id).collect();
        writer.apply(Event::AttemptWritten, &ids).await?;
        writer.apply(Event::Proved, &processed).await?;
        writer.count_closed(job.id, processed.len()).await?;
        writer.finish_items(job.id, &left, now()).await?;
        // Before the commit: from then on, another replica can take over.
        let claimed_at = Moment(Instant::now(), now());
        writer.commit().await?;
        Ok((claimed, claimed_at))
    }
}

/// A force covers only what its plan showed.
fn was_forced(item: &OperationItem, holds: &Holds) -> bool {
    holds.iter().all(|(hold, other)| match hold {
        Hold::TwinDiscarded | Hold::TwinEdited => item.related_id == *other,
        Hold::Behind
        | Hold::Unrecorded
        | Hold::DoubtfulValues
        | Hold::InProgress
        | Hold::TwoConfigs
        | Hold::OriginalRecorded
        | Hold::Unanswered(_) => item.has_code(hold.code()),
        // Which of the holds by a twin it is can change as the twins before it are sent.
        _ => item.related_id.is_some() && !has_only_order_ahead(item),
    })
}

/// A hold by a twin would come before the one by order.
fn has_only_order_ahead(item: &OperationItem) -> bool {
    item.codes.as_ref().is_none_or(|codes| codes.starts_with(Hold::Behind.code()))
}

/// By both clocks: the monotonic one misses a suspend, and the other can be set back.
pub struct Moment(Instant, Timestamp);

impl Moment {
    fn is_long_ago(&self) -> bool {
        let long = leases::TERM / 2;
        self.0.elapsed() > long || self.1 + long < now()
    }
}

/// Never ends. Whatever stops it also stops the next step, once this window is recorded.
async fn explain_delay<T>(job: &Job<'_>, outlet: &Outlet) -> T {
    loop {
        tokio::time::sleep(SLOW_CONFIRM).await;
        let _ = match outlet.is_blocked() {
            true => {
                job.pause(&super::Obstacle::Broker(broker::Error::Blocked).why_to_pause()).await
            }
            false => job.wait("Waiting for the broker's confirms.", Duration::ZERO).await,
        };
    }
}

fn attempt<'a>(job: &Job<'_>, ready: &'a Ready) -> NewAttempt<'a> {
    NewAttempt {
        id: ready.attempt,
        message_id: ready.work.id,
        revision: ready.revision,
        target: &ready.target.queue,
        sent_key: ready.sent_key,
        sent_payload: ready.sent_payload,
        body_sha256: sha256(&ready.content.body),
        fingerprint: ready.work.fingerprint,
        is_return: job.request.action == Action::Return,
        check_at: ready.question.as_ref().map(|_| now() + follow_up::FIRST_AFTER),
    }
}

/// Runs even if the operation was paused or cancelled meanwhile: these messages did go out.
pub async fn record(job: &Job<'_>, sent: &[Sent]) -> Result<()> {
    let mut results: Vec<_> = sent.iter().map(result).collect();
    let mut writer = job.nixie.write_under(job.lease).await?;
    // If an earlier try of this write did commit, the messages may be on other attempts by now.
    let unrecorded: HashSet<_> =
        writer.unrecorded(job.id, AttemptState::Pending).await?.into_iter().collect();
    let with = |outcome| -> Vec<_> {
        let alike = results.iter().filter(|result| result.outcome == outcome);
        alike.map(|result| result.id).filter(|id| unrecorded.contains(id)).collect()
    };
    let arrival =
        if job.request.action == Action::Return { Event::PutBack } else { Event::Confirmed };
    writer.apply(arrival, &with(Outcome::Done)).await?;
    writer.apply(Event::Refused, &with(Outcome::Failed)).await?;
    let doubtful = doubt(job, &mut writer, with(Outcome::InDoubt)).await?;

    // Of the others, some are to be sent again, and a second death or a receipt has settled the rest.
    results.retain(|result| result.outcome != Outcome::InDoubt || doubtful.contains(&result.id));
    if results.len() < sent.len() {
        let (_, arrived) = recovery::unrecorded(job, &mut writer).await?;
        results.extend(arrived.into_iter().map(|id| ItemResult::new(id, Outcome::Done, None)));
    }
    writer.finish_items(job.id, &results, now()).await?;
    Ok(writer.commit().await?)
}

fn result(Sent { id, target: Target { queue, .. }, fate }: &Sent) -> ItemResult {
    let (outcome, reason) = match fate {
        Fate::Confirmed => return ItemResult::new(*id, Outcome::Done, None),
        Fate::Returned => (
            Outcome::Failed,
            format!(
                "The broker returned it: the queue {queue:?} is gone, or is not bound to Nixie's exchange."
            ),
        ),
        Fate::Nacked => {
            (Outcome::Failed, format!("The queue {queue:?} refused it. It may be full."))
        }
        Fate::NotSent(reason) => (Outcome::Failed, reason.clone()),
        Fate::Unknown(reason) => (Outcome::InDoubt, reason.clone()),
    };
    ItemResult::new(*id, outcome, reason)
}
