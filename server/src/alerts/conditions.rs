//! What is worth an alert right now. Each condition has a key, and alerts once for as long as that stays.

use std::time::{Duration, Instant};

use nixie_api::{AlertEvent, GroupId, Health, Message, MessageState, OperationState, Timestamp};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    Nixie, Result, capture,
    frameworks::BUILT_PREFIX,
    now,
    operations::words::messages,
    query::{self, Query},
    reconcile,
    store::Sight,
};

#[derive(Clone)]
pub struct Condition {
    pub key: String,
    pub event: AlertEvent,
    /// The heaviest are named first.
    pub weight: i64,
    pub subject: Subject,
    /// In the console.
    pub path: String,
}

#[derive(Clone)]
pub enum Subject {
    /// A title, and more about it.
    Told(String, String),
    /// There may be thousands, so one is looked up only to be named.
    Group(GroupId),
}

impl Condition {
    fn new(
        event: AlertEvent,
        key: impl ToString,
        title: String,
        text: impl Into<String>,
        path: String,
    ) -> Self {
        Self {
            key: format!("{event}/{}", key.to_string()),
            event,
            weight: 0,
            subject: Subject::Told(title, text.into()),
            path,
        }
    }

    pub async fn in_words(&self, nixie: &Nixie) -> Result<(String, String)> {
        let id = match &self.subject {
            Subject::Told(title, text) => return Ok((title.clone(), text.clone())),
            Subject::Group(id) => *id,
        };
        let latest = nixie.store.read().await?.groups_with_latest(&[id]).await?.pop();
        let Some((_, Message { origin, failure, reason, .. })) = latest else {
            return Ok((format!("Group {id}"), String::new()));
        };
        let what =
            if self.event == AlertEvent::NewGroup { "A new failure" } else { "A failure is back" };
        let cause =
            Vec::from_iter([failure.kind.or(reason), failure.message].into_iter().flatten())
                .join(": ");
        let place = origin.map(|origin| format!(" in {origin}")).unwrap_or_default();
        Ok((format!("{what}{place}"), format!("{} open. {cause}", messages(self.weight))))
    }
}

fn with_parameter(path: &str, value: &str) -> String {
    format!("{path}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
}

/// All but the thresholds.
pub async fn present(nixie: &Nixie) -> Result<Vec<Condition>> {
    let mut all = Vec::new();
    for queue in capture::queues(nixie)
        .await?
        .into_iter()
        .filter(|queue| matches!(queue.health, Health::Retrying | Health::Stopped))
    {
        let title = format!("{} is not being captured", queue.name);
        all.push(Condition::new(
            AlertEvent::CaptureStopped,
            queue.id,
            title,
            queue.problem.unwrap_or_default(),
            "/queues".into(),
        ));
    }
    let mut reader = nixie.store.read().await?;
    for (id, regressed_at, weight) in reader.unfinished_groups().await? {
        let event =
            if regressed_at.is_some() { AlertEvent::RegressedGroup } else { AlertEvent::NewGroup };
        all.push(Condition {
            key: format!("group/{id}/{}", regressed_at.map_or(0, Timestamp::micros)),
            event,
            weight,
            subject: Subject::Group(id),
            path: format!("/groups/{id}"),
        });
    }
    for one in reader.operations_underway(&Sight::default()).await? {
        let (event, what) = match one.state {
            OperationState::Paused => (AlertEvent::Paused, "is paused"),
            OperationState::AwaitingApproval => (AlertEvent::Approval, "awaits approval"),
            _ => continue,
        };
        let title = format!(
            "Operation {} {what}: {} of {}",
            one.id,
            one.action,
            messages(one.outcome.total())
        );
        all.push(Condition::new(
            event,
            one.id,
            title,
            one.note.unwrap_or_default(),
            format!("/operations/{}", one.id),
        ));
    }
    for (name, why) in reader.paused_rules().await? {
        all.push(Condition::new(
            AlertEvent::Paused,
            format!("rule/{name}"),
            format!("The rule {name} is paused"),
            why,
            "/rules".into(),
        ));
    }
    for (operation, count) in reader.doubts().await? {
        let advice = "The broker never confirmed their replay. Look in the consumer's records, and settle them.";
        let path = with_parameter("/messages?q", &format!("state:{}", MessageState::InDoubt));
        all.push(Condition::new(
            AlertEvent::Doubt,
            operation,
            format!("{} of operation {operation} in doubt", messages(count)),
            advice,
            path,
        ));
    }
    for (name, count, opened_at) in reader.open_discrepancies().await? {
        let title = format!(
            "{name} has {count} open {}",
            if count == 1 { "discrepancy" } else { "discrepancies" }
        );
        let (key, path) =
            (format!("{name}/{opened_at}"), with_parameter("/ledger?reconciliation", &name));
        all.push(Condition::new(AlertEvent::Discrepancy, key, title, "", path));
    }
    for (name, problem) in reconcile::failures(nixie, &mut reader).await? {
        let (title, path) = (
            format!("A run of {name} failed"),
            with_parameter("/ledger/runs?reconciliation", &name),
        );
        all.push(Condition::new(AlertEvent::FailedRun, name, title, problem, path));
    }
    Ok(all)
}

/// A threshold's search may read every open message, so it is repeated only after a rest in proportion.
#[derive(Default)]
pub struct Thresholds {
    passed: Vec<Condition>,
    again_at: Option<Instant>,
}

impl Thresholds {
    pub async fn passed(&mut self, nixie: &Nixie) -> Result<&[Condition]> {
        let began = Instant::now();
        if self.again_at.is_none_or(|at| at <= began) {
            self.passed.clear();
            for threshold in &nixie.alerts.thresholds {
                let (search, above) = (threshold.search(), threshold.above.unwrap_or(0));
                let count = count(nixie, &query::parse(&search, now())?).await?;
                if count > above.into() {
                    let (title, path) = (
                        format!("{} match {search}", messages(count)),
                        with_parameter("/messages?q", &search),
                    );
                    let text = threshold
                        .above
                        .map(|above| format!("The threshold is {above}."))
                        .unwrap_or_default();
                    self.passed.push(Condition::new(
                        AlertEvent::Threshold,
                        format!("{above}/{search}"),
                        title,
                        text,
                        path,
                    ));
                }
            }
            self.again_at = Some(Instant::now() + Duration::from_mins(5).min(began.elapsed() * 50));
        }
        Ok(&self.passed)
    }
}

/// What a repair has built and is about to send is no failure.
async fn count(nixie: &Nixie, query: &Query) -> Result<i64> {
    Ok(nixie
        .search()
        .counts(query)
        .await?
        .iter()
        .filter(|one| !one.queue.starts_with(BUILT_PREFIX))
        .map(|one| one.count)
        .sum())
}
