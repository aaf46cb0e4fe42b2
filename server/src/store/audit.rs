use nixie_api::{AuditAction, AuditEntry, AuditHead, MessageId, OperationId, Timestamp};

use super::{
    BATCH, Reader, Result, Sight, Writer,
    shares::origins,
    sql::{list, sql, without_nul},
};
use crate::chain::Link;

pub struct NewAuditEntry<'a> {
    pub actor: &'a str,
    pub action: AuditAction,
    pub summary: String,
    pub reason: Option<&'a str>,
    pub message_id: Option<MessageId>,
    pub revision: Option<i64>,
    pub operation_id: Option<OperationId>,
    pub seal: Option<String>,
}

impl<'a> NewAuditEntry<'a> {
    pub fn new(actor: &'a str, action: AuditAction, summary: impl Into<String>) -> Self {
        let summary = summary.into();
        Self {
            actor,
            action,
            summary,
            reason: None,
            message_id: None,
            revision: None,
            operation_id: None,
            seal: None,
        }
    }
}

#[derive(Default)]
pub struct AuditFilter {
    pub sight: Sight,
    pub actor: Option<String>,
    pub action: Option<AuditAction>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// At most a batch. It also finds the operations that they were part of.
    pub messages: Option<Vec<MessageId>>,
    pub operation_id: Option<OperationId>,
}

impl Reader {
    pub async fn last_audit_id(&mut self) -> Result<i64> {
        self.integer(sql!("SELECT coalesce(max(id), 0) FROM audit")).await
    }

    pub async fn audit_head(&mut self) -> Result<Option<AuditHead>> {
        self.first(sql!("SELECT id, at, hash FROM audit ORDER BY id DESC LIMIT 1")).await
    }

    /// The next batch, oldest first, however it may have been tampered with.
    pub async fn links(&mut self, after: i64) -> Result<Vec<Link>> {
        self.all(sql!("SELECT * FROM audit WHERE id > ? ORDER BY id LIMIT ?", after, BATCH)).await
    }

    /// Newest first.
    pub async fn audit(
        &mut self,
        filter: &AuditFilter,
        before: i64,
        limit: usize,
    ) -> Result<Vec<AuditEntry>> {
        let about = |messages| {
            sql!(
                "AND id IN (
                    SELECT id FROM audit WHERE message_id IN (?)
                    UNION SELECT audit_id FROM findings WHERE message_id IN (?)
                    UNION SELECT id FROM audit WHERE operation_id IN
                        (SELECT operation_id FROM operation_items WHERE message_id IN (?)))",
                list(messages),
                list(messages),
                list(messages)
            )
        };
        let AuditFilter { sight, .. } = filter;
        let in_sight = origins(&sight.scope).map(|origins| {
            sql!(
                "AND ((a.operation_id IS NULL AND a.message_id IS NULL AND actor = ?)
                      OR EXISTS (SELECT 1 FROM messages WHERE id = a.message_id AND origin IN (?))
                      OR EXISTS (SELECT 1 FROM operations o WHERE id = a.operation_id",
                &sight.actor,
                origins
            )
            .then(sight.of_operation())
            .then(sql!("))"))
        });
        let sql = sql!("SELECT * FROM audit a WHERE id < ?", before)
            .then(in_sight)
            .then(filter.actor.as_ref().map(|actor| sql!("AND actor = ?", actor)))
            .then(filter.action.map(|action| sql!("AND action = ?", action)))
            .then(filter.since.map(|since| sql!("AND at >= ?", since)))
            .then(filter.until.map(|until| sql!("AND at < ?", until)))
            .then(filter.messages.as_deref().map(about))
            .then(filter.operation_id.map(|operation| sql!("AND operation_id = ?", operation)))
            .then(sql!("ORDER BY id DESC LIMIT ?", limit));
        self.all(sql).await
    }
}

impl Writer {
    /// Call it in the transaction that does what it records.
    pub async fn record(&mut self, entry: NewAuditEntry<'_>, now: Timestamp) -> Result<()> {
        let head = self.audit_head().await?;
        let as_stored = |text: &str| without_nul(text).into_owned();
        let link = Link {
            id: head.as_ref().map_or(1, |head| head.id + 1),
            at: now,
            actor: as_stored(entry.actor),
            action: entry.action.to_string(),
            summary: as_stored(&entry.summary),
            reason: entry.reason.map(as_stored),
            message_id: entry.message_id,
            revision: entry.revision,
            operation_id: entry.operation_id,
            seal: entry.seal,
            hash: String::new(),
        };
        self.run(sql!(
            "INSERT INTO audit (id, at, actor, action, summary, reason, message_id, revision, operation_id, seal, hash)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            link.id,
            link.at,
            &link.actor,
            &link.action,
            &link.summary,
            link.reason.as_ref(),
            link.message_id,
            link.revision,
            link.operation_id,
            link.seal.as_ref(),
            &link.hash_after(head.as_ref().map_or("", |head| &head.hash)),
        ))
        .await
    }
}
