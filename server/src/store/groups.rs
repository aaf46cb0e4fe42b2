//! Groups, and the tallies that count their messages without reading them.

use std::collections::HashMap;

use nixie_api::{GroupId, MessageId, MessageState, Timestamp};

use super::{
    Filter, NewMessage, Reader, Result, Writer,
    sql::{Rows, Sql, list, sql},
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

impl Reader {
    /// How many messages pass the filter, in each group and state.
    pub async fn counts(
        &mut self,
        filter: &Filter<'_>,
    ) -> Result<Vec<(GroupId, MessageState, i64)>> {
        let grouped = sql!("GROUP BY m.group_id, m.state");
        self.all(sql!("SELECT m.group_id, m.state,").then(counting(filter)).then(grouped)).await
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

    pub async fn groups(&mut self, ids: &[GroupId]) -> Result<Vec<GroupRow>> {
        self.all(sql!("SELECT * FROM failure_groups WHERE id IN (?)", list(ids))).await
    }
}

fn hour(time: Timestamp) -> i64 {
    time.micros() / 3_600_000_000
}

fn counting<'a>(filter: &Filter<'a>) -> Sql<'a> {
    let source = match filter.fits_tallies() {
        true => "CAST(coalesce(sum(m.count), 0) AS BIGINT) FROM tallies m WHERE m.count > 0 AND",
        false => "count(*) FROM messages m WHERE",
    };
    sql!(source).then(filter.sql())
}

impl Writer {
    /// Notes the new messages, whose ids start at `first_id`, in their groups, and returns those.
    pub(super) async fn join_groups(
        &mut self,
        messages: &[NewMessage<'_>],
        first_id: MessageId,
        now: Timestamp,
    ) -> Result<HashMap<Digest, GroupId>> {
        let mut latest: Vec<_> = messages.iter().map(|new| new.group_key).zip(first_id..).collect();
        latest.sort_unstable_by_key(|(key, id)| (*key, -id));
        latest.dedup_by_key(|(key, _)| *key);
        latest.sort_unstable_by_key(|(_, id)| *id);
        let seen = |latest| {
            Rows::of(latest)
                .column(|(key, _): &(Digest, MessageId)| key)
                .column(|(_, id)| *id)
                .column(|_| now)
        };

        let known = self.all::<(Digest, GroupId)>(sql!(
            "WITH seen (group_key, newest_id, at) AS (?)
             UPDATE failure_groups SET latest_id = newest_id, last_seen = at,
                 regressed_at = CASE WHEN EXISTS (
                     SELECT 1 FROM tallies WHERE group_id = failure_groups.id AND count > 0
                         AND state IN ('open', 'replaying', 'in_doubt')
                 ) THEN regressed_at ELSE at END
             FROM seen
             WHERE key = group_key RETURNING key, id",
            seen(&latest)
        ));
        let mut groups: HashMap<_, _> = known.await?.into_iter().collect();
        // `ON CONFLICT` would spend an id on each known group, and people type these ids.
        let new: Vec<_> =
            latest.iter().copied().filter(|(key, _)| !groups.contains_key(key)).collect();
        if !new.is_empty() {
            let insert = "INSERT INTO failure_groups (key, latest_id, last_seen, first_seen) ? RETURNING key, id";
            groups.extend(
                self.all::<(Digest, GroupId)>(sql!(insert, seen(&new).column(|_| now))).await?,
            );
        }
        Ok(groups)
    }

    /// Counts the messages from `first_id` on, which have just been inserted.
    pub(super) async fn count_arrivals(
        &mut self,
        first_id: MessageId,
        now: Timestamp,
    ) -> Result<()> {
        self.tally(sql!("WHERE id >= ?", first_id), None, 1).await?;
        self.run(sql!(
            "INSERT INTO arrivals (group_id, hour, count)
             SELECT group_id, ?, count(*) FROM messages WHERE id >= ? GROUP BY group_id
             ON CONFLICT (group_id, hour) DO UPDATE SET count = arrivals.count + excluded.count",
            hour(now),
            first_id
        ))
        .await
    }

    /// Says whether the group exists.
    pub async fn annotate_group(
        &mut self,
        id: GroupId,
        note: Option<&str>,
        owner: Option<&str>,
    ) -> Result<bool> {
        Ok(self
            .change(sql!(
                "UPDATE failure_groups SET note = ?, owner = ? WHERE id = ?",
                note,
                owner,
                id
            ))
            .await?
            > 0)
    }

    /// Adds the messages that meet the condition to the tallies, or with -1 takes them away. They
    /// count under the given state, or else under their own.
    pub(super) async fn tally(
        &mut self,
        which: Sql<'_>,
        state: Option<MessageState>,
        each: i64,
    ) -> Result<()> {
        let select = sql!(
            "INSERT INTO tallies (group_id, queue_id, state, origin, count)
             SELECT group_id, queue_id, coalesce(?, state), max(origin), count(*) * ? FROM messages",
            state,
            each
        );
        let merge = "GROUP BY 1, 2, 3
             ON CONFLICT (group_id, queue_id, state) DO UPDATE SET count = tallies.count + excluded.count";
        self.run(select.then(which).then(sql!(merge))).await
    }
}
