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
mod targets;
mod window;

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use nixie_api::{OperationItem, Verdict};

pub use planner::Planner;
pub use recovery::recover;

use super::{
    job::{Job, ids},
    transition,
};
use crate::{
    Error, Result,
    broker::{self, Fate},
    checks::Asker,
    message::state::Event,
};
use pace::{GLANCE, Pace, WINDOW};
use ramp::Ramps;
use room::{Admission, Rooms};
use targets::{Prepared, Targets};
use window::Window;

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
    let (mut ramps, mut rooms) = (Ramps::default(), Rooms::default());
    let (mut waiting, mut read_through) = (Vec::new(), 0);
    let (mut asker, mut short_of_room_since) = (Asker::default(), None);
    // A target that is tried with one message takes one a window, for as long as those are skipped.
    let mut reach = WINDOW;
    loop {
        let more = job.pending(Verdict::Send, read_through, WINDOW - waiting.len()).await?;
        read_through = more.last().map_or(read_through, |last| last.id);
        waiting.extend(more);
        if waiting.is_empty() {
            return duplicates::close(job).await;
        }

        let size =
            pace.next_window(job, &mut ramps, &mut rooms).await?.min(waiting.len()).min(reach);
        let mut window = match fill(job, &mut targets, &mut ramps, &mut rooms, &waiting[..size])
            .await
        {
            Ok(window) => window,
            Err(obstacle) => {
                rooms.end_window(job).await?;
                let is_of_one_target = matches!(
                    obstacle,
                    Obstacle::NoRoom { .. } | Obstacle::RoomUnknown(_) | Obstacle::Watching(_)
                );
                if std::mem::replace(&mut reach, WINDOW) < WINDOW && is_of_one_target {
                    continue;
                }
                let since = short_of_room_since.take().unwrap_or_else(Instant::now);
                short_of_room_since = matches!(obstacle, Obstacle::NoRoom { .. }).then_some(since);
                obstacle.endure(job, since.elapsed()).await?;
                continue;
            }
        };
        short_of_room_since = None;
        let taken: HashSet<_> = window.entries.iter().map(|(item, _)| item.id).collect();
        waiting.retain(|item| !taken.contains(&item.id));

        judge::ask(
            &mut asker,
            window.entries.iter_mut().filter_map(|(_, one)| one.ready_mut()).collect(),
        )
        .await;
        // Going on would only hold all the rest as well.
        if let Some(problem) = asker.problem().filter(|_| window.lacks_an_answer()) {
            rooms.end_window(job).await?;
            return job
                .pause(&format!(
                    "The consumer's records gave no answer. {problem} Fix that, then resume."
                ))
                .await;
        }
        let sent = window.send(job, &mut targets).await?;
        reach = if sent.is_empty() { 2 * taken.len().max(1) } else { WINDOW };
        pace.count(sent.len());
        for one in &sent {
            ramps.count(one);
            rooms.count(&one.target, &one.fate);
            targets.learn(&one.target, &one.fate);
        }
        rooms.end_window(job).await?;
        // Some of those may be pending again, to be sent once more.
        if sent.iter().any(|one| matches!(one.fate, Fate::Unknown(_))) {
            (waiting, read_through) = (Vec::new(), 0);
        }
    }
}

/// Takes the items that can go now: those of one virtual host whose targets have room and are not
/// being watched, and of each ordering key only the first, since the next must not go if that one fails.
async fn fill(
    job: &Job<'_>,
    targets: &mut Targets<'_>,
    ramps: &mut Ramps,
    rooms: &mut Rooms,
    items: &[OperationItem],
) -> std::result::Result<Window, Obstacle> {
    let (fitting, candidates) = targets.candidates(&ids(items)).await?;
    let home = candidates.first().map(|first| first.captured_from.clone());
    let mut candidates = candidates.into_iter().peekable();
    let (mut window, mut hindrance, mut order_keys) = (Window::default(), None, HashSet::new());
    // Where messages come from decides their target, so those behind one that must wait need not be prepared.
    let mut waiting_sources = HashSet::new();
    for item in &items[..fitting] {
        let source =
            candidates.peek().map(|next| (next.captured_from.clone(), next.origin.clone()));
        let mut prepared =
            match candidates.next_if(|candidate| candidate.id == item.id).zip(home.as_ref()) {
                Some((candidate, home)) => {
                    let from = &candidate.captured_from;
                    if (&from.broker, &from.vhost) != (&home.broker, &home.vhost)
                        || candidate.order_key.is_some_and(|key| !order_keys.insert(key))
                        || waiting_sources.contains(&source)
                    {
                        continue;
                    }
                    targets.prepare(candidate).await?
                }
                None => Prepared::Blocked("It no longer exists.".into()),
            };
        if let Prepared::Ready(ready) = &prepared {
            if let Some(why) = ramps.hold(job, targets, &ready.target).await? {
                hindrance = hindrance.or(Some(Obstacle::Watching(why)));
                waiting_sources.insert(source);
                continue;
            }
            match rooms.admit(job, targets, ready).await? {
                Admission::Now => {}
                Admission::Later(obstacle) => {
                    hindrance = Some(obstacle);
                    waiting_sources.insert(source);
                    continue;
                }
                Admission::Never => {
                    let reason = "The target's length limit is too low to hold it, even alone.";
                    prepared = Prepared::Blocked(reason.into());
                }
            }
        }
        window.entries.push((item.clone(), prepared));
    }
    hindrance.filter(|_| window.entries.is_empty()).map_or(Ok(window), Err)
}
