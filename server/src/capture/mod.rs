//! Mirrors dead-letter queues into the database: commit, and only then acknowledge.

mod batch;
pub mod built;
mod delivery;
pub mod derive;
pub mod discovery;
mod mirror;
mod origin;
pub mod rebuild;
pub mod roster;
mod strikes;

use futures_util::{StreamExt, TryStreamExt, stream};
use nixie_api::{AuditAction, Health, Queue, QueueId};

use crate::{
    Error, Nixie, Result,
    broker::{self, Source, Vhost},
    now,
    query::Scope,
    store::NewAuditEntry,
};
pub use delivery::Delivery;
use strikes::Strikes;
#[cfg(test)]
pub use {batch::store, mirror::Mirror};

const CHECKS_AT_ONCE: usize = 16;

/// Refuses a new queue that the broker refuses, before anything is taken from any queue.
///
/// One that was mirrored before only shows as unhealthy, as does a broker that is down: the
/// database holds the only copy of its messages, so the console must come up.
pub async fn check_new_queues(nixie: &Nixie) -> anyhow::Result<()> {
    let known = queues(nixie).await?;
    let is_new = |(vhost, name): &(&Vhost, &String)| {
        !known.iter().any(|queue| queue.target() == vhost.queue(name))
    };
    let check = async |(vhost, queue): (&Vhost, &String)| {
        let checks = async {
            Source::open(vhost, queue).await?.check_permission().await?;
            vhost.check_not_a_stream(queue).await
        };
        match checks.await {
            Err(refused @ broker::Error::Refused(_)) => Err(refused),
            _ => Ok(()),
        }
    };
    let new =
        nixie.vhosts.iter().flat_map(|vhost| vhost.queues.iter().map(move |queue| (vhost, queue)));
    let checks = stream::iter(new.filter(is_new)).map(check).buffered(CHECKS_AT_ONCE);
    Ok(checks.try_collect().await?)
}

pub async fn queues(nixie: &Nixie) -> Result<Vec<Queue>> {
    Ok(nixie.store.read().await?.queues(now()).await?)
}

/// Everyone sees every queue's health, but counts only the messages of their own origins.
pub async fn queues_within(nixie: &Nixie, scope: &Scope) -> Result<Vec<Queue>> {
    let mut queues = queues(nixie).await?;
    if let Some(problem) = nixie.alarm.problem() {
        for queue in queues.iter_mut().filter(|queue| queue.health == Health::Capturing) {
            (queue.health, queue.problem) = (Health::Retrying, Some(problem.clone()));
        }
    }
    if scope.origins().is_some() {
        let counts = nixie.store.read().await?.origin_counts().await?;
        for queue in &mut queues {
            let own = counts
                .iter()
                .filter(|one| one.queue_id == queue.id && scope.has(one.origin.as_ref()));
            (queue.captured, queue.last_captured_at) = (own.map(|one| one.count).sum(), None);
        }
    }
    Ok(queues)
}

/// Gives a stopped queue one more try, at the cost of one more delivery of its first message.
pub async fn resume(nixie: &Nixie, actor: &str, id: QueueId) -> Result<()> {
    let mut writer = nixie.store.write().await?;
    let queue = writer.queues(now()).await?.into_iter().find(|queue| queue.id == id);
    let name = queue.ok_or(Error::NotFound("queue", id))?.name;
    if !Strikes(writer.strikes(id).await?).must_stop() {
        return Err(Error::Conflict(format!("Capture of {name:?} is not stopped.")));
    }
    writer.set_strikes(id, Strikes::LAST_CHANCE.0).await?;
    writer.set_health(id, Health::Retrying, None).await?;
    let summary = format!("Resumed the capture of {name}");
    writer.record(NewAuditEntry::new(actor, AuditAction::ResumeCapture, summary), now()).await?;
    Ok(writer.commit().await?)
}
