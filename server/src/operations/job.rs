//! One worker's turn at one operation, under its lease.

use std::time::Duration;

use nixie_api::{
    Action, AuditAction, MessageId, OperationId, OperationItem, OperationRequest,
    OperationState::{self, *},
    Outcome, Timestamp, Verdict,
};

use super::{audit, erase, find, plan, repair, replay, transition, words};
use crate::{
    Error, Nixie, Result,
    access::{RETENTION_ACTOR, SYSTEM_ACTOR},
    audit::verify::seal_of,
    now,
    query::Scope,
    store::{ItemFilter, Lease, NewAuditEntry, OperationRow, Writer},
};

/// An operation that has been silent for longer may be one that a backup brought back.
const LONG_SILENCE: Duration = Duration::from_mins(5);

pub struct Job<'a> {
    pub nixie: &'a Nixie,
    pub lease: &'a Lease,
    pub id: OperationId,
    pub request: OperationRequest,
    pub created_at: Timestamp,
    pub last_message_id: MessageId,
    pub scope: Scope,
    pub planner: String,
    /// The job goes on for as long as the operation stays in this state.
    state: OperationState,
    active_at: Timestamp,
}

impl<'a> Job<'a> {
    pub async fn take(nixie: &'a Nixie, lease: &'a Lease, id: OperationId) -> Result<Self> {
        let row = nixie.store.read().await?.operation(id).await?;
        let OperationRow { operation, last_message_id, active_at, scope, .. } =
            row.ok_or(Error::NotFound("operation", id))?;
        let (request, created_at, state) =
            (operation.request, operation.created_at, operation.state);
        Ok(Self {
            nixie,
            lease,
            id,
            request,
            created_at,
            last_message_id,
            scope,
            planner: operation.actor,
            state,
            active_at,
        })
    }

    pub async fn run(&self) -> Result<()> {
        tracing::info!(operation = self.id, state = %self.state, "Working on an operation");
        replay::recover(self).await?;
        match (self.state, transition::event(self.request.action)) {
            (Planning, _) => return plan::make(self).await,
            (Running, _) if self.active_at + LONG_SILENCE < now() => {
                let note = "It was interrupted a while ago. If the database has been restored from a \
                            backup since, it may have sent more than it shows. Check, then resume it.";
                return self.pause(note).await;
            }
            (Running, Some(event)) => transition::run(self, Verdict::Apply, event).await?,
            (Running, None) if self.request.action.publishes() => replay::run(self).await?,
            (Running, None) if self.request.action == Action::Erase => erase::run(self).await?,
            (Running, None) => repair::run(self).await?,
            (Cancelled, _) => {}
            _ => return Ok(()),
        }
        self.finish().await
    }

    /// A transaction for the next step, unless someone has paused, cancelled or taken over the job.
    pub async fn step(&self) -> Result<Writer> {
        self.step_noting(None).await
    }

    async fn step_noting(&self, note: Option<&str>) -> Result<Writer> {
        let mut writer = self.nixie.write_under(self.lease).await?;
        if self.nixie.shutdown.is_cancelled()
            || writer.operation_state(self.id).await? != self.state
        {
            return Err(Error::Interrupted);
        }
        writer.set_operation_state(self.id, self.state, note, now()).await?;
        Ok(writer)
    }

    /// Waits a moment, and shows why.
    pub async fn wait(&self, note: &str, duration: Duration) -> Result<()> {
        self.step_noting(Some(note)).await?.commit().await?;
        self.nixie.rest(duration).await;
        Ok(())
    }

    /// Until then, an earlier replay may lack its claim on a key that was configured since.
    pub async fn await_rebuild(&self) -> Result<()> {
        loop {
            let mut reader = self.nixie.store.read().await?;
            if self.nixie.is_up_to_date(&mut reader).await? {
                return Ok(());
            } else if !self.nixie.has_current_rules(&mut reader).await? {
                return Err(Error::Interrupted);
            }
            drop(reader);
            let note = "Waiting while every message is read again, as the version or the config has changed.";
            self.wait(note, Duration::from_millis(250)).await?;
        }
    }

    /// Hands the decision to a person. It always ends the job.
    pub async fn pause<T>(&self, why: &str) -> Result<T> {
        let mut writer = self.step().await?;
        writer.set_operation_state(self.id, Paused, Some(why), now()).await?;
        self.record(writer, AuditAction::Pause, "paused", Some(why), None).await?;
        Err(Error::Interrupted)
    }

    /// For a run that is through, or that was cancelled and has no attempt under way.
    async fn finish(&self) -> Result<()> {
        let (nixie, action) = (self.nixie, self.request.action);
        // It rewrites the whole word index, which retention leaves to the index's own merges.
        if action == Action::Erase && self.planner != RETENTION_ACTOR {
            nixie
                .shutdown
                .run_until_cancelled(nixie.store.purge())
                .await
                .ok_or(Error::Interrupted)??;
        }
        let seal = if action.publishes() {
            Some(seal_of(&nixie.store, self.id, true).await?)
        } else {
            None
        };
        let mut writer = if self.state == Cancelled {
            nixie.write_under(self.lease).await?
        } else {
            self.step().await?
        };
        if !writer.mark_ended(self.id).await? || (self.state == Cancelled && seal.is_none()) {
            return Ok(writer.commit().await?);
        } else if self.state != Cancelled {
            writer.set_operation_state(self.id, Done, None, now()).await?;
        }
        self.record(
            writer,
            AuditAction::Finish,
            if self.state == Cancelled { "ended early" } else { "finished" },
            None,
            seal,
        )
        .await
    }

    async fn record(
        &self,
        mut writer: Writer,
        action: AuditAction,
        participle: &str,
        reason: Option<&str>,
        seal: Option<String>,
    ) -> Result<()> {
        let operation = find(&mut writer, self.id).await?;
        // The entry for its start already tells all of a plain action that went as planned.
        let as_planned =
            operation.outcome.done == operation.plan.get(&Verdict::Apply).copied().unwrap_or(0);
        if operation.action.publishes() || !as_planned {
            let entry =
                NewAuditEntry::new(SYSTEM_ACTOR, action, words::progress(&operation, participle));
            audit(&mut writer, &operation, NewAuditEntry { reason, seal, ..entry }).await?;
        }
        Ok(writer.commit().await?)
    }

    /// The next items with this verdict that have no outcome yet, in capture order.
    pub async fn pending(
        &self,
        verdict: Verdict,
        after: MessageId,
        limit: usize,
    ) -> Result<Vec<OperationItem>> {
        let filter = ItemFilter {
            verdict: Some(verdict),
            outcome: Some(Outcome::Pending),
            ..ItemFilter::default()
        };
        Ok(self.nixie.store.read().await?.items(self.id, filter, after, limit).await?)
    }
}

pub fn ids(items: &[OperationItem]) -> Vec<MessageId> {
    items.iter().map(|item| item.id).collect()
}
