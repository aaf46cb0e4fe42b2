//! One mechanism for every action, on one message or a million: plan, start, cancel.
//!
//! The functions here only record what a person asked for. The [`supervisor`] does the work.

mod job;
mod plan;
pub mod publishing;
pub mod repair;
mod replay;
mod request;
pub mod supervisor;
mod transition;
pub mod words;

use std::time::{Duration, Instant};

use nixie_api::{
    AuditAction, MessageId, Operation, OperationId, OperationItem, OperationRequest,
    OperationState::{self, *},
    PaceChange, Page,
};

use crate::{
    Error, Nixie, Result, edits, now,
    store::{ItemFilter, NewAuditEntry, Reader, Writer},
};

/// How long a request waits for its plan, before it answers that it is still planning.
const PLANNING_PATIENCE: Duration = Duration::from_secs(3);
/// A plan shows the world as it was. After this long, it must be made again.
const PLAN_TERM: Duration = Duration::from_hours(1);

pub async fn create(
    nixie: &Nixie,
    actor: &str,
    mut request: OperationRequest,
) -> Result<Operation> {
    request::check(nixie, &mut request).await?;
    let mut writer = nixie.store.write().await?;
    let id = writer.insert_operation(actor, &request, now()).await?;
    writer.commit().await?;
    nixie.work_to_do.notify_one();

    let asked = Instant::now();
    while asked.elapsed() < PLANNING_PATIENCE
        && nixie.store.read().await?.operation_state(id).await? == Planning
    {
        tokio::time::sleep(Duration::from_millis(2) + asked.elapsed() / 10).await;
    }
    get(nixie, id).await
}

/// Starting it again does nothing more.
pub async fn start(
    nixie: &Nixie,
    actor: &str,
    id: OperationId,
    reason: Option<&str>,
) -> Result<Operation> {
    let mut writer = nixie.store.write().await?;
    writer.expire_plans(now() - PLAN_TERM, now()).await?;
    let mut operation = find(&mut writer, id).await?;
    match operation.state {
        Planned => {}
        Running | Paused | Done => return Ok(operation),
        Planning | Cancelled | Expired => return Err(cannot("started", operation.state)),
    }
    publishing::check_allowed(&mut writer, operation.action).await?;
    let request = &mut operation.request;
    request.reason = edits::reason(reason)?.map(String::from).or(request.reason.take());
    if request.needs_reason() && request.reason.is_none() {
        return Err(Error::Invalid(
            "This overrides a safeguard, so the audit needs a `reason`.".into(),
        ));
    }
    writer.set_request(id, request).await?;
    writer.mark_started(id, now()).await?;
    writer.set_operation_state(id, Running, None, now()).await?;
    let (summary, reason) = (words::started(&operation), operation.request.reason.as_deref());
    audit(
        &mut writer,
        &operation,
        NewAuditEntry { reason, ..NewAuditEntry::new(actor, operation.action.into(), summary) },
    )
    .await?;
    commit(nixie, writer, id).await
}

/// What was done stays done, and the rest stays as it was.
pub async fn cancel(nixie: &Nixie, actor: &str, id: OperationId) -> Result<Operation> {
    steer(nixie, actor, id, AuditAction::Cancel, &[Planning, Planned, Running, Paused], Cancelled)
        .await
}

/// Cancels it only if nobody has started it, so that closing a plan cannot stop another's run.
pub async fn drop_plan(nixie: &Nixie, actor: &str, id: OperationId) -> Result<Operation> {
    match steer(nixie, actor, id, AuditAction::Cancel, &[Planning, Planned], Cancelled).await {
        Err(Error::Conflict(_)) => get(nixie, id).await,
        dropped => dropped,
    }
}

pub async fn pause(nixie: &Nixie, actor: &str, id: OperationId) -> Result<Operation> {
    steer(nixie, actor, id, AuditAction::Pause, &[Running], Paused).await
}

pub async fn resume(nixie: &Nixie, actor: &str, id: OperationId) -> Result<Operation> {
    steer(nixie, actor, id, AuditAction::Resume, &[Paused], Running).await
}

/// A running operation follows it from its next window on.
pub async fn change_pace(
    nixie: &Nixie,
    actor: &str,
    id: OperationId,
    change: PaceChange,
) -> Result<Operation> {
    let mut writer = nixie.store.write().await?;
    let mut operation = find(&mut writer, id).await?;
    if operation.finished_at.is_some() {
        return Err(cannot("changed", operation.state));
    }
    let request = &mut operation.request;
    request.rate = change.rate.unwrap_or(request.rate);
    request.ramp = change.ramp.unwrap_or(request.ramp);
    request.watch = change.watch.unwrap_or(request.watch);
    request.max_backlog = change.max_backlog.unwrap_or(request.max_backlog);
    request.start_at = change.start_at.unwrap_or(request.start_at);
    request::check_options(request)?;
    writer.set_request(id, request).await?;
    // The entry for its start tells the pace that it starts with.
    if operation.started_at.is_some() {
        let summary = format!(
            "Set its pace to: {}",
            words::pace(&operation.request).unwrap_or("the default".into())
        );
        audit(&mut writer, &operation, NewAuditEntry::new(actor, AuditAction::Pace, summary))
            .await?;
    }
    commit(nixie, writer, id).await
}

async fn steer(
    nixie: &Nixie,
    actor: &str,
    id: OperationId,
    action: AuditAction,
    from: &[OperationState],
    to: OperationState,
) -> Result<Operation> {
    let verb = match to {
        Cancelled => "cancelled",
        Paused => "paused",
        _ => "resumed",
    };
    let mut writer = nixie.store.write().await?;
    let operation = find(&mut writer, id).await?;
    if operation.state == to {
        return Ok(operation);
    }
    if !from.contains(&operation.state) {
        return Err(cannot(verb, operation.state));
    }
    if to == Running {
        publishing::check_allowed(&mut writer, operation.action).await?;
    }
    let note = (to == Paused).then(|| format!("Paused by {actor}."));
    writer.set_operation_state(id, to, note.as_deref(), now()).await?;
    // Dropping a plan of one's own does nothing to anything.
    if operation.started_at.is_some() || operation.actor != actor {
        let entry = NewAuditEntry::new(actor, action, words::progress(&operation, verb));
        audit(&mut writer, &operation, entry).await?;
    }
    commit(nixie, writer, id).await
}

async fn commit(nixie: &Nixie, mut writer: Writer, id: OperationId) -> Result<Operation> {
    let operation = find(&mut writer, id).await?;
    writer.commit().await?;
    nixie.work_to_do.notify_one();
    Ok(operation)
}

fn cannot(verb: &str, state: OperationState) -> Error {
    let advice = match state {
        Planning => " Wait until it is planned.",
        Cancelled | Expired => " Make a new plan.",
        _ => "",
    };
    Error::Conflict(format!("The operation cannot be {verb}, as it is {state}.{advice}"))
}

async fn audit(writer: &mut Writer, operation: &Operation, entry: NewAuditEntry<'_>) -> Result<()> {
    let only_message = match operation.outcome.total() {
        1 => writer.items(operation.id, ItemFilter::default(), 0, 1).await?.pop(),
        _ => None,
    };
    let (operation_id, message_id) = (Some(operation.id), only_message.map(|item| item.id));
    Ok(writer.record(NewAuditEntry { operation_id, message_id, ..entry }, now()).await?)
}

pub async fn get(nixie: &Nixie, id: OperationId) -> Result<Operation> {
    find(&mut nixie.store.read().await?, id).await
}

async fn find(reader: &mut Reader, id: OperationId) -> Result<Operation> {
    Ok(reader.operation(id).await?.ok_or(Error::NotFound("operation", id))?.operation)
}

pub async fn list(
    nixie: &Nixie,
    state: Option<OperationState>,
    before: OperationId,
    limit: usize,
) -> Result<Page<Operation>> {
    let rows = nixie.store.read().await?.operations(state, before, limit + 1).await?;
    Ok(Page::cut(rows.into_iter().map(|row| row.operation).collect(), limit, |operation| {
        operation.id
    }))
}

pub async fn items(
    nixie: &Nixie,
    id: OperationId,
    filter: ItemFilter,
    after: MessageId,
    limit: usize,
) -> Result<Page<OperationItem>> {
    let mut reader = nixie.store.read().await?;
    find(&mut reader, id).await?;
    Ok(Page::cut(reader.items(id, filter, after, limit + 1).await?, limit, |item| item.id))
}
