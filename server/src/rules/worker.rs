//! Carries the rules out. Each looks at a message once, when it is new, and notes when it is due.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use nixie_api::{
    Action, MessageId, MessageState, OperationRequest, OperationState, Rule, Timestamp, Verdict,
};

use super::{delay, set_pause};
use crate::{
    Error, Nixie, Result,
    access::Caller,
    message::verdict::Hold,
    now,
    operations::{self, unattended},
    query::{Comparison, NumberField, Term},
    search::Scan,
    store::{BATCH, ItemFilter, Lease, RuleRow, Writer},
};

const POLL: Duration = Duration::from_millis(500);
/// How far a rule reads before the others have their turn.
const IDS_A_TURN: MessageId = 50_000;
const MOST_DISCARDS: usize = 10 * BATCH;
/// What was held or blocked may not be so later.
const LOOK_AGAIN: Duration = Duration::from_mins(15);
/// A rule pauses once this many recent messages have failed their last try, if they are half or more.
const DEATHS: i64 = 10;

pub async fn run(nixie: Arc<Nixie>) {
    let work = async |lease| {
        if let Some(Err(error)) =
            nixie.shutdown.run_until_cancelled(keep_going(&nixie, &lease)).await
        {
            nixie.report(&error);
        }
    };
    nixie.whenever_leased("rules", &nixie.shutdown, work).await;
}

async fn keep_going(nixie: &Nixie, lease: &Lease) -> Result<()> {
    loop {
        let began = Instant::now();
        let mut reader = nixie.store.read().await?;
        // Until then, a search could match by columns that are about to change.
        let rules = if nixie.is_up_to_date(&mut reader).await? {
            reader.rules().await?
        } else {
            Vec::new()
        };
        drop(reader);
        for row in rules.into_iter().filter(|row| row.rule.paused.is_none()) {
            let caller = Caller::automation(
                format!("rule:{}", row.rule.settings.name),
                Some(row.person.clone()),
            );
            match (Turn { nixie, lease, row: &row, caller }).take().await {
                // Someone changed the rule meanwhile.
                Err(Error::Stale(_)) => {}
                Err(error @ (Error::Store(_) | Error::Interrupted)) => return Err(error),
                taken => taken.unwrap_or_else(|error| nixie.report(&error)),
            }
        }
        // So that slow searches leave capture half of a core.
        tokio::time::sleep(began.elapsed().clamp(POLL, 10 * POLL)).await;
    }
}

struct Turn<'a> {
    nixie: &'a Nixie,
    lease: &'a Lease,
    row: &'a RuleRow,
    caller: Caller,
}

impl Turn<'_> {
    async fn take(&self) -> Result<()> {
        let Rule { id, settings, .. } = &self.row.rule;
        match self.note_new_matches().await {
            // A mask that came later can make a search invalid.
            Err(Error::Query(mistake)) => {
                return self.pause(&format!("Its search no longer works. {mistake}")).await;
            }
            noted => noted?,
        }
        let mut reader = self.nixie.store.read().await?;
        let last_tries = reader.latest_last_tries(*id, 2 * DEATHS).await?;
        let is_stopped = settings.action.publishes() && reader.publishing_stop().await?.is_some();
        drop(reader);
        if let Some((sent, died)) = keeps_dying(&last_tries) {
            return self.pause(&format!("Its replays keep dying: {died} of {sent} recent messages failed their last try too.")).await;
        }
        if let Some(last) = self.row.fresh_operation {
            let last = operations::get(self.nixie, last).await?;
            match last.state {
                OperationState::AwaitingApproval
                | OperationState::Running
                | OperationState::Paused => return Ok(()),
                OperationState::Cancelled | OperationState::Expired
                    if last.requested_by.is_some() =>
                {
                    return self
                        .pause(&format!("Its operation {} was cancelled or not approved.", last.id))
                        .await;
                }
                _ => {}
            }
        }
        if is_stopped { Ok(()) } else { self.act_on_due().await }
    }

    async fn note_new_matches(&self) -> Result<()> {
        let (nixie, RuleRow { rule, scanned_through, .. }) = (self.nixie, self.row);
        let through =
            nixie.store.read().await?.last_message_id().await?.min(scanned_through + IDS_A_TURN);
        if through == *scanned_through {
            return Ok(());
        }
        let delays =
            rule.settings.delays.iter().map(|text| delay(text)).collect::<Result<Vec<_>>>()?;
        let is_new = Term::Number(NumberField::Id, Comparison::Greater, *scanned_through);
        let query = self
            .caller
            .query(nixie, &rule.settings.query)?
            .and(Term::State(MessageState::Open))
            .and(is_new);
        let mut scan = Scan::new(nixie.search(), &query, through).await?;
        while let Some(ids) = scan.next_ids().await? {
            let due = |(id, captured_at, deaths): (MessageId, Timestamp, i64)| {
                let tries =
                    if rule.settings.action == Action::Replay { deaths as usize } else { 0 };
                Some((id, captured_at + *delays.get(tries)?, tries + 1 == delays.len()))
            };
            let tries = nixie.store.read().await?.tries(&ids).await?;
            let dues = Vec::from_iter(tries.into_iter().filter_map(due));
            if !dues.is_empty() {
                let mut writer = self.write().await?;
                writer.insert_dues(rule.id, &dues).await?;
                writer.commit().await?;
            }
        }
        let mut writer = self.write().await?;
        writer.set_scanned_through(rule.id, through).await?;
        Ok(writer.commit().await?)
    }

    async fn act_on_due(&self) -> Result<()> {
        let (nixie, Rule { id, settings, .. }) = (self.nixie, &self.row.rule);
        let most = if settings.action == Action::Replay { BATCH } else { MOST_DISCARDS };
        // Else a backlog would pass under an approval's threshold in batches.
        let most =
            most.max(nixie.origins.highest_threshold().saturating_add(1)).min(operations::MAX_IDS);
        let Some((is_last_try, due)) =
            nixie.store.read().await?.due_messages(*id, now(), most).await?
        else {
            return Ok(());
        };
        let mut writer = self.write().await?;
        let ids = writer.keep_untouched_dues(*id, &due, next_look()).await?;
        writer.commit().await?;
        if ids.is_empty() {
            return Ok(());
        }
        let request = OperationRequest {
            ids: Some(ids),
            reason: Some(format!(
                "By the rule {}, which {} saved.",
                settings.name, self.row.rule.author
            )),
            // A ramp would stop at deaths that a later try is there for.
            ramp: (settings.action == Action::Replay).then_some(false),
            ..OperationRequest::new(settings.action)
        };
        let Some(plan) = unattended::plan(nixie, &self.caller, request).await? else {
            return Ok(());
        };
        let noted = async {
            let mut writer = self.write().await?;
            let held = ItemFilter { verdict: Some(Verdict::Held), ..ItemFilter::default() };
            let held = writer.items(plan.id, held, 0, usize::MAX).await?;
            // Such a hold can lapse, as when a discarded twin is erased, with nobody having decided anything.
            let for_a_person =
                held.iter().filter(|item| !item.codes.as_deref().is_some_and(Hold::are_passing));
            writer.forget_dues(*id, &Vec::from_iter(for_a_person.map(|item| item.id))).await?;
            // If a message is edited, someone began that just now, and may not be done.
            let may_start = plan.summary.edited == 0 && plan.outcome.pending > 0;
            if may_start {
                writer.note_rule_operation(*id, plan.id, is_last_try).await?;
            }
            writer.commit().await.map(|()| may_start).map_err(Error::from)
        };
        match noted.await {
            Ok(true) => unattended::start(nixie, &self.caller, &plan).await.map(drop),
            noted => operations::drop_plan(nixie, &self.caller, plan.id).await.and(noted).map(drop),
        }
    }

    async fn pause(&self, why: &str) -> Result<()> {
        let mut writer = self.write().await?;
        set_pause(&mut writer, &self.caller.actor, self.row.rule.id, Some(why)).await?;
        Ok(writer.commit().await?)
    }

    /// A transaction, unless someone has changed, paused or deleted the rule since its turn began.
    async fn write(&self) -> Result<Writer> {
        let mut writer = self.nixie.write_under(self.lease).await?;
        match writer.is_rule_at(self.row.rule.id, self.row.version).await? {
            true => Ok(writer),
            false => Err(Error::Stale("The rule has changed.".into())),
        }
    }
}

/// On the quarter hour, so that messages which trickled in share one plan.
fn next_look() -> Timestamp {
    let soonest = now() + LOOK_AGAIN / 3;
    soonest
        + (LOOK_AGAIN
            - Duration::from_micros(soonest.micros() as u64 % LOOK_AGAIN.as_micros() as u64))
}

/// The operations come newest first. The newest may not have had time to die, so a run of them can begin at any.
fn keeps_dying(operations: &[(i64, i64)]) -> Option<(i64, i64)> {
    let enough_from = |first: usize| {
        let add = |(sent, died), (more, deaths): &(i64, i64)| {
            if sent < 2 * DEATHS { (sent + more, died + deaths) } else { (sent, died) }
        };
        operations[first..].iter().fold((0, 0), add)
    };
    (0..operations.len()).map(enough_from).find(|(sent, died)| *died >= DEATHS && died * 2 >= *sent)
}

#[cfg(test)]
mod tests {
    #[test]
    fn deaths_count_even_behind_a_batch_that_was_just_sent() {
        assert_eq!(super::keeps_dying(&[(1000, 0), (1000, 900)]), Some((1000, 900)));
        assert_eq!(super::keeps_dying(&[(1, 1); 10]), Some((10, 10)));
        assert_eq!(super::keeps_dying(&[(1, 1), (1000, 30), (9, 9)]), None);
    }
}
