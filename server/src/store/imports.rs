//! Whole messages, on their way to a file or from one.

use std::collections::HashMap;

use nixie_api::{MessageId, Timestamp};

use super::{
    HELD_BYTES, Reader, Result, Writer,
    revisions::fitting,
    sql::{Rows, list, sql},
};
use crate::{
    archive,
    message::{Content, digest::Digest},
};

/// What an export needs of a message, beyond its summary.
#[derive(sqlx::FromRow)]
pub struct Whole {
    pub id: MessageId,
    pub broker_host: String,
    /// This and the next are set for a message that was itself imported.
    pub uid: Option<Digest>,
    pub previous_uid: Option<Digest>,
    pub previous_captured_at: Option<Timestamp>,
    pub may_have_been_sent: bool,
    pub has_lost_types: bool,
    /// As they are stored, from revision 0 on.
    #[sqlx(skip)]
    pub revisions: Vec<StoredRevision>,
}

#[derive(sqlx::FromRow)]
pub struct StoredRevision {
    message_id: MessageId,
    pub actor: Option<String>,
    pub note: Option<String>,
    pub created_at: Option<Timestamp>,
    #[sqlx(flatten)]
    pub content: Content,
}

/// A message that is here, with what a second death takes from it.
#[derive(Clone, Copy, sqlx::FromRow)]
pub struct Known {
    pub id: MessageId,
    pub first_id: MessageId,
    pub dedup_key: Digest,
}

#[derive(sqlx::FromRow)]
struct KnownRow {
    uid: Option<Digest>,
    captured_at: Timestamp,
    #[sqlx(flatten)]
    known: Known,
}

pub struct NewImport<'a> {
    pub uid: &'a Digest,
    pub may_have_been_sent: bool,
    pub has_lost_types: bool,
}

impl Reader {
    /// As many of the messages as fit in memory, from the first on, which is at least one. Returns how
    /// many of the ids that covers, and those of them that exist. The ids are in order.
    pub async fn wholes(&mut self, ids: &[MessageId]) -> Result<(usize, Vec<Whole>)> {
        let sizes = self.all::<(MessageId, i64)>(sql!(
            "SELECT message_id, CAST(sum(length(body) + length(envelope)) AS BIGINT) FROM revisions
             WHERE message_id IN (?) GROUP BY 1 ORDER BY 1",
            list(ids)
        ));
        let sizes = sizes.await?;
        let left_out = sizes.get(fitting(sizes.iter().map(|(_, size)| *size), HELD_BYTES / 4));
        let ids =
            &ids[..left_out.map_or(ids.len(), |(first, _)| ids.partition_point(|id| id < first))];

        let wholes = self.all::<Whole>(sql!(
            "SELECT m.id, m.broker_host, i.uid, coalesce(i.has_lost_types, 0) = 1 AS has_lost_types,
                (SELECT uid FROM imports WHERE message_id = m.previous_id) AS previous_uid,
                (SELECT captured_at FROM messages WHERE id = m.previous_id) AS previous_captured_at,
                m.state IN ('replaying', 'replayed', 'in_doubt', 'processed')
                    OR EXISTS (SELECT 1 FROM claims WHERE key = m.twin_key)
                    OR EXISTS (SELECT 1 FROM suspect_keys WHERE key = m.twin_key) AS may_have_been_sent
             FROM messages m LEFT JOIN imports i ON i.message_id = m.id WHERE m.id IN (?) ORDER BY m.id",
            list(ids)
        ));
        let mut wholes = wholes.await?;
        let revisions = self.all::<StoredRevision>(sql!(
            "SELECT message_id, actor, note, created_at, envelope, body FROM revisions
             WHERE message_id IN (?) ORDER BY message_id, number",
            list(ids)
        ));
        let mut revisions = revisions.await?.into_iter().peekable();
        for Whole { id, revisions: own, .. } in &mut wholes {
            own.extend(std::iter::from_fn(|| revisions.next_if(|next| next.message_id == *id)));
        }
        Ok((ids.len(), wholes))
    }

    /// Those of the uids that were imported, or captured here.
    pub async fn known(&mut self, uids: &[Digest]) -> Result<HashMap<Digest, Known>> {
        let ids = Vec::from_iter(uids.iter().map(archive::id_in));
        let rows = self.all::<KnownRow>(sql!(
            "SELECT uid, captured_at, id, first_id, dedup_key FROM imports i JOIN messages ON id = i.message_id
             WHERE uid IN (?)
             UNION ALL SELECT NULL, captured_at, id, first_id, dedup_key FROM messages WHERE id IN (?)",
            Rows::of(uids).column(|uid| uid),
            list(&ids)
        ));
        let by_uid = |KnownRow { uid, captured_at, known }| {
            (uid.unwrap_or_else(|| archive::uid(captured_at, known.id)), known)
        };
        Ok(rows.await?.into_iter().map(by_uid).collect())
    }

    /// When it was imported, and by whom.
    pub async fn import_of(&mut self, id: MessageId) -> Result<Option<(Timestamp, String)>> {
        let entry = "SELECT at, actor FROM audit WHERE id = (SELECT audit_id FROM imports WHERE message_id = ?)";
        self.first(sql!(entry, id)).await
    }
}

impl Writer {
    /// For the messages from that id on.
    pub async fn insert_imports(
        &mut self,
        first_id: MessageId,
        audit_id: i64,
        imports: &[NewImport<'_>],
    ) -> Result<()> {
        let rows = (Rows::of(imports).values(first_id..))
            .column(|new| new.uid)
            .column(|_| audit_id)
            .column(|new| new.may_have_been_sent)
            .column(|new| new.has_lost_types);
        self.run(sql!("INSERT INTO imports ?", rows)).await?;
        let sent = (first_id..).zip(imports).filter(|(_, new)| new.may_have_been_sent);
        self.mark_suspects(&Vec::from_iter(sent.map(|(id, _)| id))).await
    }
}
