//! Deletes messages. Their attempts, claims and outcomes stay, and hold only hashes of them.

use std::collections::BTreeSet;

use nixie_api::MessageId;

use super::{
    Reader, Result, Writer,
    sql::{list, sql},
    tallies::Tally,
};

impl Reader {
    /// Those of the messages that failed again as one which is not yet closed.
    pub async fn with_unfinished_successor(&mut self, ids: &[MessageId]) -> Result<Vec<MessageId>> {
        self.integers(sql!(
            "WITH RECURSIVE line (root, id, state) AS (
                 SELECT previous_id, id, state FROM messages WHERE previous_id IN (?) AND previous_id IS NOT NULL
                 UNION ALL
                 SELECT root, m.id, m.state FROM line JOIN messages m ON m.previous_id = line.id)
             SELECT DISTINCT root FROM line WHERE state IN ('open', 'replaying', 'in_doubt') ORDER BY 1",
            list(ids)
        ))
        .await
    }
}

impl Writer {
    /// Takes at most a batch.
    pub async fn erase(&mut self, ids: &[MessageId]) -> Result<()> {
        let gone = self.tallies_of(sql!("WHERE id IN (?)", list(ids))).await?;
        let groups = BTreeSet::from_iter(gone.iter().map(|tally| tally.group_id));
        self.count_in_states(&Vec::from_iter(gone.into_iter().map(Tally::negated))).await?;
        for statement in [
            "DELETE FROM messages WHERE id IN (?)",
            "DELETE FROM revisions WHERE message_id IN (?)",
            "DELETE FROM word_index WHERE rowid IN (?)",
            "DELETE FROM large_sieves WHERE message_id IN (?)",
            "DELETE FROM stale_words WHERE message_id IN (?)",
            "UPDATE attempts SET check_at = NULL WHERE message_id IN (?) AND check_at + 0 IS NOT NULL",
            "UPDATE operations SET fixes = NULL WHERE fixes IS NOT NULL AND finished_at IS NOT NULL
             AND id IN (SELECT operation_id FROM operation_items WHERE message_id IN (?))",
        ] {
            self.run(sql!(statement, list(ids))).await?;
        }
        self.blank_alerts(&Vec::from_iter(groups.iter().copied())).await?;
        self.find_latest_messages(groups).await
    }
}
