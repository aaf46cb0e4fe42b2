//! The outbox, and the claims that its rows hold.

use nixie_api::{MessageId, OperationId, Timestamp};
use uuid::Uuid;

use super::{
    Reader, Result, Writer,
    sql::{Rows, list, sql},
};
use crate::message::{
    dedup::{Claims, Work},
    digest::Digest,
    state::AttemptState,
};

pub struct NewAttempt<'a> {
    pub id: Uuid,
    pub message_id: MessageId,
    pub revision: i64,
    pub target: &'a str,
    pub sent_key: Digest,
    pub fingerprint: Digest,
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
    pub message_id: MessageId,
    pub state: AttemptState,
    pub broker: String,
    pub vhost: String,
    pub target: String,
    /// The dedup key of what was published, which its second death has too.
    pub sent_key: Digest,
    pub fingerprint: Digest,
    pub dedup_key: Digest,
}

const ATTEMPTS: &str = "SELECT a.id, a.message_id, a.state, q.broker, q.vhost, a.target,
        a.sent_key, a.fingerprint, m.dedup_key
    FROM attempts a JOIN messages m ON m.id = a.message_id JOIN queues q ON q.id = m.queue_id";

impl Reader {
    pub async fn attempts(&mut self, ids: &[Uuid]) -> Result<Vec<Attempt>> {
        self.all(sql!(ATTEMPTS).then(sql!("WHERE a.id IN (?)", Rows::of(ids).column(|id| id))))
            .await
    }

    pub async fn attempts_of(&mut self, messages: &[MessageId]) -> Result<Vec<Attempt>> {
        self.all(sql!(ATTEMPTS).then(sql!("WHERE a.message_id IN (?)", list(messages)))).await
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

    /// How many of the operation's messages have died again.
    pub async fn second_deaths(&mut self, operation: OperationId) -> Result<i64> {
        self.integer(sql!(
            "SELECT count(*) FROM attempts
             WHERE state <> 'confirmed' AND state = 'died' AND operation_id = ?",
            operation
        ))
        .await
    }

    /// For each key: the first claim, the newest, and a forced one by a twin. No other can change
    /// a verdict, and a key that was forced a million times must cost no more than one.
    pub async fn claims(&mut self, work: &[&Work]) -> Result<Claims> {
        let wanted: Vec<_> = work
            .iter()
            .flat_map(|work| work.keys.iter().map(|key| (key, &work.fingerprint)))
            .collect();
        let wanted =
            Rows::of(&wanted).column(|(key, _)| *key).column(|(_, fingerprint)| *fingerprint);
        let claims = self.all(sql!(
            "WITH wanted (key, fingerprint) AS (?)
             SELECT DISTINCT c.key, c.turn, c.fingerprint, a.message_id, a.operation_id, a.state,
                    a.last_message_id, a.last_operation_id
             FROM wanted w
             CROSS JOIN claims c
             JOIN attempts a ON a.id = c.attempt_id
             WHERE EXISTS (SELECT 1 FROM claims WHERE key = w.key) AND c.key = w.key AND c.turn IN (
                 0,
                 (SELECT max(turn) FROM claims WHERE key = w.key),
                 (SELECT max(turn) FROM claims
                  WHERE key = w.key AND fingerprint = w.fingerprint AND turn > 0))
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
            .column(|_| last_message)
            .column(|_| last_operation)
            .column(|attempt| &attempt.fingerprint)
            .column(|_| now);
        self.run(sql!(
            "INSERT INTO attempts (id, operation_id, message_id, revision, state, target,
                sent_key, last_message_id, last_operation_id, fingerprint, written_at) ?",
            rows
        ))
        .await?;

        let rows = Rows::of(claims)
            .column(|claim| &claim.key)
            .column(|claim| claim.turn)
            .column(|claim| &claim.attempt_id)
            .column(|claim| &claim.fingerprint);
        self.run(sql!("INSERT INTO claims (key, turn, attempt_id, fingerprint) ?", rows)).await
    }

    pub(super) async fn move_attempts(
        &mut self,
        messages: &[MessageId],
        from: &[AttemptState],
        to: AttemptState,
    ) -> Result<()> {
        let moving =
            || sql!("WHERE message_id IN (?) AND state || '' IN (?)", list(messages), list(from));
        if to.releases_claims() {
            let release = sql!("DELETE FROM claims WHERE attempt_id IN (SELECT id FROM attempts");
            self.run(release.then(moving()).then(sql!(")"))).await?;
        }
        self.run(sql!("UPDATE attempts SET state = ?", to).then(moving())).await
    }
}
