use nixie_api::{MessageId, Timestamp};

use super::{
    Reader, Result, Writer,
    sql::{list, sql},
};
use crate::message::state::Finding;

impl Reader {
    pub async fn findings(&mut self, message: MessageId) -> Result<Vec<(Timestamp, Finding)>> {
        self.all(sql!("SELECT at, finding FROM findings WHERE message_id = ?", message)).await
    }
}

impl Writer {
    pub async fn insert_findings(
        &mut self,
        messages: &[MessageId],
        finding: Finding,
        now: Timestamp,
    ) -> Result<()> {
        let rows = list(messages).column(|_| now).column(|_| finding);
        self.run(sql!("INSERT INTO findings (message_id, at, finding) ?", rows)).await
    }
}
