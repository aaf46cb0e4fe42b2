//! Keeps the counts that spare a list or a group from reading its messages.

use nixie_api::{GroupId, MessageId, MessageState, QueueId, Timestamp};

use super::{
    Reader, Result, Writer,
    sql::{Rows, Sql, sql},
};

const MINUTE_MICROS: i64 = 60_000_000;

pub fn minute(time: Timestamp) -> i64 {
    time.micros() / MINUTE_MICROS
}

pub(super) fn hour(time: Timestamp) -> i64 {
    minute(time) / 60
}

/// Messages that are alike in all that is counted.
#[derive(Clone, sqlx::FromRow)]
pub(super) struct Tally {
    pub group_id: GroupId,
    pub queue_id: QueueId,
    pub state: MessageState,
    pub origin: Option<String>,
    /// In which they failed.
    pub minute: i64,
    pub count: i64,
    /// None of them has a lower id.
    pub floor_id: MessageId,
}

/// The messages in one state that came from one origin through one queue.
#[derive(sqlx::FromRow)]
pub struct OriginCount {
    pub origin: Option<String>,
    pub queue_id: QueueId,
    pub state: MessageState,
    /// It may have fallen to 0.
    pub count: i64,
}

impl Tally {
    pub fn negated(self) -> Self {
        Self { count: -self.count, ..self }
    }
}

impl Reader {
    pub async fn origin_counts(&mut self) -> Result<Vec<OriginCount>> {
        self.all(sql!("SELECT origin, queue_id, state, CAST(sum(count) AS BIGINT) AS count FROM tallies GROUP BY 1, 2, 3")).await
    }

    /// For each origin that has open messages: the first of them to be captured, and when it was.
    pub async fn oldest_open(&mut self) -> Result<Vec<(Option<String>, MessageId, Timestamp)>> {
        self.all(sql!(
            "WITH floors AS (SELECT origin, min(floor_id) AS id FROM tallies WHERE state = 'open' AND count > 0 GROUP BY 1)
             SELECT m.origin, m.id, m.captured_at FROM floors f CROSS JOIN messages m WHERE m.id = (
                 SELECT id FROM messages WHERE state = 'open' AND id >= f.id
                 AND coalesce(origin, '') = coalesce(f.origin, '') ORDER BY state, id LIMIT 1)"
        ))
        .await
    }

    /// Of at most a batch of messages.
    pub(super) async fn tallies_of(&mut self, which: Sql<'_>) -> Result<Vec<Tally>> {
        // `+ 0` keeps either planner from reading the whole index of groups, to save a sort.
        let select = sql!(
            "SELECT group_id + 0 AS group_id, queue_id, state, origin,
                CASE WHEN failed_at < captured_at THEN failed_at ELSE captured_at END / ? AS minute,
                count(*) AS count, min(id + 0) AS floor_id
             FROM messages",
            MINUTE_MICROS
        );
        self.all(select.then(which).then(sql!("GROUP BY 1, 2, 3, 4, 5"))).await
    }
}

impl Writer {
    /// For messages that change their state.
    pub(super) async fn count_in_states(&mut self, tallies: &[Tally]) -> Result<()> {
        let rows = (Rows::of(tallies).column(|tally| tally.group_id))
            .column(|tally| tally.queue_id)
            .column(|tally| tally.state)
            .column(|tally| tally.origin.as_ref())
            .column(|tally| tally.count)
            .column(|tally| tally.floor_id);
        self.run(sql!(
            "WITH more (group_id, queue_id, state, origin, count, floor_id) AS (?)
             INSERT INTO tallies (group_id, queue_id, state, origin, count, floor_id)
             SELECT group_id, queue_id, state, origin, sum(count), min(floor_id) FROM more GROUP BY 1, 2, 3, 4
             ON CONFLICT (group_id, queue_id, state, coalesce(origin, '')) DO UPDATE
             SET count = tallies.count + excluded.count,
                 floor_id = CASE WHEN tallies.count = 0 OR excluded.floor_id < tallies.floor_id
                                 THEN excluded.floor_id ELSE tallies.floor_id END",
            rows
        ))
        .await
    }

    /// For messages that join or leave their groups.
    pub(super) async fn count_in_groups(&mut self, tallies: &[Tally]) -> Result<()> {
        self.count_in_states(tallies).await?;
        self.count_activity(tallies, MessageState::Open, None).await?;
        let rows = (Rows::of(tallies).column(|tally| tally.group_id))
            .column(|tally| tally.minute / 60)
            .column(|tally| tally.count);
        self.run(sql!(
            "WITH more (group_id, hour, count) AS (?)
             INSERT INTO arrivals (group_id, hour, count)
             SELECT group_id, hour, sum(count) FROM more GROUP BY 1, 2
             ON CONFLICT (group_id, hour) DO UPDATE SET count = arrivals.count + excluded.count",
            rows
        ))
        .await
    }
}
