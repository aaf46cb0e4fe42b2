//! One queue's subscriptions, one after another, for as long as we hold its lease.

use std::{sync::Arc, time::Duration};

use backon::BackoffBuilder;
use nixie_api::{Health, QueueId, Target};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::{batch, delivery::Delivery, strikes::Strikes};
use crate::{
    Error, Nixie, Result,
    broker::{self, Source, Subscription, Vhost},
    nixie::backoff,
    store::{BATCH, Lease},
};

/// How long a subscription is silent before we ask whether it is idle, and still ours.
const QUIET: Duration = Duration::from_secs(1);

const PASSED_OVER_TOO_OFTEN: u32 = 3;
const PASSED_OVER: &str = "The queue holds messages, but the broker delivers none to Nixie. It may be \
    a stream, which Nixie cannot mirror, or have a single active consumer that is not Nixie.";

pub struct Mirror<'a> {
    pub nixie: &'a Arc<Nixie>,
    pub vhost: &'a Vhost,
    pub queue: &'a Target,
    pub id: QueueId,
    pub lease: &'a Lease,
    /// Asks for a clean end: on shutdown, or when the queue is no longer to be mirrored.
    pub stop: &'a CancellationToken,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Broker(#[from] broker::Error),
    #[error(transparent)]
    Ours(#[from] Error),
    #[error("The broker ended the subscription. The queue may have been deleted.")]
    Cancelled,
    #[error(
        "Capture stopped, because subscriptions kept ending before their messages were stored. \
         Each time spends one of the 20 deliveries after which a quorum queue deletes a message. \
         Fix the cause, then resume it."
    )]
    TooManyStrikes,
}

impl Mirror<'_> {
    pub async fn run(&self) {
        let (mut delays, mut last_problem) = (backoff().build(), String::new());
        let mut reported = None;
        while !self.stop.is_cancelled() {
            let mut proved_healthy = false;
            let ended = self.subscribe(&mut proved_healthy).await;
            if proved_healthy {
                (delays, reported) = (backoff().build(), None);
            }
            let (health, problem) = match ended {
                Ok(()) => continue,
                Err(Failure::Ours(Error::Interrupted)) => return,
                Err(stop @ Failure::TooManyStrikes) => {
                    (Health::Stopped, format!("{stop} {last_problem}").trim_end().to_owned())
                }
                Err(failure) => {
                    last_problem = failure.to_string();
                    (Health::Retrying, last_problem.clone())
                }
            };
            if reported.replace(problem.clone()).as_ref() != Some(&problem) {
                error!(
                    queue = self.queue.queue,
                    vhost = self.queue.vhost,
                    problem,
                    "Not capturing"
                );
            }
            if let Err(Error::Interrupted) = self.store(None, health, Some(&problem)).await {
                return;
            }
            self.stop.run_until_cancelled(tokio::time::sleep(delays.next().unwrap_or(QUIET))).await;
        }
    }

    async fn subscribe(&self, proved_healthy: &mut bool) -> std::result::Result<(), Failure> {
        let mut strikes = self.strikes().await?;
        if strikes.must_stop() {
            return Err(Failure::TooManyStrikes);
        }
        let opening = Source::open(self.vhost, &self.queue.queue);
        let Some(source) = self.stop.run_until_cancelled(opening).await.transpose()? else {
            return Ok(());
        };

        // This write also proves that the database can take what we are about to ask for.
        self.store(Some(strikes.and_one()), Health::Capturing, None).await?;
        let prefetch = strikes.prefetch();
        let (nixie, queue) = (self.nixie.clone(), self.queue.clone());
        let read = move |received| Delivery::read(&nixie, &queue, received);
        let mut subscription = match source.subscribe(prefetch, read).await {
            Ok(subscription) => subscription,
            Err(error) => {
                self.store(Some(strikes), Health::Retrying, None).await?;
                return Err(error.into());
            }
        };
        match prefetch {
            1 => warn!(
                queue = self.queue.queue,
                "Capturing one message at a time, after repeated failures"
            ),
            _ => info!(
                queue = self.queue.queue,
                vhost = self.queue.vhost,
                "Capturing; this empties the queue"
            ),
        }

        let drained = self.drain(&mut subscription, &mut strikes, proved_healthy).await;
        subscription.close().await;
        if matches!(drained, Ok(()) | Err(Failure::Cancelled)) {
            self.store(Some(strikes), Health::Retrying, None).await?;
        }
        drained
    }

    /// Commits deliveries until the subscription ends. `Ok` means that none is left uncommitted.
    async fn drain(
        &self,
        subscription: &mut Subscription<'_, Delivery>,
        strikes: &mut Strikes,
        proved_healthy: &mut bool,
    ) -> std::result::Result<(), Failure> {
        let prefetch = strikes.prefetch();
        let (mut committed, mut ending) = (0, false);
        let (mut passed_over, mut shown) = (0, (Health::Capturing, None));
        loop {
            // A cautious subscription that has proved itself makes way for a fast one.
            if !ending && (self.stop.is_cancelled() || strikes.prefetch() != prefetch) {
                subscription.cancel();
                ending = true;
            }
            let left = tokio::select! {
                batch = subscription.next_batch(BATCH) => {
                    let Some(mut batch) = batch? else {
                        return if ending { Ok(()) } else { Err(Failure::Cancelled) };
                    };
                    (committed, passed_over) = (committed + batch.contents.len(), 0);
                    batch::store(self, std::mem::take(&mut batch.contents)).await?;
                    batch.acknowledge().await;
                    strikes.after_committing(committed)
                }
                () = tokio::time::sleep(QUIET) => {
                    self.check_lease().await?;
                    let depth = subscription.idle_depth().await;
                    passed_over = if depth > Some(0) { passed_over + 1 } else { 0 };
                    if depth.is_some() { Strikes::NONE } else { *strikes }
                }
                () = self.stop.cancelled(), if !ending => continue,
            };
            let health = match passed_over >= PASSED_OVER_TOO_OFTEN {
                true => (Health::Retrying, Some(PASSED_OVER)),
                false => (Health::Capturing, None),
            };
            if (left, health) != (*strikes, shown) {
                (*strikes, shown) = (left, health);
                self.nixie.insist(|| self.store(Some(left.and_one()), health.0, health.1)).await?;
            }
            *proved_healthy = left == Strikes::NONE;
        }
    }

    async fn strikes(&self) -> Result<Strikes> {
        Ok(Strikes(self.nixie.store.read().await?.strikes(self.id).await?))
    }

    /// A database outage is no reason to let go of the subscription.
    async fn check_lease(&self) -> Result<()> {
        let holds = async { self.nixie.store.read().await?.holds(self.lease).await };
        if holds.await.unwrap_or(true) { Ok(()) } else { Err(Error::Interrupted) }
    }

    async fn store(
        &self,
        strikes: Option<Strikes>,
        health: Health,
        problem: Option<&str>,
    ) -> Result<()> {
        let mut writer = self.nixie.write_under(self.lease).await?;
        if let Some(strikes) = strikes {
            writer.set_strikes(self.id, strikes.0).await?;
        }
        writer.set_health(self.id, health, problem).await?;
        Ok(writer.commit().await?)
    }
}
