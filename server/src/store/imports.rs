//! Whole messages, on their way to a file or from one.

use std::collections::{BTreeSet, HashMap, HashSet};

use nixie_api::{Fidelity, MessageId, OperationRequest, Timestamp};

use super::{
    HELD_BYTES, Reader, Result, Writer,
    json::from_json,
    revisions::fitting_ids,
    sql::{Rows, Sql, list, sql},
};
use crate::{
    archive,
    message::{Content, digest::Digest},
};

const MAY_HAVE_BEEN_SENT: &str = "(m.state IN ('replaying', 'replayed', 'in_doubt', 'processed')
    OR EXISTS (SELECT 1 FROM claims WHERE claims.key = m.twin_key)
    OR EXISTS (SELECT 1 FROM suspect_keys s WHERE s.key = m.twin_key))";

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
    pub fidelity: Fidelity,
    /// What an attempt at it would claim, at whichever target.
    pub key: Digest,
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
#[derive(Clone, Copy)]
pub struct Known {
    pub id: MessageId,
    pub first_id: MessageId,
    pub dedup_key: Digest,
}

/// Of one that was imported and then erased, only the uid and the id are left.
#[derive(sqlx::FromRow)]
struct KnownRow {
    uid: Option<Digest>,
    captured_at: Option<Timestamp>,
    id: MessageId,
    first_id: Option<MessageId>,
    dedup_key: Option<Digest>,
}

impl KnownRow {
    fn by_uid(self) -> Option<(Digest, Option<Known>)> {
        let Self { uid, captured_at, id, first_id, dedup_key } = self;
        let known =
            first_id.zip(dedup_key).map(|(first_id, dedup_key)| Known { id, first_id, dedup_key });
        Some((uid.or(captured_at.map(|at| archive::uid(at, id)))?, known))
    }
}

pub struct NewImport<'a> {
    pub message_id: MessageId,
    pub uid: &'a Digest,
    pub may_have_been_sent: bool,
    pub fidelity: Fidelity,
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
        let ids = fitting_ids(ids, &sizes.await?, HELD_BYTES / 4);

        let columns = sql!(
            "SELECT m.id, m.broker_host, i.uid, coalesce(i.fidelity, 'exact') AS fidelity,
                coalesce(m.business_key, m.dedup_key) AS key,
                (SELECT uid FROM imports WHERE message_id = m.previous_id) AS previous_uid,
                (SELECT captured_at FROM messages WHERE id = m.previous_id) AS previous_captured_at,"
        );
        let from = sql!(
            "AS may_have_been_sent FROM messages m LEFT JOIN imports i ON i.message_id = m.id
             WHERE m.id IN (?) ORDER BY m.id",
            list(ids)
        );
        let mut wholes: Vec<Whole> =
            self.all(columns.then(sql!(MAY_HAVE_BEEN_SENT)).then(from)).await?;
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

    /// The queues that anyone has replayed to in place of an origin.
    pub async fn chosen_targets(&mut self) -> Result<BTreeSet<String>> {
        let requests = "SELECT request FROM operations WHERE started_at IS NOT NULL AND request LIKE '%\"target\":\"%'";
        let target = |(request,): (String,)| {
            from_json::<OperationRequest>(&request).map(|request| request.target).transpose()
        };
        self.all(sql!(requests)).await?.into_iter().filter_map(target).collect()
    }

    /// Those of the keys that an attempt holds.
    pub async fn claimed(&mut self, keys: &[Digest]) -> Result<HashSet<Digest>> {
        let claims = self
            .all(sql!("SELECT key FROM claims WHERE key IN (?)", Rows::of(keys).column(|key| key)));
        Ok(claims.await?.into_iter().map(|(key,)| key).collect())
    }

    /// Those of the messages that nothing here shows to have been sent.
    pub async fn unsent(&mut self, ids: &[MessageId]) -> Result<Vec<MessageId>> {
        let these = sql!("SELECT m.id FROM messages m WHERE m.id IN (?) AND NOT", list(ids));
        self.integers(these.then(sql!(MAY_HAVE_BEEN_SENT))).await
    }

    /// Those of the uids that were imported, or captured here. One that was erased has `None`.
    pub async fn known(&mut self, uids: &[Digest]) -> Result<HashMap<Digest, Option<Known>>> {
        // An export is in order, so a new one is ruled out without looking each up.
        let near = sql!(
            "SELECT 1 FROM imports WHERE uid BETWEEN ? AND ? LIMIT 1",
            uids.iter().min(),
            uids.iter().max()
        );
        let imported = if self.exists(near).await? { uids } else { &[] };
        let newest = self.last_message_id().await?;
        let ids = Vec::from_iter(uids.iter().map(archive::id_in).filter(|id| *id <= newest));
        // An imported message has its old time and a new id, which together may be another's uid.
        let rows = self.all::<KnownRow>(sql!(
            "SELECT uid, captured_at, i.message_id AS id, first_id, dedup_key
             FROM imports i LEFT JOIN messages ON id = i.message_id
             WHERE uid IN (?)
             UNION ALL SELECT NULL, captured_at, id, first_id, dedup_key FROM messages m
             WHERE id IN (?) AND (SELECT 1 FROM imports WHERE message_id = m.id) IS NULL",
            Rows::of(imported).column(|uid| uid),
            list(&ids)
        ));
        Ok(rows.await?.into_iter().filter_map(KnownRow::by_uid).collect())
    }

    pub async fn has_imported(&mut self, id: MessageId, uid: &Digest) -> Result<bool> {
        self.exists(sql!("SELECT 1 FROM imports WHERE message_id = ? AND uid = ?", id, uid)).await
    }

    /// When it was imported, and by whom.
    pub async fn import_of(&mut self, id: MessageId) -> Result<Option<(Timestamp, String)>> {
        let entry = "SELECT at, actor FROM audit WHERE id = (SELECT audit_id FROM imports WHERE message_id = ?)";
        self.first(sql!(entry, id)).await
    }
}

impl Writer {
    /// Of those that were `here` before, it only notes that they may have been sent.
    pub async fn insert_imports(
        &mut self,
        audit_id: i64,
        new: &[NewImport<'_>],
        here: &[NewImport<'_>],
    ) -> Result<()> {
        // Only those that were here can conflict, so the new ones are spared that check.
        self.run(insert(audit_id, new)).await?;
        if !here.is_empty() {
            let or_note = sql!("ON CONFLICT (message_id) DO UPDATE SET may_have_been_sent = 1");
            self.run(insert(audit_id, here).then(or_note)).await?;
        }
        let sent = new.iter().chain(here).filter(|one| one.may_have_been_sent);
        self.mark_suspects(&Vec::from_iter(sent.map(|one| one.message_id))).await
    }
}

fn insert<'a>(audit_id: i64, imports: &'a [NewImport<'_>]) -> Sql<'a> {
    let rows = (Rows::of(imports).column(|new| new.message_id))
        .column(|new| new.uid)
        .column(|_| audit_id)
        .column(|new| new.may_have_been_sent)
        .column(|new| new.fidelity);
    sql!("INSERT INTO imports ?", rows)
}
