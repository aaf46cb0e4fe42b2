//! Sends messages back to the queue where they failed, each piece of work once.

mod duplicates;
mod judge;
#[cfg(test)]
mod model;
mod pace;
mod planner;
mod ramp;
mod ready;
mod recovery;
mod room;
mod stock;
mod targets;
mod window;

use std::time::{Duration, Instant};

use nixie_api::Verdict;

pub use planner::Planner;
pub use recovery::recover;

use super::{job::Job, transition};
use crate::{
    Error, Result,
    broker::{self, Fate},
    checks::Asker,
    message::state::Event,
};
use pace::{GLANCE, Pace};
use ramp::Ramps;
use room::Rooms;
use stock::Stock;
use targets::Targets;

const RETRY_BROKER: Duration = Duration::from_secs(1);
const RETRY_ROOM: Duration = Duration::from_millis(250);
/// How long consumers get to make room, before a person must.
const ROOM_PATIENCE: Duration = Duration::from_secs(5);

/// Why nothing can be sent right now.
#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("{0}")]
    Broker(#[from] broker::Error),
    #[error("{0} is not yet known to have room.")]
    RoomUnknown(String),
    #[error("{queue} has no room: {limit}.")]
    NoRoom { queue: String, limit: &'static str },
    #[error("{queue} looks full: {sign}.")]
    LooksFull { queue: String, sign: &'static str },
    #[error("{0}")]
    Watching(&'static str),
    #[error(transparent)]
    Ours(#[from] Error),
}

impl Obstacle {
    fn why_to_pause(&self) -> String {
        match self {
            Self::Broker(_) => format!("{self} Resume once that is over."),
            _ => format!("{self} Make room or start its consumers, then resume."),
        }
    }

    /// Waits a moment, or hands the decision to a person.
    async fn endure(self, job: &Job<'_>, lasted: Duration) -> Result<()> {
        let waiting = format!("Waiting. {self}");
        match self {
            Self::Ours(error) => Err(error),
            Self::Watching(note) => job.wait(note, GLANCE).await,
            Self::Broker(broker::Error::Blocked) | Self::LooksFull { .. } => {
                job.pause(&self.why_to_pause()).await
            }
            Self::NoRoom { .. } if lasted > ROOM_PATIENCE => job.pause(&self.why_to_pause()).await,
            Self::NoRoom { .. } | Self::RoomUnknown(_) => job.wait(&waiting, RETRY_ROOM).await,
            Self::Broker(_) => job.wait(&waiting, RETRY_BROKER).await,
        }
    }
}

pub async fn run(job: &Job<'_>) -> Result<()> {
    job.await_rebuild().await?;
    let mut pace = Pace::new(job).await?;
    transition::run(job, Verdict::Processed, Event::Proved).await?;
    let mut targets = Targets::new(job).await?;
    let (mut ramps, mut rooms, mut stock) = (Ramps::default(), Rooms::default(), Stock::default());
    let (mut asker, mut short_of_room_since) = (Asker::default(), None);
    while !stock.is_exhausted(job).await? {
        let size = pace.next_window(job, &mut ramps, &mut rooms).await?;
        stock.drop_if_stale(&mut targets);
        let taken = match stock.top_up(job, &mut targets, size).await {
            Err(obstacle) if stock.is_empty() => Err(obstacle),
            _ => stock.take_window(job, &mut targets, &mut ramps, &mut rooms, size).await,
        };
        let mut window = match taken {
            Ok(window) => window,
            Err(obstacle) => {
                rooms.end_window(job).await?;
                let since = short_of_room_since.take().unwrap_or_else(Instant::now);
                short_of_room_since = matches!(obstacle, Obstacle::NoRoom { .. }).then_some(since);
                obstacle.endure(job, since.elapsed()).await?;
                continue;
            }
        };
        short_of_room_since = None;

        let ready = window.entries.iter_mut().filter_map(|(_, one)| one.ready_mut());
        judge::ask(&mut asker, ready.collect()).await;
        // Going on would only hold all the rest as well.
        if let Some(problem) = asker.problem().filter(|_| window.lacks_an_answer()) {
            rooms.end_window(job).await?;
            let why = "The consumer's records gave no answer.";
            return job.pause(&format!("{why} {problem} Fix that, then resume.")).await;
        }
        let outlet = window.first_target().and_then(|target| targets.outlet_for(target));
        // What hinders the next window shows again when that is due.
        let sent = window.send(job, outlet, stock.top_up(job, &mut targets, size)).await?;
        pace.count(sent.len());
        for one in &sent {
            ramps.count(one);
            rooms.count(&one.target, &one.fate);
            targets.learn(&one.target, &one.fate);
        }
        rooms.end_window(job).await?;
        // It may be pending again, to be sent once more.
        if let Some(first) = sent.iter().find(|one| matches!(one.fate, Fate::Unknown(_))) {
            stock.rewind(first.id);
        }
    }
    duplicates::close(job).await
}
