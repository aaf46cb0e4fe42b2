//! Sends messages back to the queue where they failed, each piece of work once.

mod duplicates;
mod pace;
mod planner;
mod ready;
mod recovery;
mod room;
mod targets;
mod window;

use std::{collections::HashSet, time::Duration};

use nixie_api::{OperationItem, Verdict};

pub use planner::Planner;
pub use recovery::recover;

use super::job::{Job, ids};
use crate::{Error, Result, broker};
use pace::{Pace, WINDOW};
use room::{Admission, Rooms};
use targets::{Prepared, Targets};
use window::Window;

const RETRY_BROKER: Duration = Duration::from_secs(1);
const RETRY_ROOM: Duration = Duration::from_millis(250);

/// Why nothing can be sent right now.
#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("Waiting. {0}")]
    Broker(#[from] broker::Error),
    #[error("Waiting until {0} is known to have room.")]
    NoRoom(String),
    #[error("{queue} looks full: {sign}. Make room or start its consumers, then resume.")]
    LooksFull { queue: String, sign: &'static str },
    #[error(transparent)]
    Ours(#[from] Error),
}

pub async fn run(job: &Job<'_>) -> Result<()> {
    let (mut targets, mut rooms) = (Targets::new(job).await?, Rooms::default());
    let mut pace = Pace::new(job).await?;
    let (mut waiting, mut read_through) = (Vec::new(), 0);
    loop {
        let more = job.pending(Verdict::Send, read_through, WINDOW - waiting.len()).await?;
        read_through = more.last().map_or(read_through, |last| last.id);
        waiting.extend(more);
        if waiting.is_empty() {
            return duplicates::close(job).await;
        }

        let size = pace.next_window(job).await?.min(waiting.len());
        let obstacle = match fill(job, &mut targets, &mut rooms, &waiting[..size]).await {
            Ok(window) => {
                let taken: HashSet<_> = window.entries.iter().map(|(item, _)| item.id).collect();
                waiting.retain(|item| !taken.contains(&item.id));
                let published = window.send(job, &mut targets).await?;
                pace.count(published.len());
                for (target, fate) in &published {
                    rooms.count(target, fate);
                    targets.learn(target, fate);
                }
                None
            }
            Err(obstacle) => Some(obstacle),
        };
        rooms.end_window(job).await?;
        match obstacle {
            None => {}
            Some(full @ Obstacle::NoRoom(_)) => job.wait(&full.to_string(), RETRY_ROOM).await?,
            Some(down @ Obstacle::Broker(_)) => job.wait(&down.to_string(), RETRY_BROKER).await?,
            Some(full @ Obstacle::LooksFull { .. }) => return job.pause(&full.to_string()).await,
            Some(Obstacle::Ours(error)) => return Err(error),
        }
    }
}

/// Takes the items that can go now: those of one virtual host whose targets have room.
async fn fill(
    job: &Job<'_>,
    targets: &mut Targets<'_>,
    rooms: &mut Rooms,
    items: &[OperationItem],
) -> std::result::Result<Window, Obstacle> {
    let candidates =
        async { Result::Ok(job.nixie.store.read().await?.candidates(&ids(items)).await?) };
    let (fitting, candidates) = candidates.await?;
    let mut candidates = candidates.into_iter().peekable();
    let home = candidates.peek().map(|first| (first.broker.clone(), first.vhost.clone()));
    let (broker, vhost) = home.unwrap_or_default();
    let (mut window, mut full) = (Window::default(), None);
    for item in &items[..fitting] {
        let mut prepared = match candidates.next_if(|candidate| candidate.id == item.id) {
            Some(other) if (&other.broker, &other.vhost) != (&broker, &vhost) => continue,
            Some(candidate) => targets.prepare(candidate).await?,
            None => Prepared::Blocked("It no longer exists.".into()),
        };
        if let Prepared::Ready(ready) = &prepared {
            match rooms.admit(job, targets, ready).await? {
                Admission::Now => {}
                Admission::Later => {
                    full = Some(Obstacle::NoRoom(ready.target.queue.clone()));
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
    full.filter(|_| window.entries.is_empty()).map_or(Ok(window), Err)
}
