use nixie_api::{MessageId, Timestamp};

use super::{
    NewAuditEntry, Reader, Result, Writer,
    sql::{list, sql},
};
use crate::message::state::Finding;

impl Reader {
    pub async fn findings(&mut self, message: MessageId) -> Result<Vec<(Timestamp, Finding)>> {
        self.all(sql!("SELECT at, finding FROM findings f JOIN audit a ON a.id = audit_id WHERE f.message_id = ?", message)).await
    }
}

impl Writer {
    /// Records the entry, and that it tells this of each of the messages.
    pub async fn record_finding(
        &mut self,
        entry: NewAuditEntry<'_>,
        finding: Finding,
        messages: &[MessageId],
        now: Timestamp,
    ) -> Result<()> {
        self.record(entry, now).await?;
        let entry = self.last_audit_id().await?;
        let rows = list(messages).column(|_| finding).column(|_| entry);
        self.run(sql!("INSERT INTO findings (message_id, finding, audit_id) ?", rows)).await
    }
}
