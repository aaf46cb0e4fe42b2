//! Alerts, their outbox, and the conditions that they have told of.

use nixie_api::{Alert, AlertEvent, Delivery, DeliveryState, GroupId, OperationId, Timestamp};

use super::{
    BATCH, Reader, Result, Writer,
    sql::{Rows, list, sql},
};

const ALERTS_KEPT: i64 = 1000;

#[derive(sqlx::FromRow)]
pub struct NewAlert {
    pub uuid: String,
    pub event: AlertEvent,
    pub title: String,
    pub text: String,
    pub path: String,
    pub at: Timestamp,
}

impl NewAlert {
    pub fn new(
        event: AlertEvent,
        title: String,
        text: String,
        path: String,
        at: Timestamp,
    ) -> Self {
        Self { uuid: uuid::Uuid::now_v7().to_string(), event, title, text, path, at }
    }
}

#[derive(sqlx::FromRow)]
pub struct DueDelivery {
    pub alert_id: i64,
    pub tries: i64,
    #[sqlx(flatten)]
    pub alert: NewAlert,
}

#[derive(sqlx::FromRow)]
struct StoredDelivery {
    alert_id: i64,
    #[sqlx(flatten)]
    delivery: Delivery,
}

impl Reader {
    /// Newest first.
    pub async fn alerts(&mut self, before: i64, limit: usize) -> Result<Vec<Alert>> {
        let mut alerts: Vec<Alert> = self
            .all(sql!("SELECT * FROM alerts WHERE id < ? ORDER BY id DESC LIMIT ?", before, limit))
            .await?;
        let ids = Vec::from_iter(alerts.iter().map(|alert| alert.id));
        for StoredDelivery { alert_id, delivery } in self
            .all(sql!(
                "SELECT * FROM alert_deliveries WHERE alert_id IN (?) ORDER BY destination",
                list(&ids)
            ))
            .await?
        {
            if let Ok(at) = ids.binary_search_by(|id| alert_id.cmp(id)) {
                alerts[at].deliveries.push(delivery);
            }
        }
        Ok(alerts)
    }

    pub async fn last_alert_at(&mut self, event: AlertEvent) -> Result<Option<Timestamp>> {
        Ok(self
            .first(sql!("SELECT at FROM alerts WHERE event = ? ORDER BY id DESC LIMIT 1", event))
            .await?
            .map(|(at,)| at))
    }

    pub async fn due_delivery(
        &mut self,
        destination: &str,
        now: Timestamp,
    ) -> Result<Option<DueDelivery>> {
        self.first(sql!(
            "SELECT a.*, alert_id, tries FROM alert_deliveries JOIN alerts a ON a.id = alert_id
             WHERE state = 'pending' AND destination = ? AND next_at <= ? ORDER BY next_at LIMIT 1",
            destination,
            now
        ))
        .await
    }

    /// For each destination: how many alerts it has refused and not yet taken.
    pub async fn undelivered_alerts(&mut self) -> Result<Vec<(String, i64)>> {
        self.all(sql!("SELECT destination, count(*) FROM alert_deliveries WHERE state = 'pending' AND tries > 0 GROUP BY 1")).await
    }

    /// It changes whenever an alert is raised or tried.
    pub async fn alert_activity(&mut self) -> Result<i64> {
        self.integer(sql!(
            "SELECT CAST(coalesce(max(alert_id) + sum(tries), 0) AS BIGINT) FROM alert_deliveries"
        ))
        .await
    }

    /// Each with when it ended, if it has.
    pub async fn told_conditions(&mut self) -> Result<Vec<(String, Option<Timestamp>)>> {
        self.all(sql!("SELECT key, gone_at FROM alert_conditions")).await
    }

    /// Each with when it last regressed, and how many of its dead letters are not closed.
    pub async fn unfinished_groups(&mut self) -> Result<Vec<(GroupId, Option<Timestamp>, i64)>> {
        self.all(sql!(
            "SELECT group_id, (SELECT regressed_at FROM failure_groups WHERE id = group_id), CAST(sum(count) AS BIGINT)
             FROM tallies WHERE count > 0 AND state IN ('open', 'replaying', 'in_doubt')
                AND queue_id + 0 IN (SELECT id FROM queues WHERE is_on_broker = 1) GROUP BY group_id"
        ))
        .await
    }

    /// How many messages each operation has left in doubt.
    pub async fn doubts(&mut self) -> Result<Vec<(OperationId, i64)>> {
        self.all(sql!("SELECT operation_id, count(*) FROM attempts WHERE state <> 'confirmed' AND state = 'in_doubt' GROUP BY 1")).await
    }
}

impl Writer {
    pub async fn insert_alert(
        &mut self,
        NewAlert { uuid, event, title, text, path, at }: &NewAlert,
        destinations: &[&str],
    ) -> Result<()> {
        let insert = "INSERT INTO alerts (uuid, event, title, text, path, at) VALUES (?, ?, ?, ?, ?, ?) RETURNING id";
        let id = self.integer(sql!(insert, uuid, *event, title, text, path, *at)).await?;
        let rows = Rows::of(destinations).column(|_| id).column(|name| *name).column(|_| *at);
        self.run(sql!("INSERT INTO alert_deliveries (alert_id, destination, next_at) ?", rows))
            .await?;
        self.run(sql!("DELETE FROM alert_deliveries WHERE alert_id <= ?", id - ALERTS_KEPT))
            .await?;
        self.run(sql!("DELETE FROM alerts WHERE id <= ?", id - ALERTS_KEPT)).await
    }

    pub async fn record_delivery(
        &mut self,
        alert: i64,
        destination: &str,
        state: DeliveryState,
        problem: Option<&str>,
        next_at: Timestamp,
    ) -> Result<()> {
        let update = "UPDATE alert_deliveries SET state = ?, problem = ?, next_at = ?, tries = tries + 1 WHERE alert_id = ? AND destination = ?";
        self.run(sql!(update, state, problem, next_at, alert, destination)).await
    }

    pub async fn save_conditions(
        &mut self,
        conditions: &[(String, Option<Timestamp>)],
    ) -> Result<()> {
        for batch in conditions.chunks(BATCH) {
            let rows = Rows::of(batch).column(|(key, _)| key).column(|(_, gone_at)| *gone_at);
            self.run(sql!("INSERT INTO alert_conditions (key, gone_at) ? ON CONFLICT (key) DO UPDATE SET gone_at = excluded.gone_at", rows)).await?;
        }
        Ok(())
    }

    pub async fn forget_conditions(&mut self, gone_before: Timestamp) -> Result<()> {
        self.run(sql!("DELETE FROM alert_conditions WHERE gone_at < ?", gone_before)).await
    }

    /// Their text quotes a failure, which goes when its messages are erased.
    pub(super) async fn blank_alerts(&mut self, groups: &[GroupId]) -> Result<()> {
        self.run(sql!(
            "UPDATE alerts SET text = '' WHERE event IN ('new_group', 'regressed_group') AND text <> ''
             AND (path = '/groups' OR path IN (SELECT '/groups/' || id FROM failure_groups WHERE id IN (?)))",
            list(groups)
        ))
        .await
    }
}
