//! Sends messages back to the queue where they failed, each piece of work once.

mod duplicates;
mod pace;
mod planner;
mod room;
mod targets;
mod window;

use std::time::Duration;

use nixie_api::{AuditAction, MessageId, OperationItem, Outcome, Verdict};

pub use planner::Planner;

use super::{
    audit, find,
    job::{Job, ids},
    words,
};
use crate::{
    Result,
    access::SYSTEM_ACTOR,
    broker,
    message::state::{AttemptState, Event},
    now,
    store::{self, Candidate, ItemResult, NewAuditEntry},
};
use pace::Pace;
use room::{Full, Rooms};
use targets::{Prepared, Targets};
use window::Window;

/// How much of bodies a window holds, beyond its first message.
const WINDOW_BYTES: usize = 16 << 20;
const RETRY_BROKER: Duration = Duration::from_secs(1);
const RETRY_ROOM: Duration = Duration::from_millis(250);

pub async fn run(job: &Job<'_>) -> Result<()> {
    let (mut targets, mut rooms) = (Targets::new(job), Rooms::default());
    let mut pace = Pace::new(job).await?;
    let mut after = 0;
    while !job.pending(Verdict::Send, after, 1).await?.is_empty() {
        let items = job.pending(Verdict::Send, after, pace.next_window(job).await?).await?;
        let candidates = job.nixie.store.read().await?.candidates(&ids(&items)).await?;
        let (window, through) = match fill(job, &mut targets, &mut rooms, items, candidates).await {
            Ok(filled) => filled,
            Err(Obstacle::Full(Full::ForNow(note))) => {
                job.wait(&note, RETRY_ROOM).await?;
                continue;
            }
            Err(Obstacle::Broker(error)) => {
                job.wait(&format!("Waiting. {error}"), RETRY_BROKER).await?;
                continue;
            }
            Err(Obstacle::Full(Full::Perhaps(why))) => return job.pause(&why).await,
            Err(Obstacle::Store(error)) => return Err(error.into()),
        };
        let published = window.send(job, &mut targets).await?;
        pace.count(published.len());
        for (target, fate) in &published {
            rooms.count(target, fate);
            targets.learn(target, fate);
        }
        after = through.unwrap_or(after);
    }
    duplicates::close(job).await
}

#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error(transparent)]
    Broker(#[from] broker::Error),
    #[error(transparent)]
    Full(#[from] Full),
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// Takes the items that can go now: those of one virtual host whose targets have room. The rest
/// stay pending. Also returns the id up to which every item was taken.
async fn fill(
    job: &Job<'_>,
    targets: &mut Targets<'_>,
    rooms: &mut Rooms,
    items: Vec<OperationItem>,
    candidates: Vec<Candidate>,
) -> std::result::Result<(Window, Option<MessageId>), Obstacle> {
    let mut candidates = candidates.into_iter().peekable();
    let home = candidates.peek().map(|first| (first.broker.clone(), first.vhost.clone()));
    let (mut window, mut bytes) = (Window::default(), 0);
    let (mut through, mut passed_over, mut full) = (None, false, None);
    rooms.begin_window();
    for item in items {
        let prepared = match candidates.next_if(|candidate| candidate.id == item.id) {
            Some(other)
                if home.as_ref().is_some_and(|(b, v)| (b, v) != (&other.broker, &other.vhost)) =>
            {
                None
            }
            Some(candidate) => Some(targets.prepare(candidate).await?),
            None => Some(Prepared::Blocked("It no longer exists.".into())),
        };
        let prepared = match prepared {
            Some(Prepared::Ready(ready)) => match rooms.admit(job, targets, &ready).await {
                Ok(()) => {
                    bytes += ready.body_size;
                    Some(Prepared::Ready(ready))
                }
                Err(Obstacle::Full(waiting @ Full::ForNow(_))) => {
                    full = Some(waiting);
                    None
                }
                Err(obstacle) => return Err(obstacle),
            },
            other => other,
        };
        passed_over |= prepared.is_none();
        through = if passed_over { through } else { Some(item.id) };
        window.entries.extend(prepared.map(|prepared| (item, prepared)));
        if bytes >= WINDOW_BYTES {
            break;
        }
    }
    match full {
        Some(full) if window.entries.is_empty() => Err(full.into()),
        _ => Ok((window, through)),
    }
}

/// Puts in doubt whatever an earlier worker began to send and never recorded.
pub async fn recover(job: &Job<'_>) -> Result<()> {
    if job.nixie.store.read().await?.unrecorded(job.id).await?.is_empty() {
        return Ok(());
    }
    let mut writer = job.nixie.write_under(job.lease).await?;
    let (mut doubtful, mut results) = (Vec::new(), Vec::new());
    for (id, state) in writer.unrecorded(job.id).await? {
        results.push(if state == AttemptState::Died {
            ItemResult::new(id, Outcome::Done, None)
        } else {
            doubtful.push(id);
            let reason = "Nixie stopped while sending it, before the broker's answer was recorded.";
            ItemResult::new(id, Outcome::InDoubt, reason.to_owned())
        });
    }
    writer.apply(Event::OutcomeUnknown, &doubtful).await?;
    writer.finish_items(job.id, &results, now()).await?;
    let summary = format!(
        "Took over an interrupted replay, with {} in doubt",
        words::messages(doubtful.len() as i64)
    );
    let operation = find(&mut writer, job.id).await?;
    audit(&mut writer, &operation, NewAuditEntry::new(SYSTEM_ACTOR, AuditAction::Recover, summary))
        .await?;
    Ok(writer.commit().await?)
}
