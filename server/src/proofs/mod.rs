//! What becomes known of a message after it is sent: by a receipt, or from the consumer's records.

pub mod follow_up;
pub mod receipts;

use nixie_api::{AuditAction, MessageId};

use crate::{
    Result,
    message::state::{Event, Finding},
    now,
    operations::words::messages,
    store::{NewAuditEntry, Writer},
};

/// Changes those of the messages that the finding applies to, and records why.
pub async fn conclude(
    writer: &mut Writer,
    actor: &str,
    finding: Finding,
    ids: &[MessageId],
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let (event, action, words) = match finding {
        Finding::Receipt => {
            (Event::Proved, AuditAction::Processed, "closed as processed, by receipt")
        }
        Finding::RecordedAsDone => (
            Event::Proved,
            AuditAction::Processed,
            "closed as processed, by the consumer's records",
        ),
        Finding::NeverRecorded => (
            Event::SettledNotSent,
            AuditAction::SettleNotSent,
            "settled as not sent, by the consumer's records",
        ),
        Finding::Idempotent => (
            Event::Refused,
            AuditAction::Resend,
            "in doubt to be sent again, as the origin is idempotent",
        ),
    };
    let standings = writer.standings(ids).await?.into_iter();
    let ids: Vec<_> =
        standings.filter(|one| event.applies_to(one.state)).map(|one| one.id).collect();
    if let Some(&first) = ids.first() {
        writer.apply(event, &ids).await?;
        let entry =
            NewAuditEntry::new(actor, action, format!("{} {words}", messages(ids.len() as i64)));
        let entry = NewAuditEntry { message_id: (ids.len() == 1).then_some(first), ..entry };
        writer.record_finding(entry, finding, &ids, now()).await?;
    }
    Ok(())
}
