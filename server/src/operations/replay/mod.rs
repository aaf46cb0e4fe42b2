//! Sends messages back to the queue where they failed, each piece of work once.

mod duplicates;
mod judge;
#[cfg(test)]
mod model;
mod obstacle;
mod outbox;
mod outcomes;
mod pace;
mod planner;
mod ramp;
mod ready;
mod recovery;
mod room;
mod sender;
mod stock;
mod targets;
mod window;

use nixie_api::Verdict;

pub use planner::Planner;
pub use ramp::STUCK_CONSUMER as LONGEST_DEFAULT_WATCH;
pub use recovery::recover;

use super::{job::Job, transition};
use crate::{Result, message::state::Event};
use sender::Sender;

pub async fn run(job: &Job<'_>) -> Result<()> {
    job.await_rebuild().await?;
    pace::await_start(job).await?;
    transition::run(job, Verdict::Processed, Event::Proved).await?;
    Box::pin(Sender::new(job).await?.run()).await?;
    duplicates::close(job).await
}
