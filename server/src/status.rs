//! The state of the whole installation, now and over time.

use std::{collections::BTreeMap, time::Duration};

use nixie_api::{Activity, Defences, MessageState, OperationState, Overview, Status, Timestamp};

use crate::{
    Error, Nixie, Result, capture, now,
    query::Scope,
    reconcile,
    store::{Reader, Sight, minute},
};

const MOST_HOURS: i64 = 24 * 90;
const MOST_STEPS: i64 = 100;
const STEP_MINUTES: [i64; 8] = [1, 5, 15, 30, 60, 120, 480, 1440];

/// It lacks the name, which only the server's settings know.
pub async fn read(nixie: &Nixie, sight: &Sight) -> Result<Status> {
    let mut status = Status { alarm: nixie.alarm.problem(), ..Status::default() };
    for queue in capture::queues_within(nixie, &Scope::default()).await? {
        *status.queues.entry(queue.health).or_default() += 1;
    }
    let mut reader = nixie.store.read().await?;
    (status.stopped, status.last_audit_id) =
        (reader.publishing_stop().await?, reader.last_audit_id().await?);
    for one in reader
        .origin_counts()
        .await?
        .into_iter()
        .filter(|one| one.count > 0 && sight.scope.has(one.origin.as_ref()))
    {
        *status.states.entry(one.state).or_default() += one.count;
    }
    for mut operation in reader.operations_underway(sight).await? {
        operation.query = operation.query.map(|query| nixie.mask.text(&query).into());
        match operation.state {
            OperationState::Planned => status.plans.push(operation.id),
            _ => status.operations.push(operation),
        }
    }
    if sight.scope.origins().is_none() {
        status.defences = defences(nixie, &mut reader).await?;
    }
    Ok(status)
}

pub async fn defences(nixie: &Nixie, reader: &mut Reader) -> Result<Defences> {
    let mut undelivered = reader.undelivered_alerts().await?;
    undelivered.retain(|(name, _)| nixie.alerts.destination(name).is_some());
    Ok(Defences {
        discrepancies: reader
            .open_discrepancies()
            .await?
            .into_iter()
            .map(|(name, count, _)| (name, count))
            .collect(),
        failed_runs: reconcile::failures(nixie, reader).await?,
        paused_rules: reader.paused_rules().await?.into_iter().collect(),
        undelivered_alerts: undelivered.into_iter().collect(),
        activity: reader.run_activity().await? + reader.alert_activity().await?,
    })
}

pub async fn overview(nixie: &Nixie, scope: &Scope, hours: i64) -> Result<Overview> {
    if !(1..=MOST_HOURS).contains(&hours) {
        return Err(Error::Invalid(format!("`hours` takes 1 to {MOST_HOURS}.")));
    }
    let fits = |step: &i64| hours * 60 / step <= MOST_STEPS;
    let step_minutes = STEP_MINUTES.into_iter().find(fits).unwrap_or(hours * 60);
    let steps = hours * 60 / step_minutes;
    let first_minute = (minute(now()) / step_minutes + 1 - steps) * step_minutes;

    let mut reader = nixie.store.read().await?;
    let (empty, mut outcomes) = (vec![0; steps as usize], BTreeMap::new());
    for (step, state, count) in reader.activity(scope, first_minute, step_minutes).await? {
        // Another replica's clock may be ahead.
        outcomes.entry(state).or_insert_with(|| empty.clone())[step.min(steps - 1) as usize] +=
            count;
    }
    let arrivals = outcomes.remove(&MessageState::Open).unwrap_or(empty);
    let from =
        Timestamp::from(jiff::Timestamp::UNIX_EPOCH) + Duration::from_mins(first_minute as u64);
    let oldest =
        reader.oldest_open().await?.into_iter().filter(|(origin, ..)| scope.has(origin.as_ref()));
    let oldest = Vec::from_iter(oldest.map(|(_, id, _)| id).min());
    Ok(Overview {
        activity: Activity { from, step_minutes, arrivals, outcomes },
        oldest_open: reader.messages(&oldest).await?.pop(),
    })
}
