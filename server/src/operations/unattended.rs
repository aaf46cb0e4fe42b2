//! Operations that no person watches: those of retention, of rules and of automatic repairs.

use std::time::Duration;

use nixie_api::{AuditAction, Operation, OperationId, OperationRequest, OperationState};

use super::{audit, create, drop_plan, find, get};
use crate::{
    Error, Nixie, Result,
    access::Caller,
    now,
    store::{NewAuditEntry, Writer},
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
    let operation = find(writer, id).await?;
    audit(writer, &operation, NewAuditEntry { reason: Some(why), ..entry }).await
}
