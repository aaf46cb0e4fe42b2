//! Reads every message again when an upgrade or the config has changed the rules for that.

use std::{collections::HashMap, sync::Arc, time::Duration};

use nixie_api::{Message, MessageId};
use tracing::info;
use uuid::Uuid;

use super::{
    derive::{Keys, edited_order_key},
    origin,
};
use crate::{
    Error, Nixie, Result, claims, leases,
    message::{
        Content,
        digest::{Digest, digest},
        facts::Facts,
    },
    now,
    search::indexer,
    store::{BATCH, Candidate, Derivation, GroupKey, HELD_BYTES, Lease, Reader, Version, Writer},
};

/// Call it before anything is captured or searched.
pub async fn adopt_rules(nixie: &Nixie) -> Result<()> {
    let mut writer = nixie.store.write().await?;
    if !nixie.has_current_rules(&mut writer).await? {
        let rebuilt_through = (writer.last_message_id().await? > 0).then_some(0);
        writer.set_derivation(&Derivation { rules: Some(nixie.rules), rebuilt_through }).await?;
        writer.restart_index().await?;
        rekey_groups(nixie, &mut writer).await?;
    }
    Ok(writer.commit().await?)
}

/// Each group takes the new key of its latest message, and so keeps its id, note and owner.
async fn rekey_groups(nixie: &Nixie, writer: &mut Writer) -> Result<()> {
    let groups = writer.group_keys().await?;
    let mut latest: Vec<_> = groups.iter().filter_map(|group| group.latest_id).collect();
    latest.sort_unstable();
    let mut keys = HashMap::new();
    while keys.len() < latest.len() {
        let left = &latest[keys.len()..];
        for (message, content, facts) in
            read_again(nixie, writer, &left[..left.len().min(BATCH)]).await?
        {
            writer.narrow_group(message.group_id, facts.failed_by(message.captured_at)).await?;
            keys.insert(
                message.group_id,
                Keys::of(nixie, &message.captured_from(), &content, &facts).group,
            );
        }
    }

    let is_same = |group: &&GroupKey| keys.get(&group.id).is_none_or(|key| *key == group.key);
    let (same, changed): (Vec<_>, Vec<_>) = groups.iter().partition(is_same);
    let mut holders: HashMap<_, _> = same.iter().map(|group| (group.key, group.id)).collect();
    for group in changed {
        let key = keys[&group.id];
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
            while !nixie.shutdown.is_cancelled() {
                rebuild(&nixie, &lease).await?;
                indexer::keep_up(&nixie, &lease).await?;
            }
            Ok(())
        };
        if let Err(error) = worked.await {
            nixie.report(&error);
        }
    };
    let lease = lease_name(&nixie.rules);
    tokio::join!(nixie.whenever_leased(&lease, &nixie.shutdown, work), outlast_other_rules(&nixie));
}

/// Some live replica with those rules holds it.
fn lease_name(rules: &Digest) -> String {
    format!("rules/{}", hex::encode(rules))
}

/// A replica that brought other rules may be withdrawn. Ours then count again.
async fn outlast_other_rules(nixie: &Nixie) {
    let are_abandoned = async || {
        let mut reader = nixie.store.read().await?;
        let rules = reader.derivation().await?.rules.unwrap_or_default();
        let is_held = reader.is_held_by_another(&lease_name(&rules), &nixie.replica, now()).await?;
        Result::Ok(rules != nixie.rules && !is_held)
    };
    let mut abandoned_for = 0;
    while nixie.rest(Duration::from_secs(1)).await {
        abandoned_for = if are_abandoned().await.unwrap_or(false) { abandoned_for + 1 } else { 0 };
        if abandoned_for > leases::TERM.as_secs() {
            // If this fails, it is tried again.
            let _ = adopt_rules(nixie).await;
        }
    }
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

        let keys = Vec::from_iter(read.iter().map(|(message, content, facts)| {
            Keys::of(nixie, &message.captured_from(), content, facts)
        }));
        let derived = read.iter().zip(&keys).map(|((message, content, facts), keys)| {
            (
                message,
                keys.columns(
                    &message.captured_from(),
                    content,
                    facts,
                    inherited_keys.get(&message.id).copied(),
                ),
            )
        });
        let derived: Vec<_> = derived.collect();
        let reached = derived.last().map(|(last, _)| last.id);

        let mut writer = nixie.write_under(lease).await?;
        let derivation = writer.derivation().await?;
        if (derivation.rules, derivation.rebuilt_through) == (Some(nixie.rules), Some(through)) {
            writer.rederive(&derived).await?;
            if nixie.origins.have_ordering_keys() {
                follow_edits(nixie, &mut writer, &ids[..derived.len()]).await?;
            }
            let attempts = writer.attempts_of(&ids[..derived.len()]).await?;
            claims::backfill(nixie, &mut writer, attempts).await?;
            let newest = writer.last_message_id().await?;
            let rebuilt_through = reached.filter(|reached| *reached < newest);
            writer.set_derivation(&Derivation { rebuilt_through, ..derivation }).await?;
            writer.commit().await?;
        }
    }
    Err(Error::Interrupted)
}

async fn follow_edits(nixie: &Nixie, writer: &mut Writer, ids: &[MessageId]) -> Result<()> {
    let edited = writer.standings(ids).await?.into_iter().filter(|one| one.revision > 0);
    let mut edited: Vec<_> = edited.map(|one| one.id).collect();
    while !edited.is_empty() {
        let (taken, current) = writer.candidates(&edited, Version::Current).await?;
        let key = |one: &Candidate| {
            Some((
                one.id,
                edited_order_key(nixie, &one.captured_from, one.origin.as_ref(), &one.content)?,
            ))
        };
        writer.set_order_keys(&Vec::from_iter(current.iter().filter_map(key))).await?;
        edited.drain(..taken);
    }
    Ok(())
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
        origin::recall(&mut facts, message.origin.as_ref(), &message.routing_key);
        (message, content, facts)
    };
    Ok(messages.into_iter().zip(contents).map(read).collect())
}
