//! All that an auditor asks of one operation. It is read in parts, since it may have a million messages.

use std::collections::HashMap;

use nixie_api::{
    AuditAction, AuditEntry, Diff, Message, MessageId, Operation, OperationId, OperationItem,
    Outcome, Role,
};

use super::{audit, diffs, find, mask};
use crate::{
    Nixie, Result,
    access::Caller,
    query::Document,
    store::{AuditFilter, BATCH, ItemFilter, NewAuditEntry, Sending},
};

/// Fewer than a batch, since each may have a diff.
const ROWS_AT_ONCE: usize = 200;

pub struct Report {
    /// Masked.
    pub operation: Operation,
    /// Oldest first. The last is that of this report.
    pub entries: Vec<AuditEntry>,
    /// Whoever edited or repaired what it sends.
    pub editors: Vec<String>,
    may_reveal: bool,
    after: MessageId,
}

pub struct Row {
    pub item: OperationItem,
    /// `None` once it is erased.
    pub message: Option<Message>,
    pub sent: Option<Sending>,
    /// A short secret could be guessed from it, so a viewer gets it only of a message that is known to hold none.
    pub shows_hash: bool,
    pub diff: Option<Diff>,
}

impl Report {
    /// It is an export, and so is audited.
    pub async fn begin(nixie: &Nixie, caller: &Caller, id: OperationId) -> Result<Self> {
        let mut writer = nixie.store.write().await?;
        let mut operation = find(&mut writer, id).await?;
        let entry =
            NewAuditEntry::new(&caller.actor, AuditAction::Export, "Made the operation's report");
        audit(&mut writer, &operation, entry).await?;
        writer.commit().await?;
        let own = AuditFilter { operation_id: Some(id), ..AuditFilter::default() };
        let mut entries = nixie.store.read().await?.audit(&own, i64::MAX, 100 * BATCH).await?;
        entries.reverse();
        // From the entries, since only those are chained.
        let first =
            |actions: &[AuditAction]| entries.iter().find(|entry| actions.contains(&entry.action));
        let request = first(&[AuditAction::RequestApproval, operation.action.into()]);
        operation.requested_by = request.map(|entry| entry.actor.clone());
        operation.request.reason = request.and_then(|entry| entry.reason.clone());
        operation.summary.seal = request.and_then(|entry| entry.seal.clone());
        operation.approved_by = first(&[AuditAction::Approve]).map(|entry| entry.actor.clone());
        mask(nixie, &mut operation);
        let editors = nixie.store.read().await?.editors(id).await?;
        Ok(Self {
            operation,
            entries,
            editors,
            may_reveal: caller.role >= Role::Operator,
            after: 0,
        })
    }

    /// Empty at the end.
    pub async fn next_rows(&mut self, nixie: &Nixie) -> Result<Vec<Row>> {
        let mut reader = nixie.store.read().await?;
        let items = reader
            .items(self.operation.id, ItemFilter::default(), self.after, ROWS_AT_ONCE)
            .await?;
        let ids = Vec::from_iter(items.iter().map(|item| item.id));
        self.after = ids.last().copied().unwrap_or(self.after);
        let (mut sendings, messages) =
            (reader.sendings(self.operation.id, &ids).await?, reader.messages(&ids).await?);
        drop(reader);

        let mut unmasked = Vec::new();
        if !self.may_reveal {
            let as_sent = |message: &Message| Message {
                revision: items[ids.partition_point(|id| *id < message.id)].revision,
                ..message.clone()
            };
            let sent = Vec::from_iter(
                messages.iter().filter(|message| sendings.contains_key(&message.id)).map(as_sent),
            );
            let note = |document: &Document<'_>| {
                unmasked.extend((!document.has_masked_body).then_some(document.message.id))
            };
            nixie.search().for_each_document(&sent, note).await?;
        }
        let mut messages: HashMap<_, _> =
            messages.into_iter().map(|message| (message.id, message)).collect();
        let mut rows = Vec::new();
        for item in items {
            rows.push(Row {
                message: messages.remove(&item.id),
                sent: sendings.remove(&item.id),
                shows_hash: self.may_reveal || unmasked.contains(&item.id),
                // Its fixes are masked, so what a repair has yet to do cannot be worked out.
                diff: match item.outcome == Outcome::Pending && !self.operation.action.publishes() {
                    true => None,
                    false => diffs::of(nixie, &self.operation, &item).await?,
                },
                item,
            });
        }
        Ok(rows)
    }
}
