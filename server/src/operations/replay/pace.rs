//! How many messages go next, and when.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

use nixie_api::{OperationRequest, Timestamp};

use crate::{
    Result, now,
    operations::{self, job::Job},
    store::ROUND_BATCH,
};

/// Two windows are outstanding at most, which bounds the doubt after a crash.
const WINDOW: usize = 250;
const _: () = assert!(WINDOW.is_multiple_of(ROUND_BATCH));
/// A paced window holds this much of a second's messages.
const WINDOWS_PER_SECOND: usize = 10;
/// How soon a wait notices that the operator has changed the pace.
pub const GLANCE: Duration = Duration::from_secs(1);

pub struct Pace {
    /// Of the last window.
    rate: Option<NonZeroU32>,
    next_due: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self { rate: None, next_due: Instant::now() }
    }
}

impl Pace {
    /// Waits until it is due, and returns its size.
    pub async fn next_window(&mut self, job: &Job<'_>, rate: Option<NonZeroU32>) -> usize {
        self.rate = rate;
        let Some(rate) = rate else { return WINDOW };
        job.nixie.rest(self.next_due.saturating_duration_since(Instant::now())).await;
        // Time lost to a wait is not made up for with a burst.
        self.next_due = Instant::now();
        (rate.get() as usize / WINDOWS_PER_SECOND).clamp(1, WINDOW)
    }

    /// One more that was sent.
    pub fn count(&mut self) {
        if let Some(rate) = self.rate {
            self.next_due += Duration::from_secs(1) / rate.get();
        }
    }
}

pub fn future_start(request: &OperationRequest) -> Option<Timestamp> {
    request.start_at.filter(|start| *start > now())
}

/// Returns the request as it is by then.
pub async fn await_start(job: &Job<'_>) -> Result<OperationRequest> {
    loop {
        let request = operations::get(job.nixie, job.id).await?.request;
        let Some(start) = future_start(&request) else { return Ok(request) };
        let left = Duration::from_micros(start.micros().abs_diff(now().micros()));
        job.wait(&format!("Waiting until {start}."), left.min(GLANCE)).await?;
    }
}
