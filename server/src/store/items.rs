//! The frozen selection of each operation, and the counts that follow it.

use std::{collections::BTreeMap, iter::repeat_n};

use nixie_api::{
    MessageId, OperationId, OperationItem, OperationRequest, Outcome, Timestamp, Verdict,
};

use super::{
    BATCH, Reader, Result, Writer,
    json::from_json,
    sql::{Rows, list, sql},
};

const FAILED_AGAIN: &str = "(i.outcome IN ('done', 'in_doubt') AND EXISTS (SELECT 1 FROM attempts
    WHERE message_id = i.message_id AND operation_id + 0 = i.operation_id AND state || '' = 'died'))";

#[derive(Clone, Copy, Default)]
pub struct ItemFilter {
    pub verdict: Option<Verdict>,
    pub outcome: Option<Outcome>,
    pub line: Option<i64>,
    pub only_failed_again: bool,
    pub only_edited: bool,
}

/// What became of a pending item.
#[derive(Clone, Debug)]
pub struct ItemResult {
    pub id: MessageId,
    pub outcome: Outcome,
    /// For both, `None` keeps the plan's.
    pub reason: Option<String>,
    pub related_id: Option<MessageId>,
}

impl ItemResult {
    pub fn new(id: MessageId, outcome: Outcome, reason: impl Into<Option<String>>) -> Self {
        Self { id, outcome, reason: reason.into(), related_id: None }
    }
}

/// What one operation did with a given message.
#[derive(sqlx::FromRow)]
pub struct MessageItem {
    #[sqlx(flatten)]
    pub item: OperationItem,
    pub operation_id: OperationId,
    pub actor: String,
    pub at: Timestamp,
    /// Where it was published, if it was.
    pub target: Option<String>,
    request: String,
}

impl MessageItem {
    pub fn request(&self) -> Result<OperationRequest> {
        from_json(&self.request)
    }
}

impl Reader {
    /// In capture order.
    pub async fn items(
        &mut self,
        operation: OperationId,
        filter: ItemFilter,
        after: MessageId,
        limit: usize,
    ) -> Result<Vec<OperationItem>> {
        let sql = sql!(
            "SELECT message_id AS id, revision, line, verdict, outcome, reason, codes, related_id,"
        )
        .then(sql!(FAILED_AGAIN))
        .then(sql!(
            "AS failed_again FROM operation_items i WHERE operation_id = ? AND message_id > ?",
            operation,
            after
        ))
        .then(filter.only_failed_again.then(|| sql!("AND").then(sql!(FAILED_AGAIN))))
        .then(filter.only_edited.then(|| sql!("AND revision > 0")))
        .then(filter.verdict.map(|verdict| sql!("AND verdict = ?", verdict)))
        .then(filter.outcome.map(|outcome| sql!("AND outcome = ?", outcome)))
        .then(filter.line.map(|line| sql!("AND line = ?", line)))
        .then(sql!("ORDER BY message_id LIMIT ?", limit));
        self.all(sql).await
    }

    /// Each of the messages, which are in order and in the operation, with its planned revision.
    pub async fn planned_revisions(
        &mut self,
        operation: OperationId,
        ids: &[MessageId],
    ) -> Result<Vec<(MessageId, i64)>> {
        self.all(sql!(
            "SELECT message_id, revision FROM operation_items
             WHERE message_id IN (?) AND operation_id + 0 = ? ORDER BY message_id",
            list(ids),
            operation
        ))
        .await
    }

    /// Whoever edited or repaired what the operation sends. It reads the whole selection.
    pub async fn editors(&mut self, operation: OperationId) -> Result<Vec<String>> {
        let editors = self.all(sql!(
            "WITH sent AS (SELECT message_id, revision FROM operation_items WHERE operation_id = ? AND verdict = 'send' AND revision > 0)
             SELECT r.actor FROM sent CROSS JOIN revisions r
             WHERE r.message_id = sent.message_id AND r.number <= sent.revision AND r.actor IS NOT NULL
             UNION SELECT o.actor FROM sent CROSS JOIN operation_items i CROSS JOIN operations o
             WHERE i.message_id = sent.message_id AND i.revision < sent.revision AND i.outcome = 'done'
             AND o.id = i.operation_id AND o.action IN ('repair', 'undo_repair') ORDER BY 1",
            operation
        ));
        Ok(editors.await?.into_iter().map(|(actor,)| actor).collect())
    }

    /// The actor is whoever started the operation.
    pub async fn finished_items_of(&mut self, message: MessageId) -> Result<Vec<MessageItem>> {
        self.all(sql!("SELECT").then(sql!(FAILED_AGAIN)).then(sql!(
            "AS failed_again, i.message_id AS id, i.revision, i.line, i.verdict, i.outcome, i.reason, i.codes,
                    i.related_id, i.operation_id, o.request, coalesce(i.finished_at, o.started_at) AS at,
                (SELECT max(target) FROM attempts
                 WHERE message_id = i.message_id AND operation_id = o.id) AS target,
                    o.requested_by AS actor
             FROM operation_items i JOIN operations o ON o.id = i.operation_id
             WHERE i.message_id = ? AND i.outcome <> 'pending' AND o.started_at IS NOT NULL",
            message
        )))
        .await
    }

    /// A plan that nobody asked to start, and that still has its selection or what was typed for it.
    pub async fn abandoned_plan(&mut self) -> Result<Option<OperationId>> {
        let plans = self.integers(sql!(
            "SELECT id FROM operations o
             WHERE state IN ('cancelled', 'expired') AND requested_by IS NULL
               AND (query IS NOT NULL OR fixes IS NOT NULL OR EXISTS (SELECT 1 FROM operation_items WHERE operation_id = o.id)) LIMIT 1"
        ));
        Ok(plans.await?.pop())
    }
}

impl Writer {
    pub async fn insert_items(
        &mut self,
        operation: OperationId,
        items: &[OperationItem],
    ) -> Result<()> {
        let rows = Rows::of(items)
            .column(|_| operation)
            .column(|item| item.id)
            .column(|item| item.revision)
            .column(|item| item.line)
            .column(|item| item.verdict)
            .column(|item| item.outcome)
            .column(|item| item.reason.as_ref())
            .column(|item| item.codes.as_ref())
            .column(|item| item.related_id);
        self.run(sql!(
            "INSERT INTO operation_items
                (operation_id, message_id, revision, line, verdict, outcome, reason, codes,
                related_id) ?",
            rows
        ))
        .await?;
        let outcomes: Vec<_> = items.iter().map(|item| item.outcome).collect();
        self.count_outcomes(operation, &outcomes, 0).await
    }

    /// An item that is no longer pending keeps its outcome, so recording twice is harmless.
    pub async fn finish_items(
        &mut self,
        operation: OperationId,
        results: &[ItemResult],
        now: Timestamp,
    ) -> Result<()> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for ItemResult { id, outcome, reason, related_id } in results {
            alike.entry((*outcome, reason.as_ref(), *related_id)).or_default().push(*id);
        }
        let mut finished = Vec::new();
        for ((outcome, reason, related_id), ids) in alike {
            // The range is for PostgreSQL, which may not use a list on the second column of a key.
            let update = sql!(
                "UPDATE operation_items SET outcome = ?, finished_at = ?,
                    reason = coalesce(?, reason), related_id = coalesce(?, related_id)
                 WHERE operation_id = ? AND message_id IN (?) AND outcome = 'pending'
                   AND message_id BETWEEN ? AND ?",
                outcome,
                now,
                reason,
                related_id,
                operation,
                list(&ids),
                ids.iter().min().copied(),
                ids.iter().max().copied(),
            );
            finished.extend(repeat_n(outcome, self.change(update).await? as usize));
        }
        self.count_outcomes(operation, &finished, finished.len()).await
    }

    pub async fn count_closed(&mut self, operation: OperationId, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        self.run(sql!("UPDATE operations SET closed = closed + ? WHERE id = ?", count, operation))
            .await
    }

    async fn count_outcomes(
        &mut self,
        operation: OperationId,
        outcomes: &[Outcome],
        no_longer_pending: usize,
    ) -> Result<()> {
        if outcomes.is_empty() {
            return Ok(());
        }
        let count = |wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count();
        self.run(sql!(
            "UPDATE operations SET done = done + ?, skipped = skipped + ?, failed = failed + ?,
                in_doubt = in_doubt + ?, pending = pending + ? - ?
             WHERE id = ?",
            count(Outcome::Done),
            count(Outcome::Skipped),
            count(Outcome::Failed),
            count(Outcome::InDoubt),
            count(Outcome::Pending),
            no_longer_pending,
            operation,
        ))
        .await
    }

    /// Deletes a batch of the items of a plan that never started, and says whether it found any.
    pub async fn forget_items(&mut self, operation: OperationId) -> Result<bool> {
        let forget = sql!(
            "DELETE FROM operation_items WHERE operation_id = ? AND message_id IN (
                 SELECT message_id FROM operation_items WHERE operation_id = ?
                 ORDER BY message_id LIMIT ?)",
            operation,
            operation,
            10 * BATCH,
        );
        Ok(self.change(forget).await? > 0)
    }

    pub async fn reset_counts(&mut self, operation: OperationId) -> Result<()> {
        self.run(sql!("UPDATE operations SET skipped = 0, pending = 0 WHERE id = ?", operation))
            .await
    }
}
