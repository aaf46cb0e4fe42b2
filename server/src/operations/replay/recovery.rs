//! Taking over from a worker that died in the middle of a window.

use nixie_api::{AuditAction, Outcome};

use crate::{
    Result,
    access::SYSTEM_ACTOR,
    message::state::{AttemptState, Event},
    now,
    operations::{audit, find, job::Job, words},
    store::{ItemResult, NewAuditEntry},
};

/// Puts in doubt whatever an earlier worker began to send and never recorded.
pub async fn recover(job: &Job<'_>) -> Result<()> {
    let unrecorded = async |state| job.nixie.store.read().await?.unrecorded(job.id, state).await;
    // In this order, since a second death can move an attempt from the first to the second.
    if unrecorded(AttemptState::Pending).await?.is_empty()
        && unrecorded(AttemptState::Died).await?.is_empty()
    {
        return Ok(());
    }
    let mut writer = job.nixie.write_under(job.lease).await?;
    let doubtful = writer.unrecorded(job.id, AttemptState::Pending).await?;
    let arrived = writer.unrecorded(job.id, AttemptState::Died).await?;
    let reason = "Nixie stopped while sending it, before the broker's answer was recorded.";
    let results: Vec<_> = (doubtful.iter())
        .map(|&id| ItemResult::new(id, Outcome::InDoubt, reason.to_owned()))
        .chain(arrived.iter().map(|&id| ItemResult::new(id, Outcome::Done, None)))
        .collect();
    writer.apply(Event::OutcomeUnknown, &doubtful).await?;
    writer.finish_items(job.id, &results, now()).await?;

    let in_doubt = words::messages(doubtful.len() as i64);
    let summary = format!("Took over an interrupted replay, with {in_doubt} in doubt");
    let operation = find(&mut writer, job.id).await?;
    let entry = NewAuditEntry::new(SYSTEM_ACTOR, AuditAction::Recover, summary);
    audit(&mut writer, &operation, entry).await?;
    Ok(writer.commit().await?)
}
