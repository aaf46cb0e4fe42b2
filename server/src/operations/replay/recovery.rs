//! Attempts whose outcome nobody knows, and taking over from a worker that died with some.

use nixie_api::{AuditAction, MessageId, Outcome};

use crate::{
    Result,
    access::SYSTEM_ACTOR,
    message::state::{AttemptState, Event, Finding},
    now,
    operations::{audit, find, job::Job, words},
    origins::Origin,
    proofs,
    store::{Attempt, ItemResult, NewAuditEntry, Reader, Writer},
};

/// Of one message in one operation. A broker that never confirms must not get it without end.
const MOST_SENDS: usize = 3;

/// Puts in doubt whatever an earlier worker began to send and never recorded.
pub async fn recover(job: &Job<'_>) -> Result<()> {
    if unrecorded(job, &mut job.nixie.store.read().await?).await? == Default::default() {
        return Ok(());
    }
    let mut writer = job.nixie.write_under(job.lease).await?;
    let (pending, arrived) = unrecorded(job, &mut writer).await?;
    let doubtful = doubt(job, &mut writer, pending).await?;
    let reason = "Nixie stopped while sending it, before the broker's answer was recorded.";
    let results: Vec<_> = (doubtful.iter())
        .map(|&id| ItemResult::new(id, Outcome::InDoubt, reason.to_owned()))
        .chain(arrived.iter().map(|&id| ItemResult::new(id, Outcome::Done, None)))
        .collect();
    writer.finish_items(job.id, &results, now()).await?;

    let in_doubt = words::messages(doubtful.len() as i64);
    let summary = format!("Took over an interrupted replay, with {in_doubt} in doubt");
    let operation = find(&mut writer, job.id).await?;
    let entry = NewAuditEntry::new(SYSTEM_ACTOR, AuditAction::Recover, summary);
    audit(&mut writer, &operation, entry).await?;
    Ok(writer.commit().await?)
}

/// The messages without an outcome: those of which nothing is known, and those that did arrive.
pub async fn unrecorded(
    job: &Job<'_>,
    reader: &mut Reader,
) -> Result<(Vec<MessageId>, Vec<MessageId>)> {
    let mut arrived = reader.unrecorded(job.id, AttemptState::Died).await?;
    arrived.extend(reader.unrecorded(job.id, AttemptState::Proved).await?);
    let pending = reader.unrecorded(job.id, AttemptState::Pending).await?;
    arrived.retain(|id| !pending.contains(id));
    Ok((pending, arrived))
}

/// Puts the messages in doubt, and returns them, but for those whose target is idempotent. Those
/// are opened again and stay pending in the operation.
pub async fn doubt(
    job: &Job<'_>,
    writer: &mut Writer,
    ids: Vec<MessageId>,
) -> Result<Vec<MessageId>> {
    if ids.is_empty() {
        return Ok(ids);
    }
    let attempts = writer.attempts_of(&ids).await?;
    let is_idempotent = |attempt: &Attempt| {
        let entry = |origin| job.nixie.origins.of(&attempt.target, origin);
        let entries = [None, attempt.origin.as_deref()].map(entry);
        !attempt.is_return
            && entries.iter().all(|entry| entry.as_ref().is_some_and(Origin::is_idempotent))
    };
    let may_resend = |id: &MessageId| {
        let own = attempts.iter().filter(|one| one.message_id == *id && one.operation_id == job.id);
        own.clone().count() < MOST_SENDS && own.clone().all(is_idempotent)
    };
    // A cancelled operation would never send them.
    let goes_on = find(writer, job.id).await?.finished_at.is_none();
    let (resent, doubtful): (Vec<_>, Vec<_>) =
        ids.into_iter().partition(|id| goes_on && may_resend(id));
    proofs::conclude(writer, SYSTEM_ACTOR, Finding::Idempotent, &resent).await?;
    writer.apply(Event::OutcomeUnknown, &doubtful).await?;
    Ok(doubtful)
}
