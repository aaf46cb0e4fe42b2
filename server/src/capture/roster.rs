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
use crate::{Nixie, Result, broker::Vhost, now, topology::Topology};

const POLL: Duration = Duration::from_secs(1);
/// How late we may learn of a new queue, or that a picked one has joined a retry loop.
const TOPOLOGY_TERM: Duration = Duration::from_secs(5);

/// Returns on shutdown, or if a queue's task panics.
pub async fn run(nixie: Arc<Nixie>) {
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::<QueueId, DropGuard>::new());
    for index in 0..nixie.vhosts.len() {
        tasks.spawn(watch_topology(nixie.clone(), index));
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
        vhost.zip(hosts.get(&queue.id)).is_some_and(|(vhost, host)| {
            let is_waiting_room = |topology: Arc<Topology>| topology.is_in_retry_loop(&queue.name);
            vhost.is_vouched_for(host) && !vhost.last_topology().is_some_and(is_waiting_room)
        })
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
        let matching = topology
            .queues
            .keys()
            .filter(|name| vhost.patterns.iter().any(|pattern| pattern.matches(name)));
        let is_safe =
            |queue: &Target| topology.caution(&queue.queue, mirrored.contains(queue)).is_none();
        queues.extend(matching.map(|name| vhost.queue(name)).filter(is_safe));
    }
    queues
}

async fn watch_topology(nixie: Arc<Nixie>, index: usize) {
    let (vhost, mut failing) = (&nixie.vhosts[index], false);
    while !nixie.shutdown.is_cancelled() {
        // On a large broker it is a heavy request, and named queues do not need it.
        let picked = async { nixie.store.read().await?.started_queues().await };
        if vhost.patterns.is_empty() && !picked.await.is_ok_and(|picked| !picked.is_empty()) {
            nixie.rest(TOPOLOGY_TERM).await;
            continue;
        }
        let Some(fetched) = nixie.shutdown.run_until_cancelled(vhost.topology(POLL)).await else {
            return;
        };
        if let (Err(problem), false) = (&fetched, failing)
            && vhost.has_management()
        {
            tracing::error!(
                vhost = vhost.name(),
                problem = problem.to_string(),
                "Cannot look at the broker's queues"
            );
        }
        failing = fetched.is_err();
        nixie.rest(TOPOLOGY_TERM).await;
    }
}

/// One replica captures a queue at a time, which keeps its order.
async fn mirror(nixie: Arc<Nixie>, id: QueueId, queue: Target, stop: CancellationToken) {
    let Some(vhost) = nixie.vhost(&queue.broker, &queue.vhost) else { return };
    let (nixie, queue, stop) = (&nixie, &queue, &stop);
    let run = async |lease| Mirror { nixie, vhost, queue, id, lease: &lease, stop }.run().await;
    nixie.whenever_leased(&format!("queue/{id}"), stop, run).await;
}
