use nixie_api::{MessageId, Timestamp};

use super::{
    Error, Reader, Record, Result, Writer,
    sql::{Rows, Sql, sql},
};
use crate::{
    frameworks,
    message::{Content, Envelope},
};

pub struct NewRevision<'a> {
    pub message_id: MessageId,
    pub number: i64,
    pub content: &'a Content,
    pub actor: &'a str,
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

#[derive(sqlx::FromRow)]
pub(super) struct ContentRow {
    #[sqlx(try_from = "Vec<u8>")]
    envelope: Envelope,
    body: Vec<u8>,
}

/// What is stored is what was received. What is shown, searched, edited and sent is the message inside.
impl From<ContentRow> for Content {
    fn from(ContentRow { envelope, body }: ContentRow) -> Self {
        let stored = Self { envelope, body };
        frameworks::unwrap(&stored).unwrap_or(stored)
    }
}

impl Reader {
    /// One for each (message, revision), which must be in order of id, until they reach that many bytes.
    pub async fn first_contents(
        &mut self,
        wanted: &[(MessageId, i64)],
        bytes: i64,
    ) -> Result<Vec<Content>> {
        let sizes = self.one_each("SELECT CAST(length(body) + length(envelope) AS BIGINT)", wanted);
        let wanted = &wanted[..fitting(sizes.await?.into_iter().map(|(size,)| size), bytes)];
        let rows = self.one_each::<ContentRow>("SELECT envelope, body", wanted).await?;
        Ok(rows.into_iter().map(Content::from).collect())
    }

    /// Not unwrapped.
    pub async fn stored_body(&mut self, id: MessageId, revision: i64) -> Result<Vec<u8>> {
        let (body,) = self.one_each("SELECT body", &[(id, revision)]).await?.remove(0);
        Ok(body)
    }

    /// Callers pair the rows with what they asked for, so a missing one must not shift the rest.
    async fn one_each<T: Record>(
        &mut self,
        select: &'static str,
        wanted: &[(MessageId, i64)],
    ) -> Result<Vec<T>> {
        let rows = self.all(revisions(select, wanted)).await?;
        if rows.len() == wanted.len() { Ok(rows) } else { Err(Error::RowNotFound) }
    }

    pub async fn content(&mut self, id: MessageId, revision: i64) -> Result<Option<Content>> {
        let row: Option<ContentRow> =
            self.first(revisions("SELECT envelope, body", &[(id, revision)])).await?;
        Ok(row.map(Content::from))
    }

    pub async fn edits(&mut self, id: MessageId) -> Result<Vec<RevisionNote>> {
        self.all(sql!(
            "SELECT number, actor, note, created_at FROM revisions
             WHERE message_id = ? AND number > 0 ORDER BY number",
            id
        ))
        .await
    }
}

pub(super) fn fitting(sizes: impl Iterator<Item = i64>, bytes: i64) -> usize {
    let before_each = sizes.scan(0, |total, size| Some(std::mem::replace(total, *total + size)));
    before_each.take_while(|before| *before < bytes).count()
}

fn revisions<'a>(select: &'static str, wanted: &'a [(MessageId, i64)]) -> Sql<'a> {
    let wanted = Rows::of(wanted).column(|(id, _)| *id).column(|(_, number)| *number);
    sql!("WITH wanted (message_id, number) AS (?)", wanted)
        .then(sql!(select))
        .then(sql!("FROM wanted JOIN revisions USING (message_id, number) ORDER BY message_id"))
}

impl Writer {
    /// Stores the revision and makes it the current one.
    pub async fn insert_revision(&mut self, new: &NewRevision<'_>) -> Result<()> {
        self.mark_words_stale(new.message_id).await?;
        let Content { envelope, body } = new.content;
        self.run(sql!(
            "INSERT INTO revisions (message_id, number, actor, note, created_at, envelope, body)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            new.message_id,
            new.number,
            new.actor,
            new.note,
            new.at,
            &envelope.encode(),
            body,
        ))
        .await?;
        self.run(sql!("UPDATE messages SET revision = ? WHERE id = ?", new.number, new.message_id))
            .await
    }
}
