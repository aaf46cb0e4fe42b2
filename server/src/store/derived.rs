//! The columns that are read from a message's bytes, and writing them anew.

use std::collections::{BTreeSet, HashMap};

use nixie_api::{GroupId, Message, MessageId, Timestamp};

use super::{
    BATCH, Reader, Result, Writer,
    groups::Seen,
    sql::{Rows, list, sql},
    tallies::Tally,
};
use crate::message::{
    digest::Digest,
    facts::{Facts, summary},
};

pub(super) const COLUMNS: &str = "origin, routing_key, reason, message_id, message_type, framework,
    failure_type, failure_message, published_at, failed_at, group_id, dedup_key, twin_key,
    order_key, business_key";

pub struct Derived<'a> {
    /// Masked, as is the routing key.
    pub facts: &'a Facts,
    pub routing_key: &'a str,
    pub group_key: Digest,
    pub dedup_key: Digest,
    pub twin_key: Digest,
    pub order_key: Option<Digest>,
    pub business_key: Option<Digest>,
}

/// In the order of [`COLUMNS`].
pub(super) fn add_columns<'a, T>(
    rows: Rows<'a, T>,
    of: impl Fn(&'a T) -> &'a Derived<'a>,
    groups: &HashMap<Digest, GroupId>,
) -> Rows<'a, T> {
    rows.column(|row| of(row).facts.origin.as_ref())
        .column(|row| of(row).routing_key)
        .column(|row| summary(&of(row).facts.reason))
        .column(|row| summary(&of(row).facts.message_id))
        .column(|row| summary(&of(row).facts.message_type))
        .column(|row| &of(row).facts.framework)
        .column(|row| summary(&of(row).facts.failure.kind))
        .column(|row| summary(&of(row).facts.failure.message))
        .column(|row| of(row).facts.published_at)
        .column(|row| of(row).facts.failed_at)
        .column(|row| groups.get(&of(row).group_key).copied())
        .column(|row| &of(row).dedup_key)
        .column(|row| &of(row).twin_key)
        .column(|row| of(row).order_key.as_ref())
        .column(|row| of(row).business_key.as_ref())
}

#[derive(sqlx::FromRow)]
pub struct Derivation {
    /// Those of the server that started last.
    pub rules: Option<Digest>,
    /// Set while later messages may still follow other rules.
    pub rebuilt_through: Option<MessageId>,
}

#[derive(sqlx::FromRow)]
pub struct GroupKey {
    pub id: GroupId,
    pub key: Digest,
    /// `None` if a rebuild has left it empty.
    pub latest_id: Option<MessageId>,
}

impl Reader {
    pub async fn derivation(&mut self) -> Result<Derivation> {
        self.first(sql!("SELECT * FROM derivation")).await?.ok_or(super::Error::RowNotFound)
    }

    pub async fn ids_after(&mut self, after: MessageId) -> Result<Vec<MessageId>> {
        let ids = sql!("SELECT id FROM messages WHERE id > ? ORDER BY id LIMIT ?", after, BATCH);
        self.integers(ids).await
    }

    /// The dedup keys that those of the messages which are second deaths took from their first.
    pub async fn inherited_keys(
        &mut self,
        ids: &[MessageId],
    ) -> Result<HashMap<MessageId, Digest>> {
        let keys = "SELECT id, dedup_key FROM messages WHERE id IN (?) AND previous_id + 0 > 0";
        Ok(self.all(sql!(keys, list(ids))).await?.into_iter().collect())
    }

    /// Oldest first.
    pub async fn group_keys(&mut self) -> Result<Vec<GroupKey>> {
        self.all(sql!(
            "SELECT id, key, (SELECT id FROM messages WHERE id = latest_id AND group_id = g.id) AS latest_id
             FROM failure_groups g ORDER BY id"
        ))
        .await
    }
}

impl Writer {
    pub async fn set_derivation(&mut self, to: &Derivation) -> Result<()> {
        let update = "UPDATE derivation SET rules = ?, rebuilt_through = ?";
        self.run(sql!(update, to.rules.as_ref(), to.rebuilt_through)).await
    }

    /// For messages that were just stored under other rules than the current ones.
    pub async fn rebuild_from(&mut self, id: MessageId) -> Result<()> {
        let update = "UPDATE derivation SET rebuilt_through = coalesce(rebuilt_through, ?)";
        self.run(sql!(update, id - 1)).await
    }

    /// A rebuild then widens it to the messages that stay.
    pub async fn narrow_group(&mut self, id: GroupId, seen: Timestamp) -> Result<()> {
        let update = "UPDATE failure_groups SET first_seen = ?, last_seen = ? WHERE id = ?";
        self.run(sql!(update, seen, seen, id)).await
    }

    /// Gives the group the key. Any that had it is left with the spare, which no message has.
    pub async fn rekey_group(&mut self, id: GroupId, key: &Digest, spare: &Digest) -> Result<()> {
        self.run(sql!("UPDATE failure_groups SET key = ? WHERE key = ?", spare, key)).await?;
        self.run(sql!("UPDATE failure_groups SET key = ? WHERE id = ?", key, id)).await
    }

    pub async fn set_order_keys(&mut self, keys: &[(MessageId, Digest)]) -> Result<()> {
        self.run(sql!(
            "WITH fresh (edited_id, key) AS (?)
             UPDATE messages SET order_key = key FROM fresh WHERE id = edited_id",
            Rows::of(keys).column(|(id, _)| *id).column(|(_, key)| key)
        ))
        .await
    }

    /// For a group whose messages are about to join another.
    pub async fn hand_over_annotation(&mut self, from: GroupId, to: GroupId) -> Result<()> {
        self.run(sql!(
            "UPDATE failure_groups
             SET note = coalesce(failure_groups.note, old.note),
                owner = coalesce(failure_groups.owner, old.owner)
             FROM failure_groups old WHERE old.id = ? AND failure_groups.id = ?",
            from,
            to
        ))
        .await
    }

    /// Writes the columns of the messages anew, and moves them between groups and tallies.
    pub async fn rederive(&mut self, messages: &[(&Message, Derived<'_>)]) -> Result<()> {
        let ids: Vec<_> = messages.iter().map(|(old, _)| old.id).collect();
        let these = || sql!("WHERE id IN (?)", list(&ids));
        let seen = messages.iter().map(|(old, new)| Seen::once(old.id, new, old.captured_at));
        let groups = self.join_groups(seen, None).await?;
        let mut touched = BTreeSet::from_iter(messages.iter().map(|(old, _)| old.group_id));
        touched.extend(groups.values());

        let mut changes =
            Vec::from_iter(self.tallies_of(these()).await?.into_iter().map(Tally::negated));
        let rows =
            add_columns(Rows::of(messages).column(|(old, _)| old.id), |(_, new)| new, &groups);
        let update = (sql!("WITH fresh (id,").then(sql!(COLUMNS)).then(sql!(") AS (?)", rows)))
            .then(sql!("UPDATE messages SET (").then(sql!(COLUMNS)))
            .then(sql!(
                ") = (f.origin, f.routing_key, f.reason, f.message_id, f.message_type, f.framework,
                    f.failure_type, f.failure_message, f.published_at, f.failed_at, f.group_id,
                    f.dedup_key, f.twin_key, f.order_key, f.business_key)
                 FROM fresh f WHERE messages.id = f.id"
            ));
        self.run(update).await?;
        self.mark_suspects(&ids).await?;
        changes.extend(self.tallies_of(these()).await?);
        self.count_in_groups(&changes).await?;
        self.find_latest_messages(touched).await
    }

    /// For groups that messages have left.
    pub(super) async fn find_latest_messages(&mut self, groups: BTreeSet<GroupId>) -> Result<()> {
        self.run(sql!(
            "UPDATE failure_groups SET latest_id = coalesce(
                (SELECT id FROM messages WHERE group_id = failure_groups.id
                 ORDER BY group_id DESC, id DESC LIMIT 1), latest_id)
             WHERE id IN (?)",
            list(&Vec::from_iter(groups))
        ))
        .await
    }
}
