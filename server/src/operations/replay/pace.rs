//! How many messages go next, and when.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

use nixie_api::{Action, OperationRequest};

use super::{ramp::Ramps, room::Rooms};
use crate::{
    Result, now,
    operations::{self, job::Job},
};

/// The most attempts that are ever outstanding, which bounds the doubt after a crash.
const WINDOW: usize = 500;
/// A paced window holds this much of a second's messages.
const WINDOWS_PER_SECOND: usize = 10;
/// How soon a wait notices that the operator has changed the pace.
pub const GLANCE: Duration = Duration::from_secs(1);

pub struct Pace {
    rate: Option<NonZeroU32>,
    next_due: Instant,
}

impl Pace {
    pub async fn new(job: &Job<'_>) -> Result<Self> {
        await_start(job).await?;
        Ok(Self { rate: None, next_due: Instant::now() })
    }

    /// Waits until the next window is due, and returns its size. An operator can change the pace
    /// during the run, so it also tells the ramps and the rooms what that is now.
    pub async fn next_window(
        &mut self,
        job: &Job<'_>,
        ramps: &mut Ramps,
        rooms: &mut Rooms,
    ) -> Result<usize> {
        let request = await_start(job).await?;
        ramps.begin_window(
            request.action == Action::Replay && request.ramp != Some(false),
            request.watch,
        );
        (rooms.max_backlog, self.rate) = (request.max_backlog, request.rate);
        let Some(rate) = self.rate else { return Ok(WINDOW) };
        job.nixie.rest(self.next_due.saturating_duration_since(Instant::now())).await;
        // Time lost to a wait is not made up for with a burst.
        self.next_due = Instant::now();
        Ok((rate.get() as usize / WINDOWS_PER_SECOND).clamp(1, WINDOW))
    }

    pub fn count(&mut self, sent: usize) {
        if let Some(rate) = self.rate {
            self.next_due += Duration::from_secs(sent as u64) / rate.get();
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
