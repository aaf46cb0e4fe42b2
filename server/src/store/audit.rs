use nixie_api::{AuditAction, AuditEntry, MessageId, OperationId, Timestamp};

use super::{
    Reader, Result, Writer,
    sql::{list, sql},
};

pub struct NewAuditEntry<'a> {
    pub actor: &'a str,
    pub action: AuditAction,
    pub summary: String,
    pub reason: Option<&'a str>,
    pub message_id: Option<MessageId>,
    pub revision: Option<i64>,
    pub operation_id: Option<OperationId>,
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
        }
    }
}

#[derive(Default)]
pub struct AuditFilter {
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
        let sql = sql!("SELECT * FROM audit WHERE id < ?", before)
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
        self.run(sql!(
            "INSERT INTO audit (at, actor, action, summary, reason, message_id, revision, operation_id)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            now,
            entry.actor,
            entry.action,
            &entry.summary,
            entry.reason,
            entry.message_id,
entry.revision,
            entry.operation_id,
        ))
        .await
    }
}
