//! How many messages go next, and when.

use std::{
    collections::HashSet,
    num::NonZeroU32,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use nixie_api::{Action, MessageId, OperationRequest, Target};

use super::{targets::Targets, window::Sent};
use crate::{
    Result, now,
    operations::{self, job::Job},
};

/// The most attempts that are ever outstanding, which bounds the doubt after a crash.
pub const WINDOW: usize = 500;
/// A ramp stops to watch after 1, then 10, then 100 more messages.
const RAMP_STOPS: [usize; 3] = [1, 11, 111];
const WATCH: Duration = Duration::from_secs(1);
/// How many watches longer it waits for consumers that have not got to its messages.
const MORE_WATCHES: u32 = 9;
/// Fewer would make one bad message look like a consumer that has broken.
const TELLING_COUNT: usize = 20;
/// A paced window holds this much of a second's messages.
const WINDOWS_PER_SECOND: usize = 10;

pub struct Pace {
    /// As it is now: an operator can change it during the run.
    request: OperationRequest,
    /// What this worker has sent. Whoever resumed the operation has seen what came before.
    all: Step,
    /// The same, as it stood at each stop of the ramp.
    steps: Vec<Step>,
    targets: HashSet<Target>,
    /// How many had been sent, and had died, a short while ago.
    lately: (usize, i64),
    /// When the first was about to be sent.
    newest_message: MessageId,
    counted_deaths_at: Instant,
    next_due: Instant,
}

#[derive(Clone)]
struct Step {
    sent: usize,
    ids: RangeInclusive<MessageId>,
}

impl Pace {
    pub async fn new(job: &Job<'_>) -> Result<Self> {
        let mut pace = Self {
            request: job.request.clone(),
            all: Step { sent: 0, ids: 0..=0 },
            steps: Vec::new(),
            targets: HashSet::new(),
            lately: (0, 0),
            newest_message: 0,
            counted_deaths_at: Instant::now(),
            next_due: Instant::now(),
        };
        pace.await_start(job).await?;
        Ok(pace)
    }

    pub fn max_backlog(&self) -> Option<NonZeroU32> {
        self.request.max_backlog
    }

    /// Waits until the next window is due, and returns its size.
    pub async fn next_window(&mut self, job: &Job<'_>, targets: &mut Targets<'_>) -> Result<usize> {
        self.await_start(job).await?;
        let mut size = WINDOW;
        if self.request.action == Action::Replay && self.request.ramp != Some(false) {
            let sent = self.all.sent;
            if sent == 0 {
                self.newest_message = job.nixie.store.read().await?.last_message_id().await?;
            } else if RAMP_STOPS.contains(&sent)
                && self.steps.last().is_none_or(|step| step.sent < sent)
            {
                self.steps.push(self.all.clone());
                self.watch(job, targets).await?;
            } else if self.counted_deaths_at.elapsed() >= WATCH {
                // From here on, one bad message among the first no longer stands for the rest.
                self.steps.retain(|step| step.sent > 1 || sent <= RAMP_STOPS[2]);
                self.check_deaths(job).await?;
            }
            size = RAMP_STOPS.iter().find(|stop| **stop > sent).map_or(size, |stop| stop - sent);
        }
        if let Some(rate) = self.request.rate {
            job.nixie.rest(self.next_due.saturating_duration_since(Instant::now())).await;
            // Time lost to a wait is not made up for with a burst.
            self.next_due = Instant::now();
            size = size.min((rate.get() as usize / WINDOWS_PER_SECOND).max(1));
        }
        Ok(size)
    }

    pub fn count(&mut self, window: &[Sent]) {
        for Sent { id, target, .. } in window {
            let Step { sent, ids } = &self.all;
            let first = if *sent == 0 { *id } else { *id.min(ids.start()) };
            self.all = Step { sent: sent + 1, ids: first..=*id.max(ids.end()) };
            if self.all.sent <= RAMP_STOPS[2] {
                self.targets.insert(target.clone());
            }
        }
        if let Some(rate) = self.request.rate {
            self.next_due += Duration::from_secs(window.len() as u64) / rate.get();
        }
    }

    async fn await_start(&mut self, job: &Job<'_>) -> Result<()> {
        loop {
            self.request = operations::get(job.nixie, job.id).await?.request;
            let Some(start) = self.request.start_at.filter(|start| *start > now()) else {
                return Ok(());
            };
            let left = Duration::from_micros(start.micros().abs_diff(now().micros()));
            job.wait(&format!("Waiting until {start}."), left.min(WATCH)).await?;
        }
    }

    async fn watch(&mut self, job: &Job<'_>, targets: &mut Targets<'_>) -> Result<()> {
        for watched in 1.. {
            job.wait("Watching whether the first messages fail again.", WATCH).await?;
            self.check_deaths(job).await?;
            let mut is_catching_up = false;
            for target in &self.targets {
                is_catching_up = is_catching_up || targets.is_catching_up(target).await;
            }
            self.await_start(job).await?;
            let wanted = self
                .request
                .watch
                .map_or(1, NonZeroU32::get)
                .saturating_add(if is_catching_up { MORE_WATCHES } else { 0 });
            if watched >= wanted || self.request.ramp == Some(false) {
                break;
            }
        }
        Ok(())
    }

    async fn deaths(&self, job: &Job<'_>, Step { ids, .. }: &Step) -> Result<i64> {
        let mut reader = job.nixie.store.read().await?;
        let linked = reader.second_deaths(job.id, ids).await?;
        // This reads all that has been captured meanwhile, so only the ramp can afford it.
        Ok(match self.all.sent <= RAMP_STOPS[2] {
            true => linked + reader.unlinked_deaths(job.id, ids, self.newest_message).await?,
            false => linked,
        })
    }

    /// The early steps count by themselves too, since a slow consumer has only got to those. So do
    /// the latest messages, since a consumer can break halfway.
    async fn check_deaths(&mut self, job: &Job<'_>) -> Result<()> {
        self.counted_deaths_at = Instant::now();
        let (sent, died) = (self.all.sent, self.deaths(job, &self.all).await?);
        let mut samples = vec![("", sent, died)];
        for step in self.steps.iter().rev() {
            samples.push(("first ", step.sent, self.deaths(job, step).await?));
        }
        if sent >= self.lately.0 + TELLING_COUNT {
            let (sent_before, died_before) = std::mem::replace(&mut self.lately, (sent, died));
            let sent = sent - sent_before;
            samples.push(("last ", sent, (died - died_before).min(sent as i64)));
        }
        match samples.into_iter().find(|(_, sent, died)| died * 2 > *sent as i64) {
            Some((which, sent, died)) => {
                job.pause(&format!(
                    "{died} of the {which}{sent} sent failed again. Fix the cause, then resume."
                ))
                .await
            }
            None => Ok(()),
        }
    }
}
