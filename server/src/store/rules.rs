//! Rules, and when each of their matches is due.

use nixie_api::{Action, MessageId, OperationId, Rule, RuleId, RuleSettings, Timestamp};

use super::{
    BATCH, Reader, Result, Writer,
    json::{from_json, to_json},
    sql::{Rows, list, sql},
};

pub struct RuleRow {
    pub rule: Rule,
    /// Who is behind its author, and so cannot approve its operations.
    pub person: String,
    /// Grows with each change, pause and resumption.
    pub version: i64,
    pub scanned_through: MessageId,
    /// Its last operation, unless that had ended when the rule was last saved or resumed.
    pub fresh_operation: Option<OperationId>,
}

#[derive(sqlx::FromRow)]
struct Stored {
    id: RuleId,
    name: String,
    query: String,
    action: Action,
    delays: String,
    author: String,
    person: String,
    saved_at: Timestamp,
    paused: Option<String>,
    version: i64,
    scanned_through: MessageId,
    operation_id: Option<OperationId>,
    fresh_after: OperationId,
}

const UNTOUCHED: &str = "EXISTS (SELECT 1 FROM messages m WHERE m.id = d.message_id AND m.state || '' = 'open' AND m.revision = 0)";
/// What becomes of an operation that is still under way does count.
const START_AFRESH: &str = "version = version + 1, fresh_after = coalesce(operation_id, 0)
    - (SELECT count(*) FROM operations WHERE id = rules.operation_id AND finished_at IS NULL)";

impl Reader {
    /// Without their counts.
    pub async fn rules(&mut self) -> Result<Vec<RuleRow>> {
        let decode = |stored: Stored| {
            let Stored {
                id,
                name,
                query,
                action,
                author,
                saved_at,
                paused,
                operation_id,
                person,
                version,
                scanned_through,
                ..
            } = stored;
            let settings = RuleSettings { name, query, action, delays: from_json(&stored.delays)? };
            let rule = Rule {
                id,
                settings,
                author,
                saved_at,
                paused,
                operation_id,
                waiting: 0,
                done: 0,
                failed_again: 0,
            };
            Ok(RuleRow {
                rule,
                person,
                version,
                scanned_through,
                fresh_operation: operation_id.filter(|id| *id > stored.fresh_after),
            })
        };
        self.all(sql!("SELECT * FROM rules ORDER BY id")).await?.into_iter().map(decode).collect()
    }

    /// It takes a look at each message that the rule waits for.
    pub async fn with_counts(&mut self, rule: Rule) -> Result<Rule> {
        let waiting = self
            .integer(
                sql!("SELECT count(*) FROM rule_dues d WHERE rule_id = ? AND", rule.id)
                    .then(sql!(UNTOUCHED)),
            )
            .await?;
        let sums = self.first(sql!(
            "SELECT CAST(coalesce(sum(done), 0) AS BIGINT), CAST(coalesce(sum(failed_again), 0) AS BIGINT)
             FROM rule_operations JOIN operations o ON o.id = operation_id WHERE rule_id = ?",
            rule.id
        ));
        let (done, failed_again) = sums.await?.unwrap_or_default();
        Ok(Rule { waiting, done, failed_again, ..rule })
    }

    /// Each one's name, and why.
    pub async fn paused_rules(&mut self) -> Result<Vec<(String, String)>> {
        self.all(sql!("SELECT name, paused FROM rules WHERE paused IS NOT NULL ORDER BY id")).await
    }

    pub async fn is_rule_at(&mut self, id: RuleId, version: i64) -> Result<bool> {
        self.exists(sql!("SELECT 1 FROM rules WHERE id = ? AND version = ?", id, version)).await
    }

    /// For each of the messages: when it was captured, and how many replays died before it.
    /// One that was built or imported is left out: what becomes of it is for whoever brought it to decide.
    pub async fn tries(&mut self, ids: &[MessageId]) -> Result<Vec<(MessageId, Timestamp, i64)>> {
        self.all(sql!(
            "WITH RECURSIVE line (root, at, previous_id) AS (
                 SELECT id, captured_at, previous_id FROM messages
                 WHERE id IN (?) AND queue_id + 0 IN (SELECT id FROM queues WHERE is_on_broker = 1)
                     AND (SELECT 1 FROM imports WHERE message_id = id) IS NULL
                 UNION ALL SELECT root, at, m.previous_id FROM line JOIN messages m ON m.id = line.previous_id)
             SELECT root, at, count(previous_id) FROM line GROUP BY 1, 2",
            list(ids)
        ))
        .await
    }

    /// Those that are due longest, and whether this is their last try. That is the same for all.
    pub async fn due_messages(
        &mut self,
        rule: RuleId,
        now: Timestamp,
        limit: usize,
    ) -> Result<Option<(bool, Vec<MessageId>)>> {
        let due = sql!(
            "SELECT is_last_try, message_id FROM rule_dues WHERE rule_id = ? AND due_at <= ? ORDER BY due_at, message_id LIMIT ?",
            rule,
            now,
            limit
        );
        let due: Vec<(i64, MessageId)> = self.all(due).await?;
        let alike = |&(first, _): &(i64, _)| {
            (first == 1, due.iter().filter(|(own, _)| *own == first).map(|(_, id)| *id).collect())
        };
        Ok(due.first().map(alike))
    }

    /// How many were sent and how many died, for each of its latest operations of last tries since it was saved or resumed.
    pub async fn latest_last_tries(&mut self, rule: RuleId, limit: i64) -> Result<Vec<(i64, i64)>> {
        self.all(sql!(
            "SELECT o.done, o.failed_again FROM rule_operations r JOIN operations o ON o.id = r.operation_id
             WHERE r.rule_id = ? AND r.operation_id > (SELECT fresh_after FROM rules WHERE id = ?) AND r.is_last_try = 1 AND o.done > 0
             ORDER BY r.operation_id DESC LIMIT ?",
            rule, rule, limit)).await
    }
}

impl Writer {
    pub async fn save_rule(
        &mut self,
        id: Option<RuleId>,
        settings: &RuleSettings,
        author: &str,
        person: &str,
        now: Timestamp,
    ) -> Result<RuleId> {
        let (RuleSettings { name, query, action, .. }, delays) =
            (settings, &to_json(&settings.delays)?);
        let Some(id) = id else {
            let insert = "INSERT INTO rules (name, query, action, delays, author, person, saved_at) VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id";
            return self
                .integer(sql!(insert, name, query, *action, delays, author, person, now))
                .await;
        };
        self.run(sql!("DELETE FROM rule_dues WHERE rule_id = ?", id)).await?;
        let update = "UPDATE rules SET name = ?, query = ?, action = ?, delays = ?, author = ?, person = ?, saved_at = ?, scanned_through = 0,";
        self.integer(
            sql!(update, name, query, *action, delays, author, person, now)
                .then(sql!(START_AFRESH))
                .then(sql!("WHERE id = ? RETURNING id", id)),
        )
        .await
    }

    pub async fn delete_rule(&mut self, id: RuleId) -> Result<()> {
        for delete in [
            "DELETE FROM rule_dues WHERE rule_id = ?",
            "DELETE FROM rule_operations WHERE rule_id = ?",
            "DELETE FROM rules WHERE id = ?",
        ] {
            self.run(sql!(delete, id)).await?;
        }
        Ok(())
    }

    pub async fn set_rule_pause(&mut self, id: RuleId, why: Option<&str>) -> Result<()> {
        self.run(
            sql!("UPDATE rules SET paused = ?,", why)
                .then(sql!(START_AFRESH))
                .then(sql!("WHERE id = ?", id)),
        )
        .await
    }

    pub async fn set_scanned_through(&mut self, id: RuleId, through: MessageId) -> Result<()> {
        self.run(sql!("UPDATE rules SET scanned_through = ? WHERE id = ?", through, id)).await
    }

    /// Each with whether it is for its last try.
    pub async fn insert_dues(
        &mut self,
        rule: RuleId,
        dues: &[(MessageId, Timestamp, bool)],
    ) -> Result<()> {
        let rows = Rows::of(dues)
            .column(|_| rule)
            .column(|due| due.0)
            .column(|due| due.1)
            .column(|due| due.2);
        self.run(sql!("INSERT INTO rule_dues (rule_id, message_id, due_at, is_last_try) ? ON CONFLICT DO NOTHING", rows)).await
    }

    /// Forgets those that are closed, or that a person has edited, restored or settled. Returns the others, which are due again then.
    pub async fn keep_untouched_dues(
        &mut self,
        rule: RuleId,
        ids: &[MessageId],
        again_at: Timestamp,
    ) -> Result<Vec<MessageId>> {
        let mut kept = Vec::new();
        for ids in ids.chunks(BATCH) {
            let these = || sql!("WHERE message_id IN (?) AND rule_id + 0 = ?", list(ids), rule);
            self.run(sql!("DELETE FROM rule_dues AS d").then(these()).then(sql!("AND (NOT")).then(sql!(UNTOUCHED)).then(sql!(
                "OR EXISTS (SELECT 1 FROM operation_items i WHERE i.message_id = d.message_id AND i.outcome IN ('done', 'in_doubt')))"
            )))
            .await?;
            kept.extend(
                self.integers(
                    sql!("UPDATE rule_dues SET due_at = ?", again_at)
                        .then(these())
                        .then(sql!("RETURNING message_id")),
                )
                .await?,
            );
        }
        Ok(kept)
    }

    pub async fn forget_dues(&mut self, rule: RuleId, ids: &[MessageId]) -> Result<()> {
        for ids in ids.chunks(BATCH) {
            self.run(sql!(
                "DELETE FROM rule_dues WHERE message_id IN (?) AND rule_id + 0 = ?",
                list(ids),
                rule
            ))
            .await?;
        }
        Ok(())
    }

    pub async fn note_rule_operation(
        &mut self,
        rule: RuleId,
        operation: OperationId,
        is_last_try: bool,
    ) -> Result<()> {
        self.run(sql!(
            "INSERT INTO rule_operations VALUES (?, ?, ?)",
            rule,
            operation,
            is_last_try
        ))
        .await?;
        self.run(sql!("UPDATE rules SET operation_id = ? WHERE id = ?", operation, rule)).await
    }
}
