//! Which origins each operation touches. That decides who sees it, and who must approve it.

use nixie_api::{OperationId, QueueId, Target};

use super::{
    BATCH, Reader, Result, Writer,
    sql::{Rows, Sql, sql},
};
use crate::query::Scope;

/// The messages of one line of a plan that failed in one queue.
#[derive(sqlx::FromRow)]
pub struct Share {
    pub line: i64,
    queue_id: QueueId,
    /// Its name is empty where it is unknown.
    #[sqlx(flatten)]
    pub origin: Target,
    pub count: i64,
}

/// Who is looking at operations, or at the audit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sight {
    pub actor: String,
    pub scope: Scope,
}

impl Sight {
    /// Continues a condition on `operations o`: all of its messages are in scope, or it has none yet and is one's own.
    pub(super) fn of_operation(&self) -> Option<Sql<'_>> {
        Some(sql!(
            "AND NOT EXISTS (SELECT 1 FROM operation_shares WHERE operation_id = o.id AND NOT (origin IN (?)))
             AND (o.actor = ? OR EXISTS (SELECT 1 FROM operation_shares WHERE operation_id = o.id))",
            origins(&self.scope)?,
            &self.actor
        ))
    }
}

/// The values for an `IN (?)`, unless there is no limit.
pub(super) fn origins(scope: &Scope) -> Option<Rows<'_, String>> {
    scope.origins().map(|origins| Rows::of(origins).column(|origin| origin))
}

impl Reader {
    /// It reads the whole selection.
    pub async fn count_shares(&mut self, operation: OperationId) -> Result<Vec<Share>> {
        let shares = sql!(
            "(SELECT i.line, m.queue_id, coalesce(m.origin, '') AS origin, count(*) AS count
              FROM operation_items i CROSS JOIN messages m
              WHERE i.operation_id = ? AND m.id = i.message_id GROUP BY 1, 2, 3) s",
            operation
        );
        self.shares_from(shares, None).await
    }

    pub async fn shares(&mut self, operation: OperationId) -> Result<Vec<Share>> {
        self.shares_from(
            sql!("operation_shares s"),
            Some(sql!("WHERE operation_id = ?", operation)),
        )
        .await
    }

    async fn shares_from(
        &mut self,
        source: Sql<'_>,
        condition: Option<Sql<'_>>,
    ) -> Result<Vec<Share>> {
        let select = sql!("SELECT line, queue_id, broker, vhost, origin AS queue, count FROM");
        self.all(
            select.then(source).then(sql!("JOIN queues q ON q.id = s.queue_id")).then(condition),
        )
        .await
    }

    pub async fn sees_operation(&mut self, sight: &Sight, id: OperationId) -> Result<bool> {
        self.exists(sql!("SELECT 1 FROM operations o WHERE id = ?", id).then(sight.of_operation()))
            .await
    }
}

impl Writer {
    pub async fn insert_shares(&mut self, operation: OperationId, shares: &[Share]) -> Result<()> {
        for shares in shares.chunks(BATCH) {
            let rows = (Rows::of(shares).column(|_| operation))
                .column(|share| share.line)
                .column(|share| share.queue_id)
                .column(|share| &share.origin.queue)
                .column(|share| share.count);
            self.run(sql!(
                "INSERT INTO operation_shares (operation_id, line, queue_id, origin, count) ?",
                rows
            ))
            .await?;
        }
        Ok(())
    }
}
