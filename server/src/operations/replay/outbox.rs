//! The attempts that are outstanding. Each is committed, then published, and then its outcome is recorded.
//! A crash between the steps leaves attempts pending, which are then in doubt and never resent.
//!
//! While the broker takes one window, the database records the one before it and claims the next.

use std::{
    mem::take,
    time::{Duration, Instant},
};

use futures_util::TryFutureExt;
use nixie_api::Timestamp;

use super::{
    obstacle::Obstacle,
    outcomes::{self, Sent},
    ready::Ready,
    window::Window,
};
use crate::{
    Result,
    broker::{self, Outlet},
    leases, now,
    operations::job::Job,
    runtime::Turn,
};

const SLOW_CONFIRM: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Outbox {
    claimed: Option<Claimed>,
    landed: Vec<Sent>,
}

struct Claimed {
    messages: Vec<Ready>,
    outlet: Outlet,
    at: Moment,
    is_withdrawn: bool,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.claimed.is_none() && self.landed.is_empty()
    }

    /// Committed, and not yet published.
    pub fn claimed(&self) -> &[Ready] {
        self.claimed.as_ref().map_or(&[], |claimed| &claimed.messages)
    }

    /// Published, and not yet recorded.
    pub fn landed(&self) -> &[Sent] {
        &self.landed
    }

    /// What is claimed will be withheld, and so be open again.
    pub fn withdraw(&mut self) {
        if let Some(claimed) = &mut self.claimed {
            claimed.is_withdrawn = true;
        }
    }

    /// With no next window.
    pub async fn advance_alone(&mut self, job: &Job<'_>) -> Result<()> {
        self.advance(job, async { Ok(Window::default()) }, async {}).await
    }

    /// Moves each window on by one step, even if the next cannot be claimed. The database takes longer
    /// than the broker, so other work begins once the broker is done, where it slows neither.
    pub async fn advance(
        &mut self,
        job: &Job<'_>,
        next: impl Future<Output = Result<Window>>,
        other_work: impl Future,
    ) -> Result<()> {
        let (claimed, mut landed) = (self.claimed.take(), take(&mut self.landed));
        let writing = async {
            let claiming = next.and_then(|next| record_and_claim(job, &mut landed, next)).await;
            outcomes::insist_on_recording(job, &landed).await.and(claiming)
        };
        let publishing = async {
            let sent = match claimed {
                Some(claimed) => claimed.publish(job).await,
                None => Vec::new(),
            };
            job.nixie.shutdown.run_until_cancelled(other_work).await;
            sent
        };
        let written;
        (written, self.landed) = tokio::join!(biased; writing, publishing);
        self.claimed = written?;
        // It must not overtake them.
        if self.landed.iter().any(Sent::may_go_again) {
            self.withdraw();
        }
        Ok(())
    }
}

/// In one transaction, so that a third window is never outstanding. What it does not record stays in `landed`.
async fn record_and_claim(
    job: &Job<'_>,
    landed: &mut Vec<Sent>,
    mut next: Window,
) -> Result<Option<Claimed>> {
    if next.entries.is_empty() {
        return Ok(None);
    }
    let (mut writer, outlet) = (job.step().await?, next.outlet.take());
    outcomes::record(job, &mut writer, landed).await?;
    let messages = next.claim(job, &mut writer).await?;
    // Before the commit: from then on, another replica can take over.
    let at = Moment(Instant::now(), now());
    writer.commit().await?;
    landed.clear();
    Ok((!messages.is_empty()).then(|| {
        let outlet = outlet.expect("a message is prepared on a connection");
        Claimed { messages, outlet, at, is_withdrawn: false }
    }))
}

impl Claimed {
    async fn publish(self, job: &Job<'_>) -> Vec<Sent> {
        let (mut flight, mut messages) = (self.outlet.flight(), Vec::new());
        let (shutdown, mut turn) = (&job.nixie.shutdown, Turn::begin());
        for Ready { work, attempt, target, content, .. } in self.messages {
            messages.push((work.id, attempt, target));
            // If this process was frozen meanwhile, someone may have settled the attempt as not sent.
            match self.is_withdrawn || self.at.is_long_ago() || shutdown.is_cancelled() {
                true => flight.withhold(content),
                false => flight.send(content),
            }
            turn.give_way().await;
        }
        let fates = tokio::select! {
            fates = flight.land(shutdown) => fates,
            never = explain_delay(job, &self.outlet) => never,
        };
        let sent = messages.into_iter().zip(fates);
        sent.map(|((id, attempt, target), fate)| Sent { id, attempt, target, fate }).collect()
    }
}

/// By both clocks: the monotonic one misses a suspend, and the other can be set back.
struct Moment(Instant, Timestamp);

impl Moment {
    fn is_long_ago(&self) -> bool {
        let long = leases::TERM / 2;
        self.0.elapsed() > long || self.1 + long < now()
    }
}

/// Never ends. Whatever stops it also stops the next step, once this window is recorded.
async fn explain_delay<T>(job: &Job<'_>, outlet: &Outlet) -> T {
    loop {
        tokio::time::sleep(SLOW_CONFIRM).await;
        let _ = match outlet.is_blocked() {
            true => job.pause(&Obstacle::Broker(broker::Error::Blocked).why_to_pause()).await,
            false => job.wait("Waiting for the broker's confirms.", Duration::ZERO).await,
        };
    }
}
