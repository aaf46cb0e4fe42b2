//! A message's life as one timeline, in plain words.

use nixie_api::{Action, Failure, HistoryEntry, HistoryKind, Message, Outcome, Timestamp, Verdict};

use crate::{
    Result,
    frameworks::rabbitmq::{self, Death},
    message::{Envelope, state::Finding},
    store::{MessageItem, Reader, Sight},
};

/// Newest first.
pub async fn of(
    reader: &mut Reader,
    sight: &Sight,
    message: &Message,
    envelope: &Envelope,
) -> Result<Vec<HistoryEntry>> {
    let mut ours = Vec::new();
    for edit in reader.edits(message.id).await? {
        ours.push(HistoryEntry {
            reason: edit.note,
            actor: Some(edit.actor),
            revision: Some(edit.number),
            ..entry(
                edit.created_at,
                HistoryKind::Edited,
                format!("Edited, as revision {}", edit.number),
            )
        });
    }
    for item in reader.finished_items_of(message.id).await? {
        let is_in_sight = sight.scope.origins().is_none()
            || reader.sees_operation(sight, item.operation_id).await?;
        let entry = operation_entry(item)?;
        ours.push(if is_in_sight {
            entry
        } else {
            HistoryEntry { reason: None, operation_id: None, ..entry }
        });
    }
    for (at, finding) in reader.findings(message.id).await? {
        let (kind, text) = match finding {
            Finding::Receipt => {
                (HistoryKind::Processed, "Processed, as its consumer's receipt says")
            }
            Finding::RecordedAsDone => {
                (HistoryKind::Processed, "Processed, as its consumer's records say")
            }
            Finding::NeverRecorded => (
                HistoryKind::Changed,
                "Settled as not sent: its target is empty, and its consumer has no record of it",
            ),
            Finding::Idempotent => (
                HistoryKind::InDoubt,
                "In doubt, and to be sent again, as its origin is idempotent",
            ),
        };
        ours.push(entry(at, kind, text));
    }
    for (next, at) in reader.next_messages(message.id).await? {
        ours.push(HistoryEntry {
            related_id: Some(next),
            ..entry(at, HistoryKind::Died, "Failed again, as a new message")
        });
    }
    if let Some((at, actor)) = reader.import_of(message.id).await? {
        ours.push(HistoryEntry {
            actor: Some(actor),
            ..entry(at, HistoryKind::Captured, "Imported from a file")
        });
    }
    ours.sort_by_key(|entry| entry.at);

    // What came before capture was timed by other clocks, so its order comes from the headers.
    let mut history = before_capture(message, envelope);
    history.extend(ours);
    history.reverse();
    Ok(history)
}

fn before_capture(message: &Message, envelope: &Envelope) -> Vec<HistoryEntry> {
    let failed_at = message.failed_at.unwrap_or(message.captured_at);
    let published = message.published_at.map(|at| entry(at, HistoryKind::Published, "Published"));
    let deaths = rabbitmq::deaths(envelope);
    let deaths = deaths.iter().rev().map(|death| {
        entry(death.time.unwrap_or(failed_at), HistoryKind::Died, death_in_words(death))
    });
    let republished =
        (message.reason.is_none() && message.failure != Failure::default()).then(|| {
            let place =
                message.origin.as_ref().map(|origin| format!(" of {origin}")).unwrap_or_default();
            entry(failed_at, HistoryKind::Died, format!("Given up on by a consumer{place}"))
        });
    let again = if message.previous_id.is_some() { ", after a replay" } else { "" };
    let captured = HistoryEntry {
        related_id: message.previous_id,
        ..entry(
            message.captured_at,
            HistoryKind::Captured,
            format!("Captured from {}{again}", message.queue),
        )
    };
    published.into_iter().chain(deaths).chain(republished).chain([captured]).collect()
}

fn death_in_words(Death { queue, reason, count, .. }: &Death<'_>) -> String {
    let death = match &**reason {
        "rejected" => format!("Rejected by a consumer of {queue}"),
        "expired" => format!("Expired in {queue}"),
        "maxlen" => format!("Pushed out of {queue}, which was full"),
        "delivery_limit" => format!("Delivered too many times from {queue}"),
        other => format!("Dead-lettered from {queue} ({other})"),
    };
    if *count > 1 { format!("{death}, {count} times") } else { death }
}

fn operation_entry(row: MessageItem) -> Result<HistoryEntry> {
    let request = row.request()?;
    let target = row.target.as_deref().unwrap_or_default();
    let made = row.item.revision + 1;
    let (kind, text) = match (row.item.outcome, request.action) {
        (Outcome::Done, Action::Replay) => (HistoryKind::Sent, format!("Replayed to {target}")),
        (Outcome::Done, Action::Discard) => (HistoryKind::Changed, "Discarded".into()),
        (Outcome::Done, Action::Erase) => (HistoryKind::Changed, "Erased".into()),
        (Outcome::Done, Action::Restore) => (HistoryKind::Changed, "Restored".into()),
        (Outcome::Done, Action::SettleSent) => (HistoryKind::Changed, "Settled as sent".into()),
        (Outcome::Done, Action::SettleNotSent) => {
            (HistoryKind::Changed, "Settled as not sent".into())
        }
        (Outcome::Done, Action::Return) => (HistoryKind::Sent, format!("Returned to {target}")),
        (Outcome::Done, Action::Repair) => {
            (HistoryKind::Edited, format!("Repaired, as revision {made}"))
        }
        (Outcome::Done, Action::UndoRepair) => {
            (HistoryKind::Edited, format!("Its repair was undone, as revision {made}"))
        }
        (Outcome::Failed, Action::Return) => (HistoryKind::Failed, "Its return failed".into()),
        (Outcome::Failed, _) => (HistoryKind::Failed, "Its replay failed".into()),
        (Outcome::InDoubt, _) => {
            (HistoryKind::InDoubt, format!("May or may not have reached {target}"))
        }
        _ if row.item.verdict == Verdict::Held => {
            (HistoryKind::Skipped, "Held back from a replay".into())
        }
        (_, Action::Replay) => (HistoryKind::Skipped, "Not sent by a replay".into()),
        _ => (HistoryKind::Skipped, "Left out of an operation".into()),
    };
    let given = request.reason.filter(|_| row.item.outcome == Outcome::Done);
    let reasons: Vec<_> = [row.item.reason, given].into_iter().flatten().collect();
    Ok(HistoryEntry {
        reason: (!reasons.is_empty()).then(|| reasons.join(" ")),
        actor: Some(row.actor),
        revision: (kind == HistoryKind::Edited).then_some(made),
        operation_id: Some(row.operation_id),
        related_id: row.item.related_id.filter(|twin| *twin != row.item.id),
        ..entry(row.at, kind, text)
    })
}

fn entry(at: Timestamp, kind: HistoryKind, text: impl Into<String>) -> HistoryEntry {
    let text = text.into();
    HistoryEntry {
        at,
        kind,
        text,
        reason: None,
        actor: None,
        revision: None,
        operation_id: None,
        related_id: None,
    }
}
