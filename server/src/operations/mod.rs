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
mod steering;
pub mod supervisor;
mod transition;
pub mod unattended;
pub mod words;

use std::time::{Duration, Instant};

pub use request::MAX_IDS;
pub use start::{approve, start};
pub use steering::{cancel, change_pace, drop_plan, pause, pause_all, resume};

use nixie_api::{
    MessageId, Operation, OperationId, OperationItem, OperationRequest,
    OperationState::{self, *},
    Page,
};

use crate::{
    Error, Nixie, Result,
    access::Caller,
    now,
    store::{ItemFilter, NewAuditEntry, NewOperation, Reader, Sight, Writer},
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
