//! One mechanism for every action, on one message or a million: plan, start, cancel.
//!
//! The functions here only record what a person asked for. The [`supervisor`] does the work.

mod approval;
pub mod diffs;
mod erase;
mod job;
mod plan;
pub mod publishing;
mod repair;
mod replay;
pub mod report;
mod request;
mod start;
pub mod supervisor;
mod transition;
pub mod unattended;
pub mod words;

use std::time::{Duration, Instant};

pub use request::MAX_IDS;
pub use start::{approve, start};

use nixie_api::{
    Action, AuditAction, MessageId, Operation, OperationId, OperationItem, OperationRequest,
    OperationState::{self, *},
    PaceChange, Page,
};

use crate::{
    Error, Nixie, Result,
    access::Caller,
    now, reasons,
    store::{ItemFilter, NewAuditEntry, NewOperation, OperationRow, Reader, Sight, Writer},
};

/// How long a request waits for its plan, before it answers that it is still planning.
const PLANNING_PATIENCE: Duration = Duration::from_secs(3);
/// A plan shows the world as it was. After this long, it must be made again.
const PLAN_TERM: Duration = Duration::from_hours(1);
/// The second person may be asleep.
const APPROVAL_TERM: Duration = Duration::from_hours(24);

pub async fn create(
    nixie: &Nixie,
    caller: &Caller,
    mut request: OperationRequest,
) -> Result<Operation> {
    request::check(nixie, caller, &mut request).await?;
    let mut writer = nixie.store.write().await?;
    let id = writer
        .insert_operation(
            NewOperation { person: &caller.person, sight: &caller.sight, request: &request },
            now(),
        )
        .await?;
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

/// What was done stays done, and the rest stays as it was. It is also how an approval is refused.
pub async fn cancel(
    nixie: &Nixie,
    caller: &Caller,
    id: OperationId,
    reason: Option<&str>,
) -> Result<Operation> {
    let (from, reason) = (
        [Planning, Planned, AwaitingApproval, Running, Paused],
        reasons::for_audit(nixie, reason)?,
    );
    steer(nixie, caller, id, &from, Cancelled, reason.as_deref()).await
}

/// Cancels it only if nobody has started it, so that closing a plan cannot stop another's run.
pub async fn drop_plan(nixie: &Nixie, caller: &Caller, id: OperationId) -> Result<Operation> {
    match steer(nixie, caller, id, &[Planning, Planned], Cancelled, None).await {
        Err(Error::Conflict(_)) => get(nixie, id).await,
        dropped => dropped,
    }
}

pub async fn pause(nixie: &Nixie, caller: &Caller, id: OperationId) -> Result<Operation> {
    steer(nixie, caller, id, &[Running], Paused, None).await
}

pub async fn resume(nixie: &Nixie, caller: &Caller, id: OperationId) -> Result<Operation> {
    steer(nixie, caller, id, &[Paused], Running, None).await
}

pub async fn pause_all(
    writer: &mut Writer,
    actor: &str,
    note: &str,
    which: fn(Action) -> bool,
) -> Result<()> {
    let running =
        writer.operations(&Sight::default(), Some(Running), OperationId::MAX, usize::MAX).await?;
    for operation in running.iter().map(|row| &row.operation).filter(|one| which(one.action)) {
        writer.set_operation_state(operation.id, Paused, Some(note), now()).await?;
        audit(
            writer,
            operation,
            NewAuditEntry::new(actor, AuditAction::Pause, words::progress(operation, "paused")),
        )
        .await?;
    }
    Ok(())
}

/// A running operation follows it from its next window on.
pub async fn change_pace(
    nixie: &Nixie,
    caller: &Caller,
    id: OperationId,
    change: PaceChange,
) -> Result<Operation> {
    let mut writer = nixie.store.write().await?;
    let OperationRow { mut operation, people, .. } =
        writer.operation(id).await?.ok_or(Error::NotFound("operation", id))?;
    if operation.finished_at.is_some() || operation.state == AwaitingApproval {
        return Err(cannot("changed", operation.state));
    }
    let (before, request) = (operation.request.clone(), &mut operation.request);
    request.rate = change.rate.unwrap_or(request.rate);
    request.ramp = change.ramp.unwrap_or(request.ramp);
    request.watch = change.watch.unwrap_or(request.watch);
    request.max_backlog = change.max_backlog.unwrap_or(request.max_backlog);
    request.start_at = change.start_at.unwrap_or(request.start_at);
    request::check_options(request)?;
    if operation.approved_by.is_some()
        && people.contains(&caller.person)
        && request::is_hastier(request, &before)
    {
        return Err(Error::Forbidden("It was approved at its pace. You can slow it down, and another operator can speed it up.".into()));
    }
    writer.set_request(id, request).await?;
    // The entry for its start tells the pace that it starts with.
    if operation.started_at.is_some() {
        let summary = format!(
            "Set its pace to: {}",
            words::pace(&operation.request).unwrap_or("the default".into())
        );
        audit(
            &mut writer,
            &operation,
            NewAuditEntry::new(&caller.actor, AuditAction::Pace, summary),
        )
        .await?;
    }
    commit(nixie, writer, id).await
}

async fn steer(
    nixie: &Nixie,
    caller: &Caller,
    id: OperationId,
    from: &[OperationState],
    to: OperationState,
    reason: Option<&str>,
) -> Result<Operation> {
    let (action, verb) = match to {
        Cancelled => (AuditAction::Cancel, "cancelled"),
        Paused => (AuditAction::Pause, "paused"),
        _ => (AuditAction::Resume, "resumed"),
    };
    let actor = &caller.actor;
    let mut writer = nixie.store.write().await?;
    let operation = find(&mut writer, id).await?;
    if operation.state == to {
        return Ok(operation);
    }
    if !from.contains(&operation.state) {
        return Err(cannot(verb, operation.state));
    }
    if to == Running {
        start::check_allowed(&mut writer, caller, &operation).await?;
    }
    let note = match (operation.state, to) {
        (_, Paused) => Some(format!("Paused by {actor}.")),
        (AwaitingApproval, _) => Some(
            format!("Not approved: {actor} cancelled it. {}", reason.unwrap_or_default())
                .trim_end()
                .into(),
        ),
        _ => None,
    };
    writer.set_operation_state(id, to, note.as_deref(), now()).await?;
    // Dropping a plan of one's own does nothing to anything.
    if operation.requested_by.is_some() || operation.actor != *actor {
        let summary = match (operation.state, &operation.requested_by) {
            (AwaitingApproval, Some(requester)) => {
                format!("Turned down the request of {requester} for approval")
            }
            _ => words::progress(&operation, verb),
        };
        let entry = NewAuditEntry::new(actor, action, summary);
        audit(&mut writer, &operation, NewAuditEntry { reason, ..entry }).await?;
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
        AwaitingApproval => " Have it approved, or cancel it.",
        _ => "",
    };
    Error::Conflict(format!(
        "The operation cannot be {verb}, as it is {}.{advice}",
        state.to_string().replace('_', " ")
    ))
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

/// One that has a message outside the scope does not exist.
pub async fn check_within(nixie: &Nixie, sight: &Sight, id: OperationId) -> Result<()> {
    match sight.scope.origins().is_none()
        || nixie.store.read().await?.sees_operation(sight, id).await?
    {
        true => Ok(()),
        false => Err(Error::NotFound("operation", id)),
    }
}

/// What was typed for it is masked, for all but whoever typed it.
pub fn shown_to(nixie: &Nixie, caller: &Caller, mut operation: Operation) -> Operation {
    if operation.actor != caller.actor {
        mask(nixie, &mut operation);
    }
    operation
}

fn mask(nixie: &Nixie, Operation { request, summary, .. }: &mut Operation) {
    let OperationRequest { query, fixes, .. } = request;
    query.iter_mut().for_each(|query| *query = nixie.mask.text(query).into());
    fixes.iter_mut().for_each(|fix| nixie.mask.fix(fix, summary.has_plain_steps));
}

async fn expire_plans(writer: &mut Writer) -> Result<()> {
    writer.expire_plans(Planned, now() - PLAN_TERM, now()).await?;
    Ok(writer.expire_plans(AwaitingApproval, now() - APPROVAL_TERM, now()).await?)
}

async fn find(reader: &mut Reader, id: OperationId) -> Result<Operation> {
    Ok(reader.operation(id).await?.ok_or(Error::NotFound("operation", id))?.operation)
}

pub async fn list(
    nixie: &Nixie,
    caller: &Caller,
    state: Option<OperationState>,
    before: OperationId,
    limit: usize,
) -> Result<Page<Operation>> {
    let rows =
        nixie.store.read().await?.operations(&caller.sight, state, before, limit + 1).await?;
    Ok(Page::cut(
        rows.into_iter().map(|row| shown_to(nixie, caller, row.operation)).collect(),
        limit,
        |operation| operation.id,
    ))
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
