//! Groups, and their counts.

use std::collections::HashMap;

use nixie_api::{GroupId, Message, MessageId, MessageState, Timestamp};

use super::{
    Derived, Filter, Reader, Result, Writer,
    sql::{Rows, Sql, list, sql},
    tallies::hour,
};
use crate::message::digest::Digest;

#[derive(sqlx::FromRow)]
pub struct GroupRow {
    pub id: GroupId,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub latest_id: MessageId,
    pub regressed_at: Option<Timestamp>,
    pub note: Option<String>,
    pub owner: Option<String>,
}

/// How many matches are alike in all that a list is divided by.
#[derive(sqlx::FromRow)]
pub struct Count {
    pub group_id: GroupId,
    pub state: MessageState,
    pub origin: Option<String>,
    pub queue: String,
    pub count: i64,
}

impl Reader {
    pub async fn counts(&mut self, filter: &Filter<'_>) -> Result<Vec<Count>> {
        let select = sql!(
            "SELECT m.group_id + 0 AS group_id, m.state, m.origin,
                (SELECT name FROM queues WHERE id = m.queue_id) AS queue,"
        );
        self.all(select.then(counting(filter)).then(sql!("GROUP BY 1, 2, 3, m.queue_id"))).await
    }

    /// The latest message of each of the groups that last had one.
    pub async fn latest_of_groups(
        &mut self,
        filter: &Filter<'_>,
        limit: usize,
    ) -> Result<Vec<MessageId>> {
        let groups = sql!(
            "SELECT latest_id FROM failure_groups WHERE id IN (SELECT group_id FROM tallies m WHERE"
        );
        self.integers(groups.then(filter.sql()).then(sql!(") ORDER BY 1 DESC LIMIT ?", limit)))
            .await
    }

    pub async fn count(&mut self, filter: &Filter<'_>) -> Result<i64> {
        self.integer(sql!("SELECT").then(counting(filter))).await
    }

    /// For each of the groups and each hour from `since` on: how many hours later, and the count.
    pub async fn arrivals(
        &mut self,
        ids: &[GroupId],
        since: Timestamp,
    ) -> Result<Vec<(GroupId, i64, i64)>> {
        let arrivals =
            "SELECT group_id, hour - ?, count FROM arrivals WHERE group_id IN (?) AND hour >= ?";
        self.all(sql!(arrivals, hour(since), list(ids), hour(since))).await
    }

    /// Whether the groups of the filter's matches hold fewer messages than their states do.
    pub(super) async fn has_small_groups(&mut self, filter: &Filter<'_>) -> Result<bool> {
        self.exists(
            sql!("WITH matching AS (SELECT * FROM tallies m WHERE m.count > 0 AND")
                .then(filter.sql())
                .then(sql!(
                    ") SELECT 1 WHERE
                (SELECT sum(count) FROM tallies WHERE group_id IN (SELECT group_id FROM matching)) <
                (SELECT sum(count) FROM tallies WHERE state IN (SELECT state FROM matching))"
                )),
        )
        .await
    }

    /// The groups with messages that pass the filter, each after its newest message before that id.
    pub(super) async fn groups_by_newest(
        &mut self,
        filter: &Filter<'_>,
        before: MessageId,
    ) -> Result<Vec<(MessageId, GroupId)>> {
        let select = sql!(
            "SELECT coalesce((SELECT id FROM messages WHERE group_id = m.group_id AND id < ?
                ORDER BY group_id DESC, id DESC LIMIT 1), 0), m.group_id
             FROM tallies m WHERE m.count > 0 AND",
            before
        );
        self.all(select.then(filter.sql()).then(sql!("GROUP BY m.group_id ORDER BY 1 DESC"))).await
    }

    /// Each of the groups that has a message, with its latest.
    pub async fn groups_with_latest(
        &mut self,
        ids: &[GroupId],
    ) -> Result<Vec<(GroupRow, Message)>> {
        let rows: Vec<GroupRow> =
            self.all(sql!("SELECT * FROM failure_groups WHERE id IN (?)", list(ids))).await?;
        let latest = self.messages(&Vec::from_iter(rows.iter().map(|row| row.latest_id))).await?;
        let mut latest: HashMap<_, _> =
            latest.into_iter().map(|one| ((one.group_id, one.id), one)).collect();
        Ok(rows
            .into_iter()
            .filter_map(|row| latest.remove(&(row.id, row.latest_id)).map(|one| (row, one)))
            .collect())
    }
}

fn counting<'a>(filter: &Filter<'a>) -> Sql<'a> {
    let source = match filter.fits_tallies() {
        true => {
            "CAST(coalesce(sum(m.count), 0) AS BIGINT) AS count FROM tallies m WHERE m.count > 0 AND"
        }
        false => "count(*) AS count FROM messages m WHERE",
    };
    sql!(source).then(filter.sql())
}

/// Some messages of one group.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    key: Digest,
    latest_id: MessageId,
    first: Timestamp,
    last: Timestamp,
}

impl Seen {
    pub fn once(id: MessageId, derived: &Derived<'_>, captured_at: Timestamp) -> Self {
        let at = derived.facts.failed_by(captured_at);
        Self { key: derived.group_key, latest_id: id, first: at, last: at }
    }

    /// One for each group. The messages are in order of id.
    fn merged(messages: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut groups = HashMap::new();
        for new in messages {
            let old = groups.entry(new.key).or_insert(new);
            *old = Self { first: old.first.min(new.first), last: old.last.max(new.last), ..new };
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_unstable_by_key(|group| group.latest_id);
        groups
    }

    fn rows(groups: &[Self]) -> Rows<'_, Self> {
        Rows::of(groups)
            .column(|seen| &seen.key)
            .column(|seen| seen.latest_id)
            .column(|seen| seen.first)
            .column(|seen| seen.last)
    }
}

impl Writer {
    /// Notes the messages in the groups with their keys, and returns those. Only messages that
    /// have just arrived can make a group regress, and only if they failed after all that it had.
    pub(super) async fn join_groups(
        &mut self,
        messages: impl Iterator<Item = Seen>,
        arrived_at: Option<Timestamp>,
    ) -> Result<HashMap<Digest, GroupId>> {
        let mut seen = Seen::merged(messages);
        let known = self.all(sql!(
            "WITH seen (group_key, newest_id, first_at, last_at) AS (?)
             UPDATE failure_groups SET latest_id = newest_id,
                first_seen = CASE WHEN first_at < first_seen THEN first_at ELSE first_seen END,
                last_seen = CASE WHEN last_at > last_seen THEN last_at ELSE last_seen END,
                regressed_at = coalesce(CASE WHEN last_at >= last_seen AND NOT EXISTS (
                    SELECT 1 FROM tallies WHERE group_id = failure_groups.id AND count > 0
                        AND state IN ('open', 'replaying', 'in_doubt')
                ) THEN ? END, regressed_at)
             FROM seen
             WHERE key = group_key RETURNING key, id",
            Seen::rows(&seen),
            arrived_at
        ));
        let mut groups: HashMap<_, _> = known.await?.into_iter().collect();
        // `ON CONFLICT` would spend an id on each known group, and people type these ids.
        seen.retain(|seen| !groups.contains_key(&seen.key));
        if !seen.is_empty() {
            let insert = sql!(
                "INSERT INTO failure_groups (key, latest_id, first_seen, last_seen) ?
                 RETURNING key, id",
                Seen::rows(&seen)
            );
            groups.extend(self.all::<(Digest, GroupId)>(insert).await?);
        }
        Ok(groups)
    }

    pub async fn annotate_group(
        &mut self,
        id: GroupId,
        note: Option<&str>,
        owner: Option<&str>,
    ) -> Result<()> {
        let update = "UPDATE failure_groups SET note = ?, owner = ? WHERE id = ?";
        self.run(sql!(update, note, owner, id)).await
    }
}
