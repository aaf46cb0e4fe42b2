//! The outbox, and the claims that its rows hold.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use nixie_api::{MessageId, OperationId, Target, Timestamp};
use uuid::Uuid;

use super::{
    BATCH, Reader, Result, Writer,
    candidates::CAPTURED_KEYS,
    sql::{Rows, Sql, list, sql},
};
use crate::message::{
    dedup::{CapturedKeys, Claims, Work},
    digest::Digest,
    state::AttemptState,
};

pub struct NewAttempt<'a> {
    pub id: Uuid,
    pub message_id: MessageId,
    pub revision: i64,
    pub target: &'a str,
    pub sent_key: Digest,
    pub sent_payload: Digest,
    pub body_sha256: [u8; 32],
    pub fingerprint: Digest,
    pub is_return: bool,
    pub check_at: Option<Timestamp>,
}

/// What an operation last published, or tried to, for one message.
#[derive(sqlx::FromRow)]
pub struct Sending {
    message_id: MessageId,
    pub id: [u8; 16],
    pub target: String,
    pub body_sha256: [u8; 32],
}

pub struct NewClaim {
    pub key: Digest,
    pub turn: i64,
    pub attempt_id: Uuid,
    pub fingerprint: Digest,
}

#[derive(sqlx::FromRow)]
pub struct Attempt {
    pub id: [u8; 16],
    pub operation_id: OperationId,
    pub message_id: MessageId,
    pub revision: i64,
    pub state: AttemptState,
    #[sqlx(flatten)]
    pub target: Target,
    /// The dedup key and the payload of what was published, which its second death has too.
    pub sent_key: Digest,
    pub sent_payload: Digest,
    pub fingerprint: Digest,
    pub written_at: Timestamp,
    pub is_return: bool,
    /// These are its message's.
    pub dead_letter_queue: String,
    pub origin: Option<String>,
    pub first_id: MessageId,
    #[sqlx(flatten)]
    pub captured_keys: CapturedKeys,
}

impl Attempt {
    pub fn uuid(&self) -> Uuid {
        Uuid::from_bytes(self.id)
    }
}

fn attempts<'a>() -> Sql<'a> {
    let columns =
        "SELECT a.id, a.operation_id, a.message_id, a.revision, a.state, q.broker, q.vhost,
        a.target AS queue, a.sent_key, a.sent_payload, a.fingerprint, a.written_at,
        a.is_return = 1 AS is_return, q.name AS dead_letter_queue, m.origin, m.first_id,";
    let from =
        "FROM attempts a JOIN messages m ON m.id = a.message_id JOIN queues q ON q.id = m.queue_id";
    sql!(columns).then(sql!(CAPTURED_KEYS)).then(sql!(from))
}

impl Reader {
    /// Those that the consumer's records are due to be asked about.
    pub async fn attempts_to_check(&mut self, now: Timestamp) -> Result<Vec<Attempt>> {
        let due = sql!("WHERE a.check_at <= ? ORDER BY a.check_at LIMIT ?", now, BATCH);
        self.all(attempts().then(due)).await
    }

    pub async fn attempts(&mut self, ids: &[Uuid]) -> Result<Vec<Attempt>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        self.all(attempts().then(sql!("WHERE a.id IN (?)", Rows::of(ids).column(|id| id)))).await
    }

    pub async fn attempts_of(&mut self, messages: &[MessageId]) -> Result<Vec<Attempt>> {
        self.all(attempts().then(sql!("WHERE a.message_id IN (?)", list(messages)))).await
    }

    /// Each of the messages that certainly reached a queue, with that queue and its fingerprint. It may
    /// have been erased since. One that died again lives on as a new message, so its work is not lost either.
    pub async fn arrivals_of(
        &mut self,
        messages: &[MessageId],
    ) -> Result<HashSet<(MessageId, String, Digest)>> {
        let arrivals = self.all(sql!(
            "SELECT message_id, target, fingerprint FROM attempts
             WHERE message_id IN (?) AND state || '' IN ('confirmed', 'proved', 'died')",
            list(messages)
        ));
        Ok(arrivals.await?.into_iter().collect())
    }

    pub async fn sendings(
        &mut self,
        operation: OperationId,
        messages: &[MessageId],
    ) -> Result<HashMap<MessageId, Sending>> {
        let sendings = self.all::<Sending>(sql!(
            "SELECT message_id, id, target, body_sha256 FROM attempts
             WHERE message_id IN (?) AND operation_id + 0 = ? ORDER BY written_at",
            list(messages),
            operation
        ));
        Ok(sendings.await?.into_iter().map(|sending| (sending.message_id, sending)).collect())
    }

    /// The messages whose attempt is in this state, while the operation has no outcome for them.
    pub async fn unrecorded(
        &mut self,
        operation: OperationId,
        state: AttemptState,
    ) -> Result<Vec<MessageId>> {
        self.integers(sql!(
            "SELECT a.message_id FROM attempts a
             WHERE a.state <> 'confirmed' AND a.state = ? AND a.operation_id = ? AND 'pending' = (
                 SELECT outcome FROM operation_items
                 WHERE operation_id = a.operation_id AND message_id = a.message_id)",
            state,
            operation
        ))
        .await
    }

    /// Those of the attempts that are no longer pending.
    pub async fn settled(&mut self, ids: &[Uuid]) -> Result<HashSet<Uuid>> {
        let settled = self.all(sql!(
            "WITH sent (id) AS (?) SELECT id FROM sent
             WHERE coalesce((SELECT state FROM attempts WHERE id = sent.id), '') <> 'pending'",
            Rows::of(ids).column(|id| id)
        ));
        Ok(settled.await?.into_iter().map(|(id,)| Uuid::from_bytes(id)).collect())
    }

    /// Those of the messages that had an attempt written after the operation was asked for.
    pub async fn attempted_since_plan(
        &mut self,
        operation: OperationId,
        messages: &[MessageId],
    ) -> Result<Vec<MessageId>> {
        let since =
            "SELECT message_id FROM attempts WHERE message_id IN (?) AND last_operation_id >= ?";
        self.integers(sql!(since, list(messages), operation)).await
    }

    /// The operation's attempts at these messages, for that target, that are in a state other than confirmed.
    pub async fn count_attempts(
        &mut self,
        operation: OperationId,
        target: &str,
        ids: &RangeInclusive<MessageId>,
        state: AttemptState,
    ) -> Result<i64> {
        self.integer(sql!(
            "SELECT count(*) FROM attempts
             WHERE state <> 'confirmed' AND state = ? AND operation_id = ?
                AND target = ? AND message_id + 0 BETWEEN ? AND ?",
            state,
            operation,
            target,
            *ids.start(),
            *ids.end()
        ))
        .await
    }

    /// Second deaths at a consumer that drops our header: twins that were captured since that message.
    pub async fn unlinked_deaths(
        &mut self,
        operation: OperationId,
        target: &str,
        ids: &RangeInclusive<MessageId>,
        since: MessageId,
    ) -> Result<i64> {
        self.integer(sql!(
            "SELECT count(DISTINCT a.message_id)
             FROM messages m CROSS JOIN claims c CROSS JOIN attempts a
             WHERE m.id > ? AND c.key = m.twin_key AND a.id = c.attempt_id
                AND a.operation_id + 0 = ? AND a.target = ? AND a.message_id + 0 BETWEEN ? AND ?",
            since,
            operation,
            target,
            *ids.start(),
            *ids.end()
        ))
        .await
    }

    /// Each key that one of the attempts holds, with that attempt.
    pub async fn claims_of(&mut self, attempts: &[Uuid]) -> Result<HashSet<(Digest, [u8; 16])>> {
        let ids = Rows::of(attempts).column(|id| id);
        let claims =
            self.all(sql!("SELECT key, attempt_id FROM claims WHERE attempt_id IN (?)", ids));
        Ok(claims.await?.into_iter().collect())
    }

    /// For each key: the first claim, the last, a forced one by a twin, and one that has not expired.
    /// No other can change a verdict, and a key that was forced a million times must cost no more than one.
    pub async fn claims(&mut self, work: &[&Work]) -> Result<Claims> {
        let wanted = work.iter().flat_map(|work| work.keys.iter().map(move |key| (key, *work)));
        let wanted: Vec<_> = wanted.collect();
        let wanted = (Rows::of(&wanted).column(|(key, _)| *key))
            .column(|(_, work)| &work.fingerprint)
            .column(|(_, work)| work.window_start);
        let claims = self.all(sql!(
            "WITH wanted (key, fingerprint, window_start) AS (?)
             SELECT DISTINCT c.key, c.turn, c.fingerprint, a.message_id, a.operation_id, a.state,
                    a.written_at, a.last_message_id, a.last_operation_id
             FROM wanted w
             CROSS JOIN claims c
             JOIN attempts a ON a.id = c.attempt_id
             WHERE EXISTS (SELECT 1 FROM claims WHERE key = w.key) AND c.key = w.key AND c.turn IN (
                 0,
                 (SELECT max(turn) FROM claims WHERE key = w.key),
                 (SELECT max(turn) FROM claims
                  WHERE key = w.key AND fingerprint = w.fingerprint AND turn > 0),
                CASE WHEN w.window_start IS NOT NULL THEN (
                    SELECT max(turn) FROM claims JOIN attempts ON id = attempt_id WHERE key = w.key
                        AND (written_at >= w.window_start OR state IN ('pending', 'in_doubt'))) END)
             ORDER BY c.turn",
            wanted
        ));
        Ok(claims.await?.into_iter().collect())
    }
}

impl Writer {
    /// Fails, whole, if any claim is taken: the unique key is the last defence against a double.
    pub async fn insert_attempts(
        &mut self,
        operation: OperationId,
        attempts: &[NewAttempt<'_>],
        claims: &[NewClaim],
        now: Timestamp,
    ) -> Result<()> {
        let last_message = self.last_message_id().await?;
        let last_operation = self.integer(sql!("SELECT max(id) FROM operations")).await?;
        let rows = Rows::of(attempts)
            .column(|attempt| &attempt.id)
            .column(|_| operation)
            .column(|attempt| attempt.message_id)
            .column(|attempt| attempt.revision)
            .column(|_| AttemptState::Pending)
            .column(|attempt| attempt.target)
            .column(|attempt| &attempt.sent_key)
            .column(|attempt| &attempt.sent_payload)
            .column(|attempt| &attempt.body_sha256)
            .column(|_| last_message)
            .column(|_| last_operation)
            .column(|attempt| &attempt.fingerprint)
            .column(|_| now)
            .column(|attempt| attempt.is_return)
            .column(|attempt| attempt.check_at);
        self.run(sql!(
            "INSERT INTO attempts (id, operation_id, message_id, revision, state, target,
                sent_key, sent_payload, body_sha256, last_message_id, last_operation_id, fingerprint, written_at,
                is_return, check_at) ?",
            rows
        ))
        .await?;

        self.insert_claims(claims).await
    }

    pub async fn insert_claims(&mut self, claims: &[NewClaim]) -> Result<()> {
        let rows = Rows::of(claims)
            .column(|claim| &claim.key)
            .column(|claim| claim.turn)
            .column(|claim| &claim.attempt_id)
            .column(|claim| &claim.fingerprint);
        self.run(sql!("INSERT INTO claims (key, turn, attempt_id, fingerprint) ?", rows)).await
    }

    /// So that no report shows them as sent. They must have failed, which released their claims.
    pub async fn forget_unpublished(&mut self, ids: &[Uuid]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let forget = "DELETE FROM attempts WHERE id IN (?) AND state || '' = 'failed'";
        self.run(sql!(forget, Rows::of(ids).column(|id| id))).await
    }

    /// Also for attempts that were thought to have failed.
    pub async fn prove_attempts(&mut self, ids: &[Uuid]) -> Result<()> {
        let prove = "UPDATE attempts SET state = ?, check_at = NULL WHERE id IN (?)";
        self.run(sql!(prove, AttemptState::Proved, Rows::of(ids).column(|id| id))).await
    }

    pub async fn schedule_checks(&mut self, next: &[(Uuid, Option<Timestamp>)]) -> Result<()> {
        self.run(sql!(
            "WITH next (attempt_id, at) AS (?)
             UPDATE attempts SET check_at = at FROM next WHERE id = attempt_id",
            Rows::of(next).column(|(id, _)| id).column(|(_, at)| *at)
        ))
        .await
    }

    /// Their origins may have been given a check since.
    pub async fn check_all_in_doubt(&mut self, now: Timestamp) -> Result<()> {
        let all =
            "UPDATE attempts SET check_at = ? WHERE state <> 'confirmed' AND state = 'in_doubt'";
        self.run(sql!(all, now)).await
    }

    pub(super) async fn move_attempts(
        &mut self,
        messages: &[MessageId],
        from: &[AttemptState],
        to: AttemptState,
    ) -> Result<()> {
        let moving =
            || sql!("WHERE message_id IN (?) AND state || '' IN (?)", list(messages), list(from));
        if to == AttemptState::Died {
            let deaths =
                sql!("WITH deaths AS (SELECT operation_id, count(*) AS more FROM attempts");
            let count = sql!(
                "GROUP BY 1)
                 UPDATE operations SET failed_again = failed_again + more FROM deaths WHERE id = operation_id"
            );
            self.run(deaths.then(moving()).then(count)).await?;
        }
        if to.releases_claims() {
            let release = sql!("DELETE FROM claims WHERE attempt_id IN (SELECT id FROM attempts");
            self.run(release.then(moving()).then(sql!(")"))).await?;
        }
        self.run(sql!("UPDATE attempts SET state = ?", to).then(moving())).await
    }
}
