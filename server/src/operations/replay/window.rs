//! The messages that are claimed and published together.

use nixie_api::{Action, MessageState::Open, OperationItem, Outcome};

use super::{
    judge::{self, Evidence},
    ready::Ready,
    targets::Prepared,
};
use crate::{
    Error, Result,
    broker::Outlet,
    checks::Asker,
    claims,
    message::{
        dedup::Ahead,
        digest::sha256,
        state::Event,
        verdict::{Hold, Holds, Ruling},
    },
    now,
    operations::{job::Job, transition::change_since_plan},
    proofs::follow_up,
    store::{ItemResult, NewAttempt, Writer},
};

/// Items of one virtual host, in capture order.
#[derive(Default)]
pub struct Window {
    pub entries: Vec<(OperationItem, Prepared)>,
    /// The connection that they were prepared on, unless all are blocked.
    pub outlet: Option<Outlet>,
}

impl Window {
    /// Asks the consumers' records. Without an answer it pauses, since going on would only hold all the rest as well.
    pub async fn checked(mut self, job: &Job<'_>, asker: &mut Asker) -> Result<Self> {
        let ready = self.entries.iter_mut().filter_map(|(_, one)| one.ready_mut());
        judge::ask(asker, ready.collect()).await;
        match asker.problem().filter(|_| self.lacks_an_answer()) {
            Some(problem) => {
                let why = "The consumer's records gave no answer.";
                job.pause(&format!("{why} {problem} Fix that, then resume.")).await
            }
            None => Ok(self),
        }
    }

    /// Whether a check has not answered for a message that was not forced past just that.
    fn lacks_an_answer(&self) -> bool {
        self.entries.iter().any(|(item, prepared)| {
            let is_unanswered =
                prepared.ready().is_some_and(|one| matches!(one.answer, Some(Err(_))));
            is_unanswered && !was_forced(item, &vec![(Hold::Unanswered(String::new()), None)])
        })
    }

    /// Checks each message again, and writes an attempt for those that are still to be sent.
    pub async fn claim(self, job: &Job<'_>, writer: &mut Writer) -> Result<Vec<Ready>> {
        let ids: Vec<_> = self.entries.iter().map(|(item, _)| item.id).collect();
        let ready: Vec<_> = self.entries.iter().filter_map(|(_, one)| one.ready()).collect();
        if !job.nixie.is_up_to_date(writer).await? {
            return Err(Error::Interrupted);
        }
        let evidence = Evidence::gather(writer, &ids, &ready, Some(job.id)).await?;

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
        Ok(claimed)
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
