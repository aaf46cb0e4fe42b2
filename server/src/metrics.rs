//! Prometheus metrics. All but the alarm come from the database and the broker, so every replica tells the same.

use std::time::Duration;

use futures_util::future::join_all;
use nixie_api::{Health, MessageState, OperationState, Queue, Timestamp};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{
    Nixie, Result,
    broker::{Publisher, Vhost},
    capture, now,
    query::Scope,
    status,
    store::Sight,
};

/// Well within the ten seconds that Prometheus waits.
const BROKER_PATIENCE: Duration = Duration::from_secs(3);

type Labels = Vec<(&'static str, String)>;

struct Metrics(Registry);

impl Metrics {
    /// Values with the same labels add up.
    fn gauge(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, i64)>) {
        let family = Family::<Labels, Gauge>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    fn counter(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, i64)>) {
        let family = Family::<Labels, Counter>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).inc_by(value.unsigned_abs());
        }
        self.0.register(name, help, family);
    }

    fn flag(&mut self, name: &str, help: &str, is_so: bool) {
        let gauge = Gauge::<i64>::default();
        gauge.set(is_so.into());
        self.0.register(name, help, gauge);
    }
}

/// In the OpenMetrics format.
pub async fn read(nixie: &Nixie) -> Result<String> {
    let mut metrics = Metrics(Registry::with_prefix("nixie"));
    of_messages(nixie, &mut metrics).await?;
    of_operations(nixie, &mut metrics).await?;
    of_capture(nixie, &mut metrics).await?;
    of_defences(nixie, &mut metrics).await?;
    let mut text = String::new();
    encode(&mut text, &metrics.0).expect("it goes to memory");
    Ok(text)
}

async fn of_messages(nixie: &Nixie, metrics: &mut Metrics) -> Result<()> {
    let mut reader = nixie.store.read().await?;
    let (counts, oldest) = (reader.origin_counts().await?, reader.oldest_open().await?);
    let origin = |origin: &Option<String>| vec![("origin", origin.clone().unwrap_or_default())];
    // Every origin has a value, so that a series ends at 0.
    let in_state = |state| {
        Vec::from_iter(
            counts
                .iter()
                .map(|one| (origin(&one.origin), if one.state == state { one.count } else { 0 })),
        )
    };
    metrics.gauge("open_messages", "Messages that wait for a person", in_state(MessageState::Open));
    metrics.gauge(
        "in_doubt_messages",
        "Messages whose replay has no known outcome",
        in_state(MessageState::InDoubt),
    );
    let age = |since: Timestamp| (now().micros() - since.micros()).max(0) / 1_000_000;
    let ages = oldest.iter().map(|(name, _, captured_at)| (origin(name), age(*captured_at)));
    let ages = ages.chain(counts.iter().map(|one| (origin(&one.origin), 0)));
    metrics.gauge(
        "oldest_open_age_seconds",
        "How long ago the oldest open message was captured",
        ages,
    );
    Ok(())
}

async fn of_operations(nixie: &Nixie, metrics: &mut Metrics) -> Result<()> {
    let mut reader = nixie.store.read().await?;
    let outcomes =
        reader.outcomes_by_action().await?.into_iter().flat_map(|(action, sums, failed_again)| {
            let named = [
                ("done", sums.done),
                ("skipped", sums.skipped),
                ("failed", sums.failed),
                ("in_doubt", sums.in_doubt),
                ("failed_again", failed_again),
            ];
            named.map(|(outcome, count)| {
                (vec![("action", action.to_string()), ("outcome", outcome.into())], count)
            })
        });
    metrics.counter("outcomes", "What operations did with their messages", outcomes);
    let underway = reader.operations_underway(&Sight::default()).await?;
    let states =
        [OperationState::AwaitingApproval, OperationState::Running, OperationState::Paused];
    let count = |state| underway.iter().filter(|one| one.state == state).count() as i64;
    metrics.gauge(
        "operations",
        "Operations in each state",
        states.map(|state| (vec![("state", state.to_string())], count(state))),
    );
    metrics.flag(
        "publishing_stopped",
        "Whether all publishing is stopped",
        reader.publishing_stop().await?.is_some(),
    );
    Ok(())
}

async fn of_capture(nixie: &Nixie, metrics: &mut Metrics) -> Result<()> {
    let mut queues = capture::queues_within(nixie, &Scope::default()).await?;
    let labels = |queue: &Queue| {
        vec![
            ("broker", queue.broker.clone()),
            ("vhost", queue.vhost.clone()),
            ("queue", queue.name.clone()),
        ]
    };
    metrics.counter(
        "captured",
        "Messages taken from a dead-letter queue",
        queues.iter().map(|queue| (labels(queue), queue.captured)),
    );

    // One that an administrator stopped, or that left the config, is not failing.
    let is_named = |queue: &Queue| {
        nixie
            .vhost(&queue.broker, &queue.vhost)
            .is_some_and(|vhost| vhost.queues.contains(&queue.name))
    };
    queues.retain(|queue| {
        queue.health != Health::Idle || queue.picked.unwrap_or_else(|| is_named(queue))
    });
    let health =
        queues.iter().map(|queue| (labels(queue), i64::from(queue.health == Health::Capturing)));
    metrics.gauge("capture_up", "Whether a dead-letter queue is being captured", health);
    let lags = join_all(nixie.vhosts.iter().map(|vhost| depths(vhost, &queues)))
        .await
        .into_iter()
        .flatten();
    metrics.gauge(
        "capture_lag_messages",
        "Messages that wait in a dead-letter queue",
        lags.map(|(queue, depth)| (labels(queue), depth)),
    );
    metrics.flag(
        "database_writable",
        "Whether this server can write to its database",
        nixie.alarm.problem().is_none(),
    );
    Ok(())
}

async fn of_defences(nixie: &Nixie, metrics: &mut Metrics) -> Result<()> {
    let defences = status::defences(nixie, &mut nixie.store.read().await?).await?;
    let each = |value: &dyn Fn(&String) -> i64| {
        Vec::from_iter(
            nixie
                .reconciliations
                .iter()
                .map(|one| (vec![("reconciliation", one.name.clone())], value(&one.name))),
        )
    };
    let open = each(&|name| defences.discrepancies.get(name).copied().unwrap_or(0));
    metrics.gauge("open_discrepancies", "Differences that have outlasted their grace period", open);
    let failing = each(&|name| defences.failed_runs.contains_key(name).into());
    metrics.gauge("reconciliation_failing", "Whether its last run failed", failing);
    let undelivered = defences
        .undelivered_alerts
        .into_iter()
        .map(|(name, count)| (vec![("destination", name)], count));
    metrics.gauge(
        "undelivered_alerts",
        "Alerts that a destination has refused so far",
        undelivered,
    );
    Ok(())
}

/// Of those of the queues that are in the virtual host, as far as its broker answers in time.
async fn depths<'a>(vhost: &Vhost, queues: &'a [Queue]) -> Vec<(&'a Queue, i64)> {
    let mut depths = Vec::new();
    let ask = async {
        let mut publisher = Publisher::connect(vhost).await.ok()?;
        for queue in queues.iter().filter(|queue| queue.target() == vhost.queue(&queue.name)) {
            depths.extend(
                publisher.depth(&queue.name).await.ok()?.map(|depth| (queue, depth.ready as i64)),
            );
        }
        Some(())
    };
    let _ = tokio::time::timeout(BROKER_PATIENCE, ask).await;
    depths
}
