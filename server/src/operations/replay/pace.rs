//! How many messages go next, and when.

use std::time::{Duration, Instant};

use crate::{Result, operations::job::Job};

/// The most attempts that are ever outstanding, which bounds the doubt after a crash.
pub const WINDOW: usize = 500;
/// A ramp stops to watch after 1, then 10, then 100 more messages.
const RAMP_STOPS: [usize; 3] = [1, 11, 111];
const WATCH: Duration = Duration::from_secs(1);
/// A paced window holds this much of a second's messages.
const WINDOWS_PER_SECOND: usize = 10;

pub struct Pace {
    ramp: bool,
    rate: Option<u32>,
    sent: usize,
    watched_at: usize,
    counted_deaths_at: Instant,
    /// Those from before a pause were already seen by whoever resumed it.
    earlier_deaths: i64,
    next_due: Instant,
}

impl Pace {
    pub async fn new(job: &Job<'_>) -> Result<Self> {
        Ok(Self {
            ramp: job.request.ramp != Some(false),
            rate: job.request.rate.map(u32::from),
            sent: 0,
            watched_at: 0,
            counted_deaths_at: Instant::now(),
            earlier_deaths: second_deaths(job).await?,
            next_due: Instant::now(),
        })
    }

    /// Waits until the next window is due, and returns its size.
    pub async fn next_window(&mut self, job: &Job<'_>) -> Result<usize> {
        let mut size = WINDOW;
        if self.ramp {
            if RAMP_STOPS.contains(&self.sent) && self.watched_at < self.sent {
                self.watched_at = self.sent;
                job.wait("Watching whether the first messages fail again.", WATCH).await?;
            }
            let sent = self.sent;
            if sent > 0 && self.counted_deaths_at.elapsed() >= WATCH {
                let died = second_deaths(job).await? - self.earlier_deaths;
                self.counted_deaths_at = Instant::now();
                if died * 2 > sent as i64 {
                    let why = format!(
                        "{died} of the {sent} sent failed again. Fix the cause, then resume."
                    );
                    return job.pause(&why).await;
                }
            }
            size = RAMP_STOPS.iter().find(|stop| **stop > sent).map_or(size, |stop| stop - sent);
        }
        if let Some(rate) = self.rate {
            job.nixie.rest(self.next_due.saturating_duration_since(Instant::now())).await;
            // Time lost to a wait is not made up for with a burst.
            self.next_due = Instant::now();
            size = size.min((rate as usize / WINDOWS_PER_SECOND).max(1));
        }
        Ok(size)
    }

    pub fn count(&mut self, published: usize) {
        self.sent += published;
        if let Some(rate) = self.rate {
            self.next_due += Duration::from_secs(published as u64) / rate;
        }
    }
}

async fn second_deaths(job: &Job<'_>) -> Result<i64> {
    Ok(job.nixie.store.read().await?.second_deaths(job.id).await?)
}
