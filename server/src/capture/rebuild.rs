//! Reads every message again when an upgrade or the config has changed the rules for that.

use std::{collections::HashMap, sync::Arc};

use nixie_api::{Message, MessageId, Target};
use tracing::{error, info};
use uuid::Uuid;

use super::{derive::derive, origin};
use crate::{
    Error, Nixie, Result,
    message::{Content, digest::digest, facts::Facts},
    search::indexer,
    store::{BATCH, Derivation, HELD_BYTES, Lease, Reader, Writer},
};

/// Call it before anything is captured or searched.
pub async fn adopt_rules(nixie: &Nixie) -> Result<()> {
    let mut writer = nixie.store.write().await?;
    if !nixie.has_current_rules(&mut writer).await? {
        let rebuilt_through = (writer.last_message_id().await? > 0).then_some(0);
        writer.set_derivation(&Derivation { rules: Some(nixie.rules), rebuilt_through }).await?;
        writer.restart_index_unless_made_by(&nixie.rules).await?;
        rekey_groups(nixie, &mut writer).await?;
    }
    Ok(writer.commit().await?)
}

/// Each group takes the new key of its latest message, and so keeps its id, note and owner.
async fn rekey_groups(nixie: &Nixie, writer: &mut Writer) -> Result<()> {
    let groups = writer.group_keys().await?;
    let mut latest: Vec<_> = groups.iter().map(|group| group.latest_id).collect();
    latest.sort_unstable();
    let mut keys = HashMap::new();
    while keys.len() < latest.len() {
        let left = &latest[keys.len()..];
        let read = read_again(nixie, writer, &left[..left.len().min(BATCH)]).await?;
        keys.extend(read.iter().map(|(message, _, facts)| {
            (message.id, facts.group_key(&message.broker, &message.vhost))
        }));
    }

    let (same, changed): (Vec<_>, Vec<_>) =
        groups.iter().partition(|group| keys[&group.latest_id] == group.key);
    let mut holders: HashMap<_, _> = same.iter().map(|group| (group.key, group.id)).collect();
    for group in changed {
        let key = keys[&group.latest_id];
        match *holders.entry(key).or_insert(group.id) {
            holder if holder != group.id => writer.hand_over_annotation(group.id, holder).await?,
            _ => writer.rekey_group(group.id, &key, &digest(&[Uuid::now_v7().as_bytes()])).await?,
        }
    }
    Ok(())
}

/// The columns come first, since the word index is made from them.
pub async fn run(nixie: Arc<Nixie>) {
    let work = async |lease| {
        let worked = async {
            rebuild(&nixie, &lease).await?;
            indexer::keep_up(&nixie, &lease).await
        };
        if let Err(Error::Store(error)) = worked.await {
            error!(error = error.to_string(), "Cannot update what is derived; trying again");
        }
    };
    nixie.whenever_leased("derived", &nixie.shutdown, work).await;
}

async fn rebuild(nixie: &Nixie, lease: &Lease) -> Result<()> {
    while !nixie.shutdown.is_cancelled() {
        let mut reader = nixie.store.read().await?;
        if !nixie.has_current_rules(&mut reader).await? {
            return Err(Error::Interrupted);
        }
        let Some(through) = reader.derivation().await?.rebuilt_through else { return Ok(()) };
        if through == 0 {
            info!("Reading every message again, as the version or the config has changed");
        }
        let ids = reader.ids_after(through).await?;
        let read = read_again(nixie, &mut reader, &ids).await?;
        let inherited_keys = reader.inherited_keys(&ids).await?;
        drop(reader);

        let derived = read.iter().map(|(message, content, facts)| {
            let Message { id, broker, vhost, queue, .. } = message.clone();
            let queue = Target { broker, vhost, queue };
            (message, derive(&queue, content, facts, inherited_keys.get(&id).copied()))
        });
        let derived: Vec<_> = derived.collect();
        let is_last = ids.len() < BATCH && read.len() == ids.len();
        let rebuilt_through = derived.last().filter(|_| !is_last).map(|(last, _)| last.id);

        let mut writer = nixie.write_under(lease).await?;
        let derivation = writer.derivation().await?;
        if (derivation.rules, derivation.rebuilt_through) == (Some(nixie.rules), Some(through)) {
            writer.rederive(&derived).await?;
            writer.set_derivation(&Derivation { rebuilt_through, ..derivation }).await?;
            writer.commit().await?;
        }
    }
    Err(Error::Interrupted)
}

/// As many of the messages as fit in memory, from the first on. The ids are in order.
async fn read_again(
    nixie: &Nixie,
    reader: &mut Reader,
    ids: &[MessageId],
) -> Result<Vec<(Message, Content, Facts)>> {
    let originals: Vec<_> = ids.iter().map(|id| (*id, 0)).collect();
    let contents = reader.first_contents(&originals, HELD_BYTES).await?;
    let messages = reader.messages(&ids[..contents.len()]).await?;
    let read = |(message, content): (Message, Content)| {
        let mut facts = nixie.frameworks.read(&content, &message.queue);
        origin::recall(&mut facts, &message);
        (message, content, facts)
    };
    Ok(messages.into_iter().zip(contents).map(read).collect())
}
