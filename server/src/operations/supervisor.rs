//! Finds operations that need a worker, including those whose worker died, and gives each one.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use nixie_api::OperationId;
use tokio::task::JoinSet;
use tracing::error;

use super::{expire_plans, find, job::Job};
use crate::{Error, Nixie, Result};

/// Other replicas cannot wake us.
const POLL: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);

pub async fn run(nixie: Arc<Nixie>) {
    let (mut workers, mut working_on) = (JoinSet::new(), HashMap::new());
    let mut next_tidy = Instant::now();
    while !nixie.shutdown.is_cancelled() {
        let waiting = async { nixie.store.read().await?.operations_needing_a_worker().await };
        // The renewal of leases already reports a database that is down.
        for id in waiting.await.unwrap_or_default() {
            if !working_on.values().any(|taken| *taken == Some(id)) {
                working_on.insert(workers.spawn(work_on(nixie.clone(), id)).id(), Some(id));
            }
        }
        if Instant::now() >= next_tidy && !working_on.values().any(Option::is_none) {
            next_tidy = Instant::now() + TIDY_EVERY;
            let nixie = nixie.clone();
            working_on
                .insert(workers.spawn(async move { report(tidy(&nixie).await, None) }).id(), None);
        }
        tokio::select! {
            Some(ended) = workers.join_next_with_id() => {
                if ended.is_err() {
                    nixie.rest(POLL).await;
                }
                working_on.remove(&ended.map_or_else(|panic| panic.id(), |(task, ())| task));
            }
            () = nixie.work_to_do.notified() => {}
            _ = nixie.rest(POLL) => {}
        }
    }
    while workers.join_next().await.is_some() {}
}

async fn work_on(nixie: Arc<Nixie>, id: OperationId) {
    let worked = async {
        // A replica with other keys could miss a duplicate.
        if !nixie.has_current_rules(&mut nixie.store.read().await?).await? {
            return Ok(false);
        }
        let Some(lease) = nixie.acquire(&format!("operation/{id}")).await? else {
            return Ok(false);
        };
        let result = async { Job::take(&nixie, &lease, id).await?.run().await }.await;
        nixie.release(lease).await?;
        match result {
            Ok(()) | Err(Error::Interrupted) => Ok(true),
            Err(error) => Err(error),
        }
    };
    let worked = worked.await;
    if !matches!(worked, Ok(true)) {
        report(worked.map(drop), Some(id));
        nixie.rest(POLL).await;
    }
}

/// Expires the plans that nobody started, and frees their selections.
async fn tidy(nixie: &Nixie) -> Result<()> {
    let mut abandoned = None;
    loop {
        let mut writer = nixie.store.write().await?;
        match abandoned {
            Some(plan) => {
                let action = find(&mut writer, plan).await?.action;
                writer.forget_request(plan, action).await?;
                writer.forget_items(plan).await?;
            }
            None => expire_plans(&mut writer).await?,
        }
        writer.commit().await?;
        abandoned = nixie.store.read().await?.abandoned_plan().await?;
        if abandoned.is_none() || nixie.shutdown.is_cancelled() {
            return Ok(());
        }
    }
}

fn report(result: Result<()>, operation: Option<OperationId>) {
    if let Err(error) = result {
        error!(operation, error = error.to_string(), "Work on operations failed; trying again");
    }
}
