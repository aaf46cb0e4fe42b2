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

/// How many of those in a row renew a subscription that can go deaf. It has nothing to requeue.
const SUSPICIOUSLY_QUIET: u32 = 15;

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

/// What lasts through the renewals of a subscription.
#[derive(Clone, Copy)]
struct Standing {
    strikes: Strikes,
    /// How often in a row the queue held messages while we got none.
    passed_over: u32,
}

impl Standing {
    fn health(self) -> (Health, Option<&'static str>) {
        match self.passed_over >= PASSED_OVER_TOO_OFTEN {
            true => (Health::Retrying, Some(PASSED_OVER)),
            false => (Health::Capturing, None),
        }
    }
}

/// Why we ended a subscription.
#[derive(Clone, Copy, PartialEq)]
enum End {
    /// We are to stop, or to take another number of messages at a time.
    Done,
    Silent,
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
            if let Err(Error::Interrupted) = self.record_health(None, health, Some(&problem)).await
            {
                return;
            }
            self.stop.run_until_cancelled(tokio::time::sleep(delays.next().unwrap_or(QUIET))).await;
        }
    }

    async fn subscribe(&self, proved_healthy: &mut bool) -> std::result::Result<(), Failure> {
        let strikes = self.strikes().await?;
        if strikes.must_stop() {
            return Err(Failure::TooManyStrikes);
        }
        let opening = Source::open(self.vhost, &self.queue.queue);
        let Some(mut source) = self.stop.run_until_cancelled(opening).await.transpose()? else {
            return Ok(());
        };

        // This write also proves that the database can take what we are about to ask for.
        self.record_health(Some(strikes.and_one()), Health::Capturing, None).await?;
        let (mut standing, mut is_first) = (Standing { strikes, passed_over: 0 }, true);
        let (ended, is_clean) = loop {
            let (nixie, queue) = (self.nixie.clone(), self.queue.clone());
            let read = move |received| Delivery::read(&nixie, &queue, received);
            let mut subscription = match source.subscribe(standing.strikes.prefetch(), read).await {
                Ok(subscription) => subscription,
                Err(error) => break (Err(error.into()), true),
            };
            if std::mem::take(&mut is_first) {
                self.announce(strikes);
            }
            match self.drain(&mut subscription, &mut standing, proved_healthy).await {
                Ok(End::Silent) if !self.stop.is_cancelled() => {}
                Ok(_) => break (Ok(()), true),
                Err(Failure::Cancelled) => break (Err(Failure::Cancelled), true),
                Err(failure) => break (Err(failure), false),
            }
        };
        source.close().await;
        if is_clean {
            self.record_health(Some(standing.strikes), Health::Retrying, None).await?;
        }
        ended
    }

    fn announce(&self, strikes: Strikes) {
        let Target { queue, vhost, .. } = self.queue;
        match strikes.prefetch() {
            1 => warn!(queue, "Capturing one message at a time, after repeated failures"),
            _ => info!(queue, vhost, "Capturing; this empties the queue"),
        }
    }

    /// Commits deliveries until the subscription ends. `Ok` means that none is left uncommitted.
    async fn drain(
        &self,
        subscription: &mut Subscription<'_, Delivery>,
        standing: &mut Standing,
        proved_healthy: &mut bool,
    ) -> std::result::Result<End, Failure> {
        let prefetch = standing.strikes.prefetch();
        let (mut committed, mut quiet, mut end) = (0, 0, None);
        loop {
            let before @ Standing { strikes, passed_over } = *standing;
            if end.is_none() {
                // A cautious subscription that has proved itself makes way for a fast one.
                let is_done = self.stop.is_cancelled() || strikes.prefetch() != prefetch;
                let is_silent = quiet >= SUSPICIOUSLY_QUIET && subscription.can_go_deaf();
                end = is_done.then_some(End::Done).or(is_silent.then_some(End::Silent));
                if end.is_some() {
                    subscription.cancel();
                }
            }
            *standing = tokio::select! {
                batch = subscription.next_batch(BATCH) => {
                    let Some(mut batch) = batch? else { return end.ok_or(Failure::Cancelled) };
                    (committed, quiet) = (committed + batch.contents.len(), 0);
                    batch::store(self, std::mem::take(&mut batch.contents)).await?;
                    batch.acknowledge().await;
                    Standing { strikes: strikes.after_committing(committed), passed_over: 0 }
                }
                () = tokio::time::sleep(QUIET) => {
                    self.check_lease().await?;
                    let depth = subscription.idle_depth().await;
                    // A renewal would give our place to a consumer that stands by.
                    quiet += u32::from(depth.is_some_and(|depth| depth.consumers <= 1));
                    let is_passed_over = depth.is_some_and(|depth| depth.ready > 0);
                    Standing {
                        strikes: if depth.is_some() { Strikes::NONE } else { strikes },
                        passed_over: if is_passed_over { passed_over + 1 } else { 0 },
                    }
                }
                () = self.stop.cancelled(), if end.is_none() => continue,
            };
            let (left, (health, problem)) = (standing.strikes, standing.health());
            if (left, (health, problem)) != (strikes, before.health()) {
                self.nixie
                    .insist(|| self.record_health(Some(left.and_one()), health, problem))
                    .await?;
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

    async fn record_health(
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
