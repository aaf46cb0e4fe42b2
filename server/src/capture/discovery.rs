//! Offers a broker's dead-letter queues, for an administrator to start or stop mirroring.

use std::time::Duration;

use nixie_api::{AuditAction, Discovery, FoundQueue, QueueId, Target};

use super::{queues, roster};
use crate::{
    Error, Nixie, Result, now,
    store::{NewAuditEntry, Pick, Writer},
};

pub async fn discover(nixie: &Nixie) -> Result<Discovery> {
    let mirrored = roster::mirrored(&queues(nixie).await?);
    let mut discovery = Discovery::default();
    for vhost in &nixie.vhosts {
        let topology = match vhost.topology(Duration::ZERO).await {
            Ok(topology) => topology,
            Err(problem) => {
                discovery.problems.push(format!("{}, {}: {problem}", vhost.broker, vhost.name()));
                continue;
            }
        };
        for (name, shape) in
            topology.queues.iter().filter(|(name, _)| topology.may_be_picked(name, &vhost.patterns))
        {
            let queue = vhost.queue(name);
            let mirrored = mirrored.contains(&queue);
            let caution = topology.caution(name, mirrored).map(String::from);
            discovery.items.push(FoundQueue {
                queue,
                depth: shape.depth,
                feeders: topology.feeders(name).into(),
                mirrored,
                caution,
            });
        }
    }
    Ok(discovery)
}

/// Takes a queue that discovery offers, or one that was mirrored before.
pub async fn start(nixie: &Nixie, actor: &str, queue: &Target) -> Result<()> {
    let (name, refuse) = (&queue.queue, |why: String| Err(Error::Invalid(why)));
    let Some(vhost) = nixie.vhost(&queue.broker, &queue.vhost) else {
        return refuse(format!(
            "No broker {:?} with the virtual host {:?} is configured.",
            queue.broker, queue.vhost
        ));
    };
    let is_known = nixie.store.read().await?.queue_id(queue).await?.is_some();
    match vhost.topology(Duration::ZERO).await {
        _ if vhost.queues.contains(name) => {}
        Ok(topology) if topology.is_in_retry_loop(name) => {
            return refuse(format!(
                "{name:?} is part of a retry loop. Emptying it would stop its messages being tried again."
            ));
        }
        Ok(topology) if is_known || topology.may_be_picked(name, &vhost.patterns) => {}
        Ok(_) => {
            return refuse(format!(
                "There is no dead-letter queue {name:?}. To mirror any other queue, name it with --queue."
            ));
        }
        Err(problem) => return refuse(problem.to_string()),
    }
    // A queue that the config covers must still stop when it is taken out of the config.
    let is_configured = roster::configured(vhost, &[queue.clone()].into()).contains(queue);
    let pick =
        if is_configured { Pick::AsConfigured } else { Pick::Started { host: vhost.host() } };
    let mut writer = nixie.store.write().await?;
    let id = writer.register_queue(queue).await?;
    commit_pick(writer, actor, id, pick).await
}

/// It stays stopped, whatever the config says, until someone starts it.
pub async fn stop(nixie: &Nixie, actor: &str, id: QueueId) -> Result<()> {
    commit_pick(nixie.store.write().await?, actor, id, Pick::Stopped).await
}

async fn commit_pick(mut writer: Writer, actor: &str, id: QueueId, pick: Pick<'_>) -> Result<()> {
    let (action, verb) = match pick {
        Pick::Started { .. } | Pick::AsConfigured => (AuditAction::StartCapture, "Started"),
        Pick::Stopped => (AuditAction::StopCapture, "Stopped"),
    };
    let name = writer.pick_queue(id, pick).await?.ok_or(Error::NotFound("queue", id))?;
    let entry = NewAuditEntry::new(actor, action, format!("{verb} mirroring {name}"));
    writer.record(entry, now()).await?;
    Ok(writer.commit().await?)
}
