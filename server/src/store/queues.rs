use nixie_api::{Health, Queue, QueueId, Target, Timestamp};

use super::{Reader, Result, Writer, sql::sql};

/// What an administrator decided about mirroring a queue.
pub enum Pick<'a> {
    Started { host: &'a str },
    Stopped,
    AsConfigured,
}

impl Reader {
    /// A queue whose lease nobody holds is idle, whatever was last written about it.
    pub async fn queues(&mut self, now: Timestamp) -> Result<Vec<Queue>> {
        self.all(sql!(
            "SELECT q.id, broker, vhost, q.name, picked = 1 AS picked, captured, last_captured_at,
                    CASE WHEN l.name IS NULL THEN 'idle' ELSE health END AS health,
                    CASE WHEN l.name IS NULL THEN NULL ELSE problem END AS problem
             FROM queues q LEFT JOIN leases l ON l.name = 'queue/' || q.id AND l.expires_at > ?
             WHERE is_on_broker = 1 ORDER BY broker, vhost, q.name",
            now
        ))
        .await
    }

    /// Each queue that an administrator started, with the host that its broker was at.
    pub async fn started_queues(&mut self) -> Result<Vec<(QueueId, String)>> {
        self.all(sql!("SELECT id, picked_host FROM queues WHERE picked = 1")).await
    }

    pub async fn queue_id(&mut self, queue: &Target) -> Result<Option<QueueId>> {
        let find = "SELECT id FROM queues WHERE broker = ? AND vhost = ? AND name = ?";
        Ok(self.integers(sql!(find, &queue.broker, &queue.vhost, &queue.queue)).await?.pop())
    }

    pub async fn strikes(&mut self, queue: QueueId) -> Result<i64> {
        self.integer(sql!("SELECT strikes FROM queues WHERE id = ?", queue)).await
    }

    /// Whether the target may have pushed a message out for lack of room, since the given message.
    pub async fn has_overflowed(
        &mut self,
        target: &Target,
        reason: &str,
        since: i64,
    ) -> Result<bool> {
        self.exists(sql!(
            "SELECT 1 FROM messages m WHERE m.id > ? AND m.reason = ? AND (m.origin = ? OR m.origin IS NULL)
               AND m.queue_id IN (SELECT id FROM queues WHERE broker = ? AND vhost = ?)
             LIMIT 1",
            since,
            reason,
            &target.queue,
            &target.broker,
            &target.vhost,
        ))
        .await
    }
}

impl Writer {
    pub async fn register_queue(&mut self, queue: &Target) -> Result<QueueId> {
        if let Some(id) = self.queue_id(queue).await? {
            return Ok(id);
        }
        let insert = "INSERT INTO queues (broker, vhost, name) VALUES (?, ?, ?) RETURNING id";
        self.integer(sql!(insert, &queue.broker, &queue.vhost, &queue.queue)).await
    }

    /// What built messages come from. No list of queues has it.
    pub async fn register_source(&mut self, source: &Target) -> Result<QueueId> {
        let id = self.register_queue(source).await?;
        self.run(sql!("UPDATE queues SET is_on_broker = 0 WHERE id = ?", id)).await?;
        Ok(id)
    }

    /// Returns its name, if it exists.
    pub async fn pick_queue(&mut self, queue: QueueId, pick: Pick<'_>) -> Result<Option<String>> {
        let (picked, host) = match pick {
            Pick::Started { host } => (Some(1_i64), Some(host)),
            Pick::Stopped => (Some(0), None),
            Pick::AsConfigured => (None, None),
        };
        let update = "UPDATE queues SET picked = ?, picked_host = ? WHERE id = ? AND is_on_broker = 1 RETURNING name";
        Ok(self.first(sql!(update, picked, host, queue)).await?.map(|(name,)| name))
    }

    pub async fn set_health(
        &mut self,
        queue: QueueId,
        health: Health,
        problem: Option<&str>,
    ) -> Result<()> {
        self.run(sql!(
            "UPDATE queues SET health = ?, problem = ? WHERE id = ?",
            health,
            problem,
            queue
        ))
        .await
    }

    pub async fn set_strikes(&mut self, queue: QueueId, strikes: i64) -> Result<()> {
        self.run(sql!("UPDATE queues SET strikes = ? WHERE id = ?", strikes, queue)).await
    }

    pub async fn count_captured(
        &mut self,
        queue: QueueId,
        count: usize,
        now: Timestamp,
    ) -> Result<()> {
        let update = "UPDATE queues SET captured = captured + ?, last_captured_at = ? WHERE id = ?";
        self.run(sql!(update, count, now, queue)).await
    }
}
