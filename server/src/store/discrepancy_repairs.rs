//! What was done to repair each discrepancy.

use nixie_api::{DiscrepancyId, DiscrepancyKind, MessageId, MessageState, OperationId, Timestamp};

use super::{
    LedgerEntry, Reader, Result, Writer,
    sql::{list, sql},
};

impl Reader {
    /// With their later deaths.
    pub async fn built_messages(
        &mut self,
        discrepancies: &[DiscrepancyId],
    ) -> Result<Vec<(MessageId, MessageState)>> {
        self.all(sql!(
            "WITH RECURSIVE line (id, state) AS (
                 SELECT m.id, m.state FROM built_messages b JOIN messages m ON m.id = b.message_id WHERE b.discrepancy_id IN (?)
                 UNION ALL SELECT m.id, m.state FROM line JOIN messages m ON m.previous_id = line.id)
             SELECT id, state FROM line ORDER BY id",
            list(discrepancies)
        ))
        .await
    }

    pub async fn has_repair_underway(&mut self, name: &str) -> Result<bool> {
        self.exists(sql!(
            "SELECT 1 FROM operations WHERE state IN ('awaiting_approval', 'running', 'paused') AND actor = 'reconciliation:' || ? LIMIT 1",
            name
        ))
        .await
    }

    /// Those that have waited longest for a try come first, so that some that are stuck cannot keep out the rest.
    pub async fn due_for_repair(
        &mut self,
        name: &str,
        kinds: &[DiscrepancyKind],
        per_key: i64,
        limit: usize,
    ) -> Result<Vec<DiscrepancyId>> {
        self.integers(sql!(
            "SELECT id FROM discrepancies d WHERE reconciliation = ? AND closed_at IS NULL AND state || '' = 'open' AND is_settled = 1
                 AND kind IN (?) AND (SELECT sum(repairs) FROM discrepancies WHERE key_hash = d.key_hash) < ?
             ORDER BY tried_at, id LIMIT ?",
            name, list(kinds), per_key, limit
        ))
        .await
    }

    /// One whose write-back is due, and whose built messages have all reached their queues.
    pub async fn confirmed_repair(
        &mut self,
        name: &str,
        now: Timestamp,
    ) -> Result<Option<LedgerEntry>> {
        let confirmed = sql!(
            "write_back_at <= ? AND reconciliation || '' = ? AND state || '' = 'open'
             AND NOT EXISTS (SELECT 1 FROM built_messages b WHERE b.discrepancy_id = d.id AND b.essence = d.essence AND NOT EXISTS (
                 SELECT 1 FROM messages WHERE id = b.message_id AND state || '' IN ('replayed', 'processed', 'failed_again', 'duplicate')))
             AND EXISTS (SELECT 1 FROM built_messages b WHERE b.discrepancy_id = d.id AND b.essence = d.essence)
             ORDER BY write_back_at LIMIT 1",
            now, name
        );
        Ok(self.entries_where(confirmed).await?.pop())
    }
}

impl Writer {
    pub async fn link_built_message(
        &mut self,
        id: DiscrepancyId,
        message: MessageId,
        write_back_at: Option<Timestamp>,
    ) -> Result<()> {
        // This one takes the place of any for its queue that was set aside.
        self.run(sql!(
            "UPDATE built_messages SET essence = NULL WHERE discrepancy_id = ? AND EXISTS (SELECT 1 FROM messages old, messages new
                 WHERE old.id = built_messages.message_id AND new.id = ? AND old.origin = new.origin)",
            id, message
        ))
        .await?;
        self.run(sql!(
            "INSERT INTO built_messages SELECT id, ?, essence FROM discrepancies WHERE id = ?",
            message,
            id
        ))
        .await?;
        self.run(sql!("UPDATE discrepancies SET write_back_at = ? WHERE id = ?", write_back_at, id))
            .await
    }

    pub async fn note_repair_try(
        &mut self,
        id: DiscrepancyId,
        problem: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        // That of a write-back which keeps failing matters more.
        let update = "UPDATE discrepancies SET tried_at = ?, problem = CASE WHEN write_back_at > ? THEN problem ELSE ? END WHERE id = ?";
        self.run(sql!(update, now, now, problem, id)).await
    }

    pub async fn count_repair(&mut self, id: DiscrepancyId, operation: OperationId) -> Result<()> {
        self.run(sql!(
            "UPDATE discrepancies SET repairs = repairs + 1, operation_id = ? WHERE id = ?",
            operation,
            id
        ))
        .await
    }

    /// `failure` is why, and when to try again.
    pub async fn note_write_back(
        &mut self,
        id: DiscrepancyId,
        failure: Option<(&str, Timestamp)>,
    ) -> Result<()> {
        let (problem, again_at) = failure.unzip();
        self.run(sql!("UPDATE discrepancies SET problem = ?, write_back_at = ? WHERE id = ? AND closed_at IS NULL", problem, again_at, id)).await
    }
}
