//! Decides when each reconciliation runs. One replica follows each at a time.

use std::{sync::Arc, time::Duration};

use nixie_api::{RunCause, RunId, RunState, Timestamp};

use super::{Reconciliation, run, write_back};
use crate::{
    Nixie, Result, now,
    store::{Lease, Reader},
};

const POLL: Duration = Duration::from_millis(250);

pub async fn follow(nixie: Arc<Nixie>, settings: Arc<Reconciliation>) {
    let since = now();
    let work = async |lease| {
        let both = async {
            tokio::try_join!(
                keep_running(&nixie, &settings, &lease, since),
                write_back::keep_up(&nixie, &settings, &lease)
            )
        };
        if let Some(Err(error)) = nixie.shutdown.run_until_cancelled(both).await {
            nixie.report(&error);
        }
    };
    nixie
        .whenever_leased(&format!("reconciliation/{}", settings.name), &nixie.shutdown, work)
        .await;
}

async fn keep_running(
    nixie: &Nixie,
    settings: &Arc<Reconciliation>,
    lease: &Lease,
    since: Timestamp,
) -> Result<()> {
    let name = &settings.name;
    let mut writer = nixie.write_under(lease).await?;
    writer.requeue_runs(name).await?;
    writer.commit().await?;
    loop {
        let mut reader = nixie.store.read().await?;
        let waiting = reader.waiting_run(name).await?;
        let due = next(&mut reader, settings, since).await?.filter(|(at, _)| *at <= now());
        drop(reader);
        if let Some(run) = waiting {
            run::perform(nixie, settings, lease, run).await?;
        } else if let Some((_, cause)) = due {
            let mut writer = nixie.write_under(lease).await?;
            writer.insert_run(name, cause, None, now()).await?;
            writer.commit().await?;
        } else {
            tokio::time::sleep(POLL).await;
        }
    }
}

/// A run that leaves differences in their grace period gets one second look, so that a nightly
/// reconciliation does not take two nights.
pub(super) async fn next(
    reader: &mut Reader,
    settings: &Reconciliation,
    since: Timestamp,
) -> Result<Option<(Timestamp, RunCause)>> {
    let scheduled = settings.schedule.next(reader.last_scheduled_run(&settings.name).await?, since);
    let last = reader.runs(Some(&settings.name), RunId::MAX, 1).await?.pop();
    let last = last.filter(|run| {
        run.state == RunState::Done && run.cause != RunCause::SecondLook && run.pending > 0
    });
    let second_look =
        last.and_then(|run| Some((run.finished_at? + settings.grace, RunCause::SecondLook)));
    Ok(scheduled.map(|at| (at, RunCause::Schedule)).into_iter().chain(second_look).min())
}
