//! From a plan to its run: at once, or through a second person's approval.

use nixie_api::{Action, AuditAction, Operation, OperationId, OperationState::*, person_behind};

use super::{approval, audit, cannot, commit, expire_plans, find, mask, publishing, words};
use crate::{
    Error, Nixie, Result,
    access::{Caller, Credential},
    chain, now, reasons,
    store::{NewAuditEntry, OperationRow, Reader, Writer},
};

/// Starting it again does nothing more.
pub async fn start(
    nixie: &Nixie,
    caller: &Caller,
    id: OperationId,
    reason: Option<&str>,
) -> Result<Operation> {
    let mut writer = nixie.store.write().await?;
    expire_plans(&mut writer).await?;
    let mut operation = find(&mut writer, id).await?;
    match operation.state {
        Planned => {}
        AwaitingApproval | Running | Paused | Done => return Ok(operation),
        Planning | Cancelled | Expired => return Err(cannot("started", operation.state)),
    }
    check_allowed(&mut writer, caller, &operation).await?;
    let request = &mut operation.request;
    request.reason = reasons::for_audit(nixie, reason)?.or(request.reason.take());
    if request.needs_reason() && request.reason.is_none() {
        return Err(Error::Invalid(
            "This overrides a safeguard, so the audit needs a `reason`.".into(),
        ));
    }
    // It often names the very person who asked to be forgotten. The seal covers what it selected.
    request
        .query
        .take_if(|_| request.action == Action::Erase && caller.credential != Credential::None);
    writer.set_request(id, request).await?;
    writer.mark_requested(id, &caller.actor, &caller.person).await?;

    // Again, since the config may have changed since the plan was made.
    operation.summary.approvals = match caller.credential {
        Credential::None => Vec::new(),
        _ => approval::reasons(
            nixie,
            operation.action,
            &operation.summary.lines,
            &writer.shares(id).await?,
        ),
    };
    writer.set_plan(id, &operation.summary).await?;
    if operation.summary.approvals.is_empty() {
        run(nixie, &mut writer, &caller.actor, operation).await?;
    } else {
        writer.set_operation_state(id, AwaitingApproval, None, now()).await?;
        record_sealed(nixie, &mut writer, &caller.actor, AuditAction::RequestApproval, operation)
            .await?;
    }
    commit(nixie, writer, id).await
}

/// It starts the plan just as it was frozen. Approving it again does nothing more.
pub async fn approve(
    nixie: &Nixie,
    caller: &Caller,
    id: OperationId,
    reason: Option<&str>,
) -> Result<Operation> {
    let reason = reasons::for_audit(nixie, reason)?;
    let editors = nixie.store.read().await?.editors(id).await?;
    let mut writer = nixie.store.write().await?;
    expire_plans(&mut writer).await?;
    let OperationRow { operation, people, .. } =
        writer.operation(id).await?.ok_or(Error::NotFound("operation", id))?;
    if people.contains(&caller.person) {
        return Err(Error::Forbidden(
            "Nobody approves what they planned or asked for. It takes a second person.".into(),
        ));
    } else if editors.iter().any(|editor| person_behind(editor) == caller.person) {
        return Err(Error::Forbidden(
            "You changed a message that it sends, so you cannot be the second person.".into(),
        ));
    } else if caller.credential == Credential::NobodysToken {
        return Err(Error::Forbidden(
            "This token is nobody's own, so it cannot be a second person.".into(),
        ));
    } else if operation.approved_by.is_some() {
        return Ok(operation);
    }
    let Some(requester) =
        operation.requested_by.clone().filter(|_| operation.state == AwaitingApproval)
    else {
        return Err(cannot("approved", operation.state));
    };
    check_allowed(&mut writer, caller, &operation).await?;
    writer.mark_approved(id, &caller.actor).await?;
    let entry = NewAuditEntry::new(
        &caller.actor,
        AuditAction::Approve,
        format!("Approved the request of {requester}"),
    );
    audit(&mut writer, &operation, NewAuditEntry { reason: reason.as_deref(), ..entry }).await?;
    run(nixie, &mut writer, &requester, operation).await?;
    commit(nixie, writer, id).await
}

/// Whether the caller may set it going, whoever planned it.
pub(super) async fn check_allowed(
    reader: &mut Reader,
    caller: &Caller,
    operation: &Operation,
) -> Result<()> {
    super::request::check_rights(caller, &operation.request)?;
    publishing::check_allowed(reader, operation.action).await
}

async fn run(nixie: &Nixie, writer: &mut Writer, actor: &str, operation: Operation) -> Result<()> {
    writer.mark_started(operation.id, now()).await?;
    writer.set_operation_state(operation.id, Running, None, now()).await?;
    record_sealed(nixie, writer, actor, operation.action.into(), operation).await
}

async fn record_sealed(
    nixie: &Nixie,
    writer: &mut Writer,
    actor: &str,
    action: AuditAction,
    mut operation: Operation,
) -> Result<()> {
    let seal =
        operation.summary.seal.as_ref().map(|selection| chain::seal_request(&operation, selection));
    mask(nixie, &mut operation);
    let summary = if action == AuditAction::RequestApproval {
        words::requested(&operation)
    } else {
        words::started(&operation)
    };
    let entry = NewAuditEntry {
        reason: operation.request.reason.as_deref(),
        seal,
        ..NewAuditEntry::new(actor, action, summary)
    };
    audit(writer, &operation, entry).await
}
