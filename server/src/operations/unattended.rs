//! Operations that no person watches: those of retention, of rules and of automatic repairs.

use std::{collections::HashMap, time::Duration};

use nixie_api::{
    AuditAction, MessageId, Operation, OperationId, OperationRequest, OperationState, Outcome,
};

use super::{create, drop_plan, get};
use crate::{
    Error, Nixie, Result,
    access::Caller,
    now,
    store::{ItemFilter, NewAuditEntry, Reader, Writer},
};

const POLL: Duration = Duration::from_millis(250);

/// Waits until it is planned. `None` if someone cancelled it meanwhile, or erased one of its messages.
pub async fn plan(
    nixie: &Nixie,
    caller: &Caller,
    request: OperationRequest,
) -> Result<Option<Operation>> {
    let mut plan = match create(nixie, caller, request).await {
        Err(Error::Invalid(problem)) => {
            tracing::warn!(actor = caller.actor, problem, "A plan could not be made");
            return Ok(None);
        }
        created => created?,
    };
    while plan.state == OperationState::Planning && nixie.rest(POLL).await {
        plan = get(nixie, plan.id).await?;
    }
    if plan.state != OperationState::Planned {
        return drop_plan(nixie, caller, plan.id).await.map(|_| None);
    }
    Ok(Some(plan))
}

/// Starts it, or asks for its approval. One that would do nothing or may not start is dropped, and gives `false`.
pub async fn start(nixie: &Nixie, caller: &Caller, plan: &Operation) -> Result<bool> {
    if plan.outcome.pending > 0 {
        match super::start(nixie, caller, plan.id, None).await {
            Err(Error::Conflict(_)) => {}
            started => return started.map(|_| true),
        }
    }
    drop_plan(nixie, caller, plan.id).await.map(|_| false)
}

/// Cancels a request for approval that has lost its point.
pub async fn take_back(writer: &mut Writer, actor: &str, id: OperationId, why: &str) -> Result<()> {
    writer.set_operation_state(id, OperationState::Cancelled, Some(why), now()).await?;
    let entry = NewAuditEntry::new(actor, AuditAction::Cancel, "Took back a request for approval");
    Ok(writer
        .record(NewAuditEntry { operation_id: Some(id), reason: Some(why), ..entry }, now())
        .await?)
}

/// For each message of a small plan: that it would be acted on, or why not.
pub async fn verdicts(
    reader: &mut Reader,
    plan: OperationId,
) -> Result<HashMap<MessageId, std::result::Result<(), String>>> {
    let items = reader.items(plan, ItemFilter::default(), 0, usize::MAX).await?.into_iter();
    let verdict = |item: nixie_api::OperationItem| match item.outcome {
        Outcome::Pending => (item.id, Ok(())),
        _ => (
            item.id,
            Err(format!(
                "Message #{} is {}. {}",
                item.id,
                item.verdict,
                item.reason.unwrap_or_default()
            )),
        ),
    };
    Ok(items.map(verdict).collect())
}
