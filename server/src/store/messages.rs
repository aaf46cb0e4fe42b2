//! Storing messages, listing them, and changing their states.

use std::collections::{BTreeMap, HashMap};

use nixie_api::{GroupId, Message, MessageId, MessageState, QueueId, Timestamp};

use super::{
    BATCH, Derived, Filter, Reader, Result, Span, Writer, derived,
    groups::Seen,
    sql::{Rows, Sql, list, sql},
    tallies::{Tally, minute},
};
use crate::{
    message::{Content, digest::Digest, state::Event},
    now,
};

const SUMMARY_COLUMNS: &str = "SELECT m.id, m.state, q.broker, q.vhost, q.name AS queue, m.origin,
    m.routing_key, m.reason, m.message_id, m.message_type, m.framework, m.group_id, m.failure_type,
    m.failure_message, m.revision, m.previous_id, m.published_at, m.failed_at, m.captured_at, m.closed_at";
pub(super) const FROM_MESSAGES: &str = "FROM messages m JOIN queues q ON q.id = m.queue_id";

/// A delivery, ready to store.
pub struct NewMessage<'a> {
    pub arrival: Arrival<'a>,
    pub content: &'a Content,
    pub derived: Derived<'a>,
    /// For a second death: the message whose replay it was, and that one's `first_id`.
    pub parent: Option<(MessageId, MessageId)>,
}

/// Where and when a message was captured, and its state. Only an import brings one that is not open.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub queue_id: QueueId,
    pub broker_host: &'a str,
    pub at: Timestamp,
    pub state: MessageState,
    pub closed_at: Option<Timestamp>,
}

impl<'a> Arrival<'a> {
    pub fn new(queue_id: QueueId, broker_host: &'a str, at: Timestamp) -> Self {
        Self { queue_id, broker_host, at, state: MessageState::Open, closed_at: None }
    }
}

impl Reader {
    pub async fn last_message_id(&mut self) -> Result<MessageId> {
        self.integer(sql!("SELECT last_id FROM message_sequence")).await
    }

    /// Those of the messages that exist, by id.
    pub async fn messages(&mut self, ids: &[MessageId]) -> Result<Vec<Message>> {
        self.all(sql!(SUMMARY_COLUMNS).then(sql!(FROM_MESSAGES)).then(by_id(ids))).await
    }

    pub async fn message(&mut self, id: MessageId) -> Result<Option<Message>> {
        Ok(self.messages(&[id]).await?.pop())
    }

    pub async fn twin_keys(&mut self, ids: &[MessageId]) -> Result<HashMap<MessageId, Digest>> {
        let keys =
            self.all(sql!("SELECT m.id, m.twin_key FROM messages m").then(by_id(ids))).await?;
        Ok(keys.into_iter().collect())
    }

    /// It reads every message after that one.
    pub async fn with_twin_keys(
        &mut self,
        keys: &[Digest],
        after: MessageId,
    ) -> Result<Vec<MessageId>> {
        self.integers(sql!(
            "SELECT id FROM messages WHERE id > ? AND twin_key IN (?)",
            after,
            Rows::of(keys).column(|key| key)
        ))
        .await
    }

    /// The messages that the replays of this one died as.
    pub async fn next_messages(&mut self, id: MessageId) -> Result<Vec<(MessageId, Timestamp)>> {
        self.all(sql!("SELECT id, captured_at FROM messages WHERE previous_id = ?", id)).await
    }

    pub async fn newest(
        &mut self,
        filter: &Filter<'_>,
        before: MessageId,
        limit: usize,
    ) -> Result<Vec<Message>> {
        if !(filter.picks_groups() && self.has_small_groups(filter).await?) {
            let page = sql!("AND m.id < ? ORDER BY m.id DESC LIMIT ?", before, limit);
            return self.all(sql!(SUMMARY_COLUMNS).then(filtered_by(filter)).then(page)).await;
        }
        // Its matches may be rare or old, so look in each that could still be on the page.
        let mut ids = Vec::new();
        for (newest, group) in self.groups_by_newest(filter, before).await? {
            let floor = if ids.len() == limit { ids.last().copied().unwrap_or(before) } else { 0 };
            if newest < floor {
                break;
            }
            let page = sql!(
                "IS TRUE AND m.group_id = ? AND m.id > ? AND m.id < ?
                 ORDER BY m.group_id DESC, m.id DESC LIMIT ?",
                group,
                floor,
                before,
                limit
            );
            let select = sql!("SELECT m.id FROM messages m WHERE").then(filter.sql());
            ids.extend(self.integers(select.then(page)).await?);
            ids.sort_unstable_by_key(|id| -id);
            ids.truncate(limit);
        }
        Ok(self.messages(&ids).await?.into_iter().rev().collect())
    }

    pub async fn filtered(&mut self, filter: &Filter<'_>, span: Span<'_>) -> Result<Vec<Message>> {
        self.all(sql!(SUMMARY_COLUMNS).then(within(filter, span))).await
    }

    pub async fn filtered_ids(
        &mut self,
        filter: &Filter<'_>,
        span: Span<'_>,
    ) -> Result<Vec<MessageId>> {
        self.integers(sql!("SELECT m.id").then(within(filter, span))).await
    }
}

pub(super) fn by_id(ids: &[MessageId]) -> Sql<'_> {
    sql!("WHERE m.id IN (?) ORDER BY m.id", list(ids))
}

fn filtered_by<'a>(filter: &Filter<'a>) -> Sql<'a> {
    sql!(FROM_MESSAGES).then(sql!("WHERE")).then(filter.sql())
}

fn within<'a>(filter: &Filter<'a>, span: Span<'a>) -> Sql<'a> {
    match span {
        // `IS TRUE` keeps either planner off the filter's indexes, and on the list.
        Span::Listed(ids) => {
            filtered_by(filter).then(sql!("IS TRUE AND m.id IN (?) ORDER BY m.id", list(ids)))
        }
        Span::Range { after, through } => filtered_by(filter).then(sql!(
            "AND m.id > ? AND m.id <= ? ORDER BY m.id LIMIT ?",
            after,
            through,
            BATCH
        )),
    }
}

/// Counting them here is quicker than having the database read them back.
fn tallies(
    floor_id: MessageId,
    messages: &[NewMessage<'_>],
    groups: &HashMap<Digest, GroupId>,
) -> Vec<Tally> {
    let mut counts = BTreeMap::new();
    for NewMessage { arrival, derived: Derived { facts, group_key, .. }, .. } in messages {
        let minute = minute(facts.failed_by(arrival.at));
        *counts
            .entry((group_key, arrival.queue_id, arrival.state, &facts.origin, minute))
            .or_default() += 1;
    }
    let tally =
        |((key, queue_id, state, origin, minute), count): ((_, _, _, &Option<String>, _), _)| {
            Tally {
                group_id: groups[key],
                queue_id,
                state,
                origin: origin.clone(),
                minute,
                count,
                floor_id,
            }
        };
    counts.into_iter().map(tally).collect()
}

impl Writer {
    /// Returns the first of `count` new ids.
    pub(super) async fn reserve_message_ids(&mut self, count: usize) -> Result<MessageId> {
        let reserve =
            sql!("UPDATE message_sequence SET last_id = last_id + ? RETURNING last_id", count);
        Ok(self.integer(reserve).await? - count as i64 + 1)
    }

    /// Returns the id of the first. Without `arrived_at` they are old news, and no group regresses.
    pub async fn insert_messages(
        &mut self,
        messages: &[NewMessage<'_>],
        arrived_at: Option<Timestamp>,
    ) -> Result<MessageId> {
        let ids = self.reserve_message_ids(messages.len()).await?..;
        let seen =
            ids.clone().zip(messages).map(|(id, new)| Seen::once(id, &new.derived, new.arrival.at));
        let groups = self.join_groups(seen, arrived_at).await?;

        let rows = Rows::of(messages)
            .values(ids.clone())
            .column(|new| new.arrival.queue_id)
            .column(|new| new.arrival.state)
            .column(|new| new.parent.map(|(previous, _)| previous))
            .values(
                ids.clone()
                    .zip(messages)
                    .map(|(id, new)| new.parent.map_or(id, |(_, first)| first)),
            )
            .column(|new| new.arrival.at)
            .column(|new| new.arrival.closed_at)
            .column(|new| new.arrival.broker_host);
        let insert = sql!(
            "INSERT INTO messages (id, queue_id, state, previous_id, first_id, captured_at, closed_at, broker_host,"
        );
        let rows = derived::add_columns(rows, |new| &new.derived, &groups);
        self.run(insert.then(sql!(derived::COLUMNS)).then(sql!(") ?", rows))).await?;
        self.count_in_groups(&tallies(ids.start, messages, &groups)).await?;

        let originals: Vec<_> =
            messages.iter().map(|new| (new, new.content.envelope.encode())).collect();
        let rows = Rows::of(&originals)
            .values(ids.clone())
            .column(|_| 0_i64)
            .column(|(_, envelope)| envelope)
            .column(|(new, _)| &new.content.body);
        self.run(sql!("INSERT INTO revisions (message_id, number, envelope, body) ?", rows))
            .await?;
        Ok(ids.start)
    }

    /// The only way that a message's state changes. It moves the messages that the event applies
    /// to, with the attempts behind them, and leaves the others as they are.
    pub async fn apply(&mut self, event: Event, ids: &[MessageId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let (from, to) = event.transition();
        // `|| ''` keeps either planner off the index of states, which would read them all.
        let moving = || sql!("WHERE id IN (?) AND state || '' IN (?)", list(ids), list(from));
        let moved = self.tallies_of(moving()).await?;
        let is_outcome = |old: &&Tally| {
            to == MessageState::FailedAgain || (old.state.is_unfinished() && !to.is_unfinished())
        };
        let (closed, now) = (Vec::from_iter(moved.iter().filter(is_outcome).cloned()), now());
        self.count_activity(&closed, to, Some(minute(now))).await?;
        let changes =
            moved.into_iter().flat_map(|old| [Tally { state: to, ..old.clone() }, old.negated()]);
        self.count_in_states(&Vec::from_iter(changes)).await?;
        let closed_at = (!to.is_unfinished()).then_some(now);
        self.run(
            sql!("UPDATE messages SET state = ?, closed_at = ?", to, closed_at).then(moving()),
        )
        .await?;
        match event.attempt_transition() {
            Some((from, to)) => self.move_attempts(ids, from, to).await,
            None => Ok(()),
        }
    }
}
