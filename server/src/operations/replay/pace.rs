//! How many messages go next, and when.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

use nixie_api::{Action, OperationRequest};

use super::{ramp::Ramp, targets::Targets, window::Sent};
use crate::{
    Result, now,
    operations::{self, job::Job},
};

/// The most attempts that are ever outstanding, which bounds the doubt after a crash.
pub const WINDOW: usize = 500;
/// A paced window holds this much of a second's messages.
const WINDOWS_PER_SECOND: usize = 10;
/// How soon a wait notices that the operator has changed the pace.
pub const GLANCE: Duration = Duration::from_secs(1);

pub struct Pace {
    /// As it is now: an operator can change it during the run.
    request: OperationRequest,
    ramp: Ramp,
    next_due: Instant,
}

impl Pace {
    pub async fn new(job: &Job<'_>) -> Result<Self> {
        Ok(Self { request: await_start(job).await?, ramp: Ramp::new(), next_due: Instant::now() })
    }

    pub fn max_backlog(&self) -> Option<NonZeroU32> {
        self.request.max_backlog
    }

    /// Waits until the next window is due, and returns its size.
    pub async fn next_window(&mut self, job: &Job<'_>, targets: &mut Targets<'_>) -> Result<usize> {
        let mut size = loop {
            self.request = await_start(job).await?;
            if self.request.action != Action::Replay || self.request.ramp == Some(false) {
                break WINDOW;
            } else if let Some(step) = self.ramp.allowance(job, targets, self.request.watch).await?
            {
                break step.min(WINDOW);
            }
        };
        if let Some(rate) = self.request.rate {
            job.nixie.rest(self.next_due.saturating_duration_since(Instant::now())).await;
            // Time lost to a wait is not made up for with a burst.
            self.next_due = Instant::now();
            size = size.min((rate.get() as usize / WINDOWS_PER_SECOND).max(1));
        }
        Ok(size)
    }

    pub fn count(&mut self, window: &[Sent]) {
        window.iter().for_each(|sent| self.ramp.count(sent));
        if let Some(rate) = self.request.rate {
            self.next_due += Duration::from_secs(window.len() as u64) / rate.get();
        }
    }
}

/// Returns the request as it is by then.
async fn await_start(job: &Job<'_>) -> Result<OperationRequest> {
    loop {
        let request = operations::get(job.nixie, job.id).await?.request;
        let Some(start) = request.start_at.filter(|start| *start > now()) else {
            return Ok(request);
        };
        let left = Duration::from_micros(start.micros().abs_diff(now().micros()));
        job.wait(&format!("Waiting until {start}."), left.min(GLANCE)).await?;
    }
}
