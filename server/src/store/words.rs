//! The word index, and what it has yet to catch up with.

use nixie_api::MessageId;

use super::{
    BATCH, Reader, Result, Writer,
    sql::{Rows, list, sql},
};

use crate::query::Sieve;

/// Bounds the memory of a search, as one sieve may take megabytes.
const SIEVES_AT_ONCE: usize = 64;
const LARGE_SIEVES_AT_ONCE: usize = 8;

/// What the index is to hold of one message.
pub struct IndexEntry {
    pub id: MessageId,
    pub revision: i64,
    pub words: String,
    /// For a large message, in place of its own words.
    pub sieve: Option<Sieve>,
}

#[derive(sqlx::FromRow)]
pub struct SieveRow {
    pub first_id: MessageId,
    #[sqlx(flatten)]
    pub sieve: Sieve,
}

impl Reader {
    /// The next few that cover any message after this one, in order.
    pub async fn sieves(&mut self, after: MessageId) -> Result<Vec<SieveRow>> {
        self.all(sql!(
            "SELECT * FROM sieves WHERE first_id > ? AND first_id + messages - 1 > ?
             ORDER BY first_id LIMIT ?",
            after - BATCH as i64,
            after,
            SIEVES_AT_ONCE
        ))
        .await
    }

    /// Those of the next few large messages, in order.
    pub async fn large_sieves(&mut self, after: MessageId) -> Result<Vec<SieveRow>> {
        self.all(sql!(
            "SELECT message_id AS first_id, CAST(1 AS BIGINT) AS messages, entries FROM large_sieves
             WHERE message_id > ? ORDER BY message_id LIMIT ?",
            after,
            LARGE_SIEVES_AT_ONCE
        ))
        .await
    }

    /// Later messages are not in the index yet.
    pub async fn indexed_through(&mut self) -> Result<MessageId> {
        self.integer(sql!("SELECT last_message_id FROM word_index_progress")).await
    }

    /// The messages whose entries hold all of the words, in no order.
    pub async fn with_words(&mut self, words: &str) -> Result<Vec<MessageId>> {
        self.0.with_words(words).await
    }

    /// The messages that were edited since their entries were made.
    pub async fn with_stale_words(&mut self, limit: usize) -> Result<Vec<MessageId>> {
        self.integers(sql!("SELECT message_id FROM stale_words ORDER BY message_id LIMIT ?", limit))
            .await
    }

    /// The next batch that the index lacks: the edited messages first, then the new ones.
    pub async fn unindexed(&mut self) -> Result<Vec<MessageId>> {
        let through = self.indexed_through().await?;
        let mut stale = self.with_stale_words(BATCH).await?;
        stale.retain(|id| *id <= through);
        if !stale.is_empty() {
            return Ok(stale);
        }
        self.ids_after(through).await
    }
}

impl Writer {
    pub(super) async fn mark_words_stale(&mut self, ids: &[MessageId]) -> Result<()> {
        let mark = "INSERT INTO stale_words SELECT id FROM messages WHERE id IN (?) ON CONFLICT DO NOTHING";
        self.run(sql!(mark, list(ids))).await
    }

    pub async fn insert_sieve(&mut self, first_id: MessageId, sieve: &Sieve) -> Result<()> {
        let Sieve { messages, entries } = sieve;
        self.run(sql!("INSERT INTO sieves VALUES (?, ?, ?)", first_id, *messages, entries)).await
    }

    /// The old entries stay until they are replaced, but count for nothing.
    pub async fn restart_index(&mut self) -> Result<()> {
        self.run(sql!("UPDATE word_index_progress SET last_message_id = 0")).await?;
        self.run(sql!("DELETE FROM sieves")).await
    }

    /// Takes a batch that [`Reader::unindexed`] gave. A message that was edited meanwhile stays stale.
    pub async fn index(&mut self, entries: &[IndexEntry]) -> Result<()> {
        let ids: Vec<_> = entries.iter().map(|entry| entry.id).collect();
        let through = self.indexed_through().await?;
        self.run(sql!("DELETE FROM word_index WHERE rowid IN (?)", list(&ids))).await?;
        // The words of one that was erased meanwhile must not come back.
        let alive = self.twin_keys(&ids).await?;
        let entries = &Vec::from_iter(entries.iter().filter(|entry| alive.contains_key(&entry.id)));
        let rows = Rows::of(entries).column(|entry| entry.id).column(|entry| &entry.words);
        self.run(sql!("INSERT INTO word_index (rowid, words) ?", rows)).await?;

        self.run(sql!("DELETE FROM large_sieves WHERE message_id IN (?)", list(&ids))).await?;
        for (id, sieve) in
            entries.iter().filter_map(|entry| Some((entry.id, entry.sieve.as_ref()?)))
        {
            self.run(sql!("INSERT INTO large_sieves VALUES (?, ?)", id, &sieve.entries)).await?;
        }

        let edited: Vec<_> = entries.iter().filter(|entry| entry.revision > 0).collect();
        self.run(sql!(
            "WITH made (id, revision) AS (?)
             DELETE FROM stale_words
             WHERE message_id IN (SELECT id FROM made JOIN messages USING (id, revision))",
            Rows::of(&edited).column(|entry| entry.id).column(|entry| entry.revision)
        ))
        .await?;
        let through = ids.into_iter().fold(through, MessageId::max);
        let overtaken = "DELETE FROM sieves WHERE first_id <= ? AND first_id + messages - 1 <= ?";
        self.run(sql!(overtaken, through, through)).await?;
        self.run(sql!("UPDATE word_index_progress SET last_message_id = ?", through)).await
    }
}
