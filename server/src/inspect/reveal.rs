//! What the mask hides. Each look is in the audit before it is given.

use nixie_api::{AuditAction, Fix, MessageDetail, MessageId};

use super::{Form, describe, in_form, revision};
use crate::{
    Error, Nixie, Result, access::Caller, now, reasons, repair, runtime::off_the_runtime,
    store::NewAuditEntry,
};

pub async fn detail(
    nixie: &Nixie,
    Caller { actor, sight, .. }: &Caller,
    id: MessageId,
    number: Option<i64>,
    reason: Option<&str>,
) -> Result<MessageDetail> {
    let reason = reasons::for_audit(nixie, reason)?;
    let detail = describe(nixie, sight, id, number, None).await?;
    let number = number.unwrap_or(detail.summary.revision);
    record(nixie, actor, (id, number), "Revealed the message", reason.as_deref()).await?;
    Ok(detail)
}

/// The number and the body of a revision; by default the current one.
pub async fn body(
    nixie: &Nixie,
    actor: &str,
    id: MessageId,
    number: Option<i64>,
    form: Form,
) -> Result<(i64, Vec<u8>)> {
    let mut reader = nixie.store.read().await?;
    let (number, content) = revision(&mut reader, id, number).await?;
    let body = match form {
        Form::Bytes => content.body,
        Form::Wrapped => reader.stored_body(id, number).await?,
        Form::Text | Form::Hex => in_form(&nixie.decoder.show(&content), form)?,
    };
    drop(reader);
    record(nixie, actor, (id, number), "Read the real body", None).await?;
    Ok((number, body))
}

/// What a repair needs in order to do to other messages what was done to this one.
pub async fn fixes(nixie: &Nixie, actor: &str, id: MessageId) -> Result<Vec<Fix>> {
    let mut reader = nixie.store.read().await?;
    let (_, old) = revision(&mut reader, id, Some(0)).await?;
    let (number, new) = revision(&mut reader, id, None).await?;
    drop(reader);
    let decoder = nixie.decoder.clone();
    let fixes = off_the_runtime(move || repair::suggest(&old, &new, &decoder))
        .await
        .map_err(Error::Conflict)?;
    record(nixie, actor, (id, number), "Read the real values that its edits changed", None).await?;
    Ok(fixes)
}

async fn record(
    nixie: &Nixie,
    actor: &str,
    (id, revision): (MessageId, i64),
    summary: &str,
    reason: Option<&str>,
) -> Result<()> {
    let entry = NewAuditEntry::new(actor, AuditAction::Reveal, summary);
    let mut writer = nixie.store.write().await?;
    writer
        .record(
            NewAuditEntry { reason, message_id: Some(id), revision: Some(revision), ..entry },
            now(),
        )
        .await?;
    Ok(writer.commit().await?)
}
