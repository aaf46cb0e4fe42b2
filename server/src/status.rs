//! The state of the whole installation, now and over time.

use std::{collections::BTreeMap, time::Duration};

use nixie_api::{Activity, MessageState, Operation, Overview, Status, Timestamp, Underway};

use crate::{Error, Nixie, Result, now, store::minute};

const MOST_HOURS: i64 = 24 * 90;
const MOST_STEPS: i64 = 100;
const STEP_MINUTES: [i64; 8] = [1, 5, 15, 30, 60, 120, 480, 1440];

/// It lacks the name, which only the server's settings know.
pub async fn read(nixie: &Nixie) -> Result<Status> {
    let mut reader = nixie.store.read().await?;
    let mut status = Status {
        stopped: reader.publishing_stop().await?,
        states: reader.count_by_state().await?.into_iter().collect(),
        plans: reader.unstarted_plans().await?,
        last_audit_id: reader.last_audit_id().await?,
        ..Status::default()
    };
    for queue in reader.queues(now()).await? {
        *status.queues.entry(queue.health).or_default() += 1;
    }
    for row in reader.operations_underway().await? {
        let Operation { id, action, state, note, outcome, failed_again, request, .. } =
            row.operation;
        let query = match request.operation {
            Some(earlier) => {
                reader.operation(earlier).await?.and_then(|row| row.operation.request.query)
            }
            None => request.query,
        };
        status.operations.push(Underway { id, action, state, note, query, outcome, failed_again });
    }
    Ok(status)
}

pub async fn overview(nixie: &Nixie, hours: i64) -> Result<Overview> {
    if !(1..=MOST_HOURS).contains(&hours) {
        return Err(Error::Invalid(format!("`hours` takes 1 to {MOST_HOURS}.")));
    }
    let fits = |step: &i64| hours * 60 / step <= MOST_STEPS;
    let step_minutes = STEP_MINUTES.into_iter().find(fits).unwrap_or(hours * 60);
    let steps = hours * 60 / step_minutes;
    let first_minute = (minute(now()) / step_minutes + 1 - steps) * step_minutes;

    let mut reader = nixie.store.read().await?;
    let (empty, mut outcomes) = (vec![0; steps as usize], BTreeMap::new());
    for (step, state, count) in reader.activity(first_minute, step_minutes).await? {
        // Another replica's clock may be ahead.
        outcomes.entry(state).or_insert_with(|| empty.clone())[step.min(steps - 1) as usize] +=
            count;
    }
    let arrivals = outcomes.remove(&MessageState::Open).unwrap_or(empty);
    let from =
        Timestamp::from(jiff::Timestamp::UNIX_EPOCH) + Duration::from_mins(first_minute as u64);
    Ok(Overview {
        activity: Activity { from, step_minutes, arrivals, outcomes },
        oldest_open: reader.oldest_open().await?,
    })
}
