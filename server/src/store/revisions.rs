use nixie_api::{MessageId, Timestamp};

use super::{
    Error, Reader, Result, Writer,
    sql::{Rows, Sql, list, sql},
};
use crate::{frameworks, message::Content};

pub struct NewRevision<'a> {
    pub message_id: MessageId,
    pub number: i64,
    pub content: &'a Content,
    /// None for an operation, whose own record tells who started it.
    pub actor: Option<&'a str>,
    pub note: Option<&'a str>,
    pub at: Timestamp,
}

#[derive(sqlx::FromRow)]
pub struct RevisionNote {
    pub number: i64,
    pub actor: String,
    pub note: Option<String>,
    pub created_at: Timestamp,
}

/// What is stored is what was received. What is shown, searched, edited and sent is the message inside.
pub(super) fn unwrap_report(stored: &mut Content) {
    if let Some(inside) = frameworks::unwrap(stored) {
        *stored = inside;
    }
}

impl Reader {
    /// One for each (message, revision), which must be in order, until they reach that many bytes.
    pub async fn first_contents(
        &mut self,
        wanted: &[(MessageId, i64)],
        bytes: i64,
    ) -> Result<Vec<Content>> {
        // Callers pair these with what they asked for, so a missing one must not shift the rest.
        let contents = self.surviving_contents(wanted, bytes).await?;
        contents.into_iter().map(|content| content.ok_or(Error::RowNotFound)).collect()
    }

    /// The same for messages that were found by an earlier read, and may have been erased since.
    pub async fn surviving_contents(
        &mut self,
        wanted: &[(MessageId, i64)],
        bytes: i64,
    ) -> Result<Vec<Option<Content>>> {
        let sizes = "SELECT CAST(length(body) + length(envelope) AS BIGINT)";
        let mut sizes: Vec<(Option<i64>,)> = self.all(revisions(sizes, "LEFT", wanted)).await?;
        sizes.truncate(fitting(sizes.iter().map(|(size,)| size.unwrap_or(0)), bytes));
        let mut contents =
            self.all(revisions("SELECT envelope, body", "", &wanted[..sizes.len()])).await?;
        contents.iter_mut().for_each(unwrap_report);
        let mut contents = contents.into_iter();
        Ok(sizes.into_iter().map(|(size,)| size.and_then(|_| contents.next())).collect())
    }

    /// Not unwrapped.
    pub async fn stored_body(&mut self, id: MessageId, revision: i64) -> Result<Vec<u8>> {
        let body = self.first(revisions("SELECT body", "", &[(id, revision)])).await?;
        body.map(|(body,)| body).ok_or(Error::RowNotFound)
    }

    pub async fn content(&mut self, id: MessageId, revision: i64) -> Result<Option<Content>> {
        let mut content =
            self.first(revisions("SELECT envelope, body", "", &[(id, revision)])).await?;
        content.iter_mut().for_each(unwrap_report);
        Ok(content)
    }

    /// Those that a person made by hand.
    pub async fn edits(&mut self, id: MessageId) -> Result<Vec<RevisionNote>> {
        self.all(sql!(
            "SELECT number, actor, note, created_at FROM revisions
             WHERE message_id = ? AND actor IS NOT NULL ORDER BY number",
            id
        ))
        .await
    }
}

/// Those of the ids, from the first on, whose sizes fit. Both are in order, and an id may have no size.
pub(super) fn fitting_ids<'a>(
    ids: &'a [MessageId],
    sizes: &[(MessageId, i64)],
    bytes: i64,
) -> &'a [MessageId] {
    let left_out = sizes.get(fitting(sizes.iter().map(|(_, size)| *size), bytes));
    &ids[..left_out.map_or(ids.len(), |(first, _)| ids.partition_point(|id| id < first))]
}

fn fitting(sizes: impl Iterator<Item = i64>, bytes: i64) -> usize {
    let before_each = sizes.scan(0, |total, size| Some(std::mem::replace(total, *total + size)));
    before_each.take_while(|before| *before < bytes).count()
}

fn revisions<'a>(
    select: &'static str,
    join: &'static str,
    wanted: &'a [(MessageId, i64)],
) -> Sql<'a> {
    let wanted = Rows::of(wanted).column(|(id, _)| *id).column(|(_, number)| *number);
    sql!("WITH wanted (message_id, number) AS (?)", wanted)
        .then(sql!(select))
        .then(sql!("FROM wanted"))
        .then(sql!(join))
        .then(sql!("JOIN revisions USING (message_id, number) ORDER BY message_id, number"))
}

impl Writer {
    /// Stores the revisions and makes them the current ones. Each follows its message's last.
    pub async fn insert_revisions(&mut self, revisions: &[NewRevision<'_>]) -> Result<()> {
        let ids: Vec<_> = revisions.iter().map(|new| new.message_id).collect();
        let envelopes: Vec<_> = revisions.iter().map(|new| new.content.envelope.encode()).collect();
        let rows = Rows::of(revisions)
            .column(|new| new.message_id)
            .column(|new| new.number)
            .column(|new| new.actor)
            .column(|new| new.note)
            .column(|new| new.at)
            .values(envelopes.iter())
            .column(|new| &new.content.body);
        self.run(sql!(
            "INSERT INTO revisions (message_id, number, actor, note, created_at, envelope, body) ?",
            rows
        ))
        .await?;
        self.mark_words_stale(&ids).await?;
        self.run(sql!("UPDATE messages SET revision = revision + 1 WHERE id IN (?)", list(&ids)))
            .await
    }
}
