//! Decides which queues are mirrored, and keeps a task on each: those that the config names, those
//! that its patterns match, and those that an administrator started and did not stop.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use nixie_api::{Health, Queue, QueueId, Target};
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::mirror::Mirror;
use crate::{Nixie, Result, broker::Vhost, now, query::Pattern};

const POLL: Duration = Duration::from_secs(1);
/// How late a pattern may pick up a new queue.
const TOPOLOGY_TERM: Duration = Duration::from_secs(5);

/// Returns on shutdown, or if a queue's task panics.
pub async fn run(nixie: Arc<Nixie>) {
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::<QueueId, DropGuard>::new());
    for index in 0..nixie.vhosts.len() {
        tasks.spawn(watch_for_patterns(nixie.clone(), index));
    }
    loop {
        // The renewal of leases already reports a database that is down.
        if let Ok(wanted) = wanted(&nixie).await {
            running.retain(|id, _| wanted.contains_key(id));
            for (id, queue) in wanted {
                running.entry(id).or_insert_with(|| {
                    let stop = nixie.shutdown.child_token();
                    tasks.spawn(mirror(nixie.clone(), id, queue, stop.clone()));
                    stop.drop_guard()
                });
            }
        }
        if std::iter::from_fn(|| tasks.try_join_next()).any(|ended| ended.is_err())
            || !nixie.rest(POLL).await
        {
            break;
        }
    }
    nixie.shutdown.cancel();
    while tasks.join_next().await.is_some() {}
}

/// Registers the ones that are new.
pub async fn wanted(nixie: &Nixie) -> Result<HashMap<QueueId, Target>> {
    let mut reader = nixie.store.read().await?;
    let known = reader.queues(now()).await?;
    let hosts: HashMap<_, _> = reader.started_queues().await?.into_iter().collect();
    drop(reader);

    let started = known.iter().filter(|queue| {
        let vhost = nixie.vhost(&queue.broker, &queue.vhost);
        vhost.zip(hosts.get(&queue.id)).is_some_and(|(vhost, host)| vhost.is_vouched_for(host))
    });
    let mut wanted: HashMap<_, _> = started.map(|queue| (queue.id, queue.target())).collect();

    let mirrored = mirrored(&known);
    let known: HashMap<_, _> = known.iter().map(|queue| (queue.target(), queue)).collect();
    for queue in nixie.vhosts.iter().flat_map(|vhost| configured(vhost, &mirrored)) {
        let id = match known.get(&queue) {
            Some(Queue { picked: Some(false), .. }) => continue,
            Some(known) => known.id,
            None => {
                let mut writer = nixie.store.write().await?;
                let id = writer.register_queue(&queue).await?;
                writer.commit().await?;
                id
            }
        };
        wanted.insert(id, queue);
    }
    Ok(wanted)
}

/// Those that some replica holds now.
pub fn mirrored(known: &[Queue]) -> HashSet<Target> {
    known.iter().filter(|queue| queue.health != Health::Idle).map(Queue::target).collect()
}

pub fn configured(vhost: &Vhost, mirrored: &HashSet<Target>) -> Vec<Target> {
    let mut queues: Vec<_> = vhost.queues.iter().map(|name| vhost.queue(name)).collect();
    if let Some(topology) = vhost.last_topology() {
        let patterns: Vec<_> =
            vhost.patterns.iter().map(|pattern| Pattern::with_stars(pattern)).collect();
        let matching = topology
            .queues
            .keys()
            .filter(|name| patterns.iter().any(|pattern| pattern.matches(name)));
        let is_safe =
            |queue: &Target| topology.caution(&queue.queue, mirrored.contains(queue)).is_none();
        queues.extend(matching.map(|name| vhost.queue(name)).filter(is_safe));
    }
    queues
}

async fn watch_for_patterns(nixie: Arc<Nixie>, index: usize) {
    let (vhost, mut failing) = (&nixie.vhosts[index], false);
    while !vhost.patterns.is_empty() {
        let Some(fetched) = nixie.shutdown.run_until_cancelled(vhost.topology(POLL)).await else {
            return;
        };
        if let (Err(problem), false) = (&fetched, failing) {
            tracing::error!(
                vhost = vhost.name(),
                problem = problem.to_string(),
                "Cannot look for queues that match a pattern"
            );
        }
        failing = fetched.is_err();
        nixie.rest(TOPOLOGY_TERM).await;
    }
}

/// One replica captures a queue at a time, which keeps its order.
async fn mirror(nixie: Arc<Nixie>, id: QueueId, queue: Target, stop: CancellationToken) {
    let Some(vhost) = nixie.vhost(&queue.broker, &queue.vhost) else { return };
    while !stop.is_cancelled() {
        if let Ok(Some(lease)) = nixie.acquire(&format!("queue/{id}")).await {
            Mirror { nixie: &nixie, vhost, queue: &queue, id, lease: &lease, stop: &stop }
                .run()
                .await;
            // If this fails, it lapses.
            let _ = nixie.release(lease).await;
        }
        stop.run_until_cancelled(tokio::time::sleep(POLL)).await;
    }
}
