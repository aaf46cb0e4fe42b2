//! Carries the rules out. Each looks at a message once, when it is new, and notes when it is due.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use nixie_api::{
    Action, MessageId, MessageState, OperationRequest, OperationState, Rule, Timestamp,
};

use super::{delay, set_pause};
use crate::{
    Error, Nixie, Result,
    access::Caller,
    now,
    operations::{self, unattended},
    query::{Comparison, NumberField, Term},
    search::Scan,
    store::{BATCH, Lease, RuleRow, Writer},
};

const POLL: Duration = Duration::from_millis(500);
/// How far a rule reads before the others have their turn.
const IDS_A_TURN: MessageId = 50_000;
const MOST_DISCARDS: usize = 10 * BATCH;
/// What was held or blocked may not be so later.
const LOOK_AGAIN: Duration = Duration::from_mins(15);
/// It pauses once this many of its latest last tries have died, and that is half of them.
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
            reader.active_rules().await?
        } else {
            Vec::new()
        };
        drop(reader);
        for row in rules {
            let caller = Caller::automation(
                format!("rule:{}", row.rule.settings.name),
                Some(row.person.clone()),
            );
            match (Turn { nixie, lease, row: &row, caller }).take().await {
                // Someone changed the rule meanwhile.
                Err(Error::Stale(_)) => {}
                taken => taken?,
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
        let Rule { id, settings, operation_id, .. } = &self.row.rule;
        match self.note_new_matches().await {
            // A mask that came later can make a search invalid.
            Err(Error::Query(mistake)) => {
                return self.pause(&format!("Its search no longer works. {mistake}")).await;
            }
            noted => noted?,
        }
        let mut reader = self.nixie.store.read().await?;
        let (sent, died) = reader.latest_last_tries(*id, 2 * DEATHS).await?;
        let is_stopped = settings.action.publishes() && reader.publishing_stop().await?.is_some();
        drop(reader);
        if died >= DEATHS && died * 2 >= sent {
            return self.pause(&format!("Its replays keep dying: {died} of the latest {sent} messages failed their last try too.")).await;
        }
        if let Some(last) = operation_id.filter(|_| self.row.heeds_operation) {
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
        let Some((is_last_try, due)) =
            nixie.store.read().await?.due_messages(*id, now(), most).await?
        else {
            return Ok(());
        };
        let mut writer = self.write().await?;
        let ids = writer.keep_untouched_dues(*id, &due, now() + LOOK_AGAIN).await?;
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
            // Someone began to edit a message, and may not be done.
            if plan.summary.edited > 0 || plan.outcome.pending == 0 {
                return Err(Error::Stale("The rule or its messages changed.".into()));
            }
            writer.note_rule_operation(*id, plan.id, is_last_try).await?;
            Ok(writer.commit().await?)
        };
        match noted.await {
            Ok(()) => unattended::start(nixie, &self.caller, &plan).await.map(drop),
            Err(error) => operations::drop_plan(nixie, &self.caller, plan.id).await.and(Err(error)),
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
            false => Err(Error::Stale("The rule or its messages changed.".into())),
        }
    }
}
