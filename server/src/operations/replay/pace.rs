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
const MORE_WATCHES: usize = 9;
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
            if RAMP_STOPS.contains(&sent) && self.steps.last().is_none_or(|step| step.sent < sent) {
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
        for _ in 0..=MORE_WATCHES {
            job.wait("Watching whether the first messages fail again.", WATCH).await?;
            self.check_deaths(job).await?;
            let mut is_catching_up = false;
            for target in &self.targets {
                is_catching_up = is_catching_up || targets.is_catching_up(target).await;
            }
            if !is_catching_up {
                break;
            }
        }
        Ok(())
    }

    /// The early steps count by themselves too, since a slow consumer has only got to those.
    async fn check_deaths(&mut self, job: &Job<'_>) -> Result<()> {
        self.counted_deaths_at = Instant::now();
        for Step { sent, ids } in [&self.all].into_iter().chain(self.steps.iter().rev()) {
            let died = job.nixie.store.read().await?.second_deaths(job.id, ids).await?;
            if died * 2 > *sent as i64 {
                let which = if *sent < self.all.sent { "first " } else { "" };
                let why = format!(
                    "{died} of the {which}{sent} sent failed again. Fix the cause, then resume."
                );
                return job.pause(&why).await;
            }
        }
        Ok(())
    }
}
