//! The switch that stops all publishing. It lives in the database, so it holds for every replica.

use nixie_api::{Action, AuditAction, Publishing, Stop};

use super::pause_all;
use crate::{
    Error, Nixie, Result, now, reasons,
    store::{NewAuditEntry, Reader, Writer},
};

pub async fn get(nixie: &Nixie) -> Result<Publishing> {
    Ok(Publishing { stopped: nixie.store.read().await?.publishing_stop().await? })
}

pub async fn stop(nixie: &Nixie, actor: &str, reason: Option<&str>) -> Result<Publishing> {
    let (reason, mut writer) = (reasons::for_audit(nixie, reason)?, nixie.store.write().await?);
    let stop = match writer.publishing_stop().await? {
        Some(stop) => stop,
        None => halt(&mut writer, actor, reason.as_deref()).await?,
    };
    writer.commit().await?;
    Ok(Publishing { stopped: Some(stop) })
}

/// Pauses whatever is running in the same transaction, and no attempt is written while paused.
pub async fn halt(writer: &mut Writer, actor: &str, reason: Option<&str>) -> Result<Stop> {
    let stop = Stop { actor: actor.into(), at: now(), reason: reason.map(String::from) };
    writer.stop_publishing(&stop).await?;
    let entry = NewAuditEntry::new(actor, AuditAction::StopPublishing, "Stopped all publishing");
    writer.record(NewAuditEntry { reason, ..entry }, now()).await?;

    pause_all(
        writer,
        actor,
        &format!("Paused when {actor} stopped all publishing."),
        Action::publishes,
    )
    .await?;
    Ok(stop)
}

/// What it paused stays paused: one of those may be why it was stopped.
pub async fn resume(nixie: &Nixie, actor: &str) -> Result<Publishing> {
    let mut writer = nixie.store.write().await?;
    if writer.publishing_stop().await?.is_some() {
        writer.resume_publishing().await?;
        let entry =
            NewAuditEntry::new(actor, AuditAction::ResumePublishing, "Allowed publishing again");
        writer.record(entry, now()).await?;
        writer.commit().await?;
    }
    Ok(Publishing { stopped: None })
}

pub(super) async fn check_allowed(reader: &mut Reader, action: Action) -> Result<()> {
    match reader.publishing_stop().await? {
        Some(Stop { actor, .. }) if action.publishes() => Err(Error::Conflict(format!(
            "All publishing was stopped by {actor}. Allow it again first."
        ))),
        _ => Ok(()),
    }
}
