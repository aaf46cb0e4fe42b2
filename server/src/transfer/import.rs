//! Reads a whole file, and only then stores the messages of it that are not here yet.

use std::{
    collections::{HashMap, hash_map::Entry},
    io::{self, Read},
    sync::Arc,
    time::Duration,
};

use futures_util::TryFutureExt;
use nixie_api::{AuditAction, Imported, MessageId, Target};
use tokio::sync::mpsc;

use super::{Place, spool::Spool};
use crate::{
    Error, Nixie, Result,
    archive::{self, Letter},
    capture::{
        Delivery,
        derive::{edited_order_key, make_searchable},
    },
    frameworks::BUILT_PREFIX,
    message::{dedup::scoped, digest::Digest},
    now,
    operations::words::messages,
    query::Sieve,
    runtime::off_the_runtime,
    store::{Arrival, Known, NewAuditEntry, NewImport, NewMessage, NewRevision, Writer},
    topology::Topology,
};

pub const MAX_FILE_BYTES: usize = 64 << 30;

type OrSentence<T> = std::result::Result<T, String>;

/// A letter, with what capture would have read from it. Its content has moved into the delivery.
struct Parcel {
    letter: Letter,
    queue: Target,
    broker_host: String,
    delivery: Delivery,
}

pub async fn import(
    nixie: Arc<Nixie>,
    actor: String,
    place: Place,
    file: impl Read + Send + 'static,
) -> Result<Imported> {
    place.check(&nixie).map_err(Error::Invalid)?;
    let (spool, report, place, needs_bindings) = {
        let nixie = nixie.clone();
        off_the_runtime(move || {
            let mut file = file.take(MAX_FILE_BYTES as u64);
            let read = read_all(&nixie, &place, &mut file);
            // A client that is still sending would see a broken connection in place of the reason.
            let _ = io::copy(&mut file, &mut io::sink());
            let read =
                if file.limit() == 0 { Err("A file takes at most 64 GiB.".into()) } else { read };
            read.map(|(spool, report, needs_bindings)| (spool, report, place, needs_bindings))
        })
    }
    .await
    .map_err(|problem| Error::Invalid(format!("{problem} Nothing was imported.")))?;

    let topology = match place.vhost(&nixie) {
        Ok(vhost) if needs_bindings => vhost.topology(Duration::ZERO).await.ok(),
        _ => None,
    };
    // It goes on if the client hangs up.
    tokio::spawn(store_all(nixie, actor, place, topology, spool, report))
        .unwrap_or_else(|_| Err(Error::Interrupted))
        .await
}

/// Also says whether any message has no origin from an earlier capture.
fn read_all(nixie: &Nixie, place: &Place, file: impl Read) -> OrSentence<(Spool, Imported, bool)> {
    let (mut spool, mut needs_bindings) = (Spool::new().map_err(cannot_spool)?, false);
    let report = archive::read(file, |letter| {
        place.queue(nixie, letter.capture.as_ref())?;
        needs_bindings |= letter.capture.is_none();
        spool.push(letter).map_err(cannot_spool)
    })?;
    Ok((spool, report, needs_bindings))
}

fn cannot_spool(error: io::Error) -> String {
    format!("The server cannot hold the file in its folder for temporary files ({error}).")
}

async fn store_all(
    nixie: Arc<Nixie>,
    actor: String,
    place: Place,
    topology: Option<Arc<Topology>>,
    spool: Spool,
    mut report: Imported,
) -> Result<Imported> {
    let summary =
        format!("Imported a file of {}, but for those that were here", messages(spool.count));
    let (sender, mut batches) = mpsc::channel(1);
    let reading = off_the_runtime({
        let nixie = nixie.clone();
        move || {
            for batch in spool.batches().map_err(cannot_spool)? {
                let parcel = |letter| Parcel::new(&nixie, &place, topology.as_deref(), letter);
                let parcels: Vec<_> = batch
                    .map_err(cannot_spool)?
                    .into_iter()
                    .map(parcel)
                    .collect::<OrSentence<_>>()?;
                let sieve = Sieve::of(&parcels, |parcel| parcel.delivery.text(&nixie), || true);
                if sender.blocking_send((parcels, sieve)).is_err() {
                    break;
                }
            }
            Ok(())
        }
    });

    let (mut audit_id, mut newest) = (None, None);
    while let Some((parcels, sieve)) = batches.recv().await {
        let mut writer = write_after(&nixie, newest).await?;
        let Sorted { new, sent_since, mut here } = sort(&mut writer, &parcels).await?;
        if !new.is_empty() || !sent_since.is_empty() {
            let audit_id = match audit_id {
                Some(id) => id,
                None => {
                    let entry = NewAuditEntry::new(&actor, AuditAction::Import, &summary);
                    writer.record(entry, now()).await?;
                    *audit_id.insert(writer.last_audit_id().await?)
                }
            };
            let first_id = insert(&mut writer, &new, &mut here).await?;
            let imports = Vec::from_iter((first_id..).zip(&new).map(|(id, one)| one.import(id)));
            let noted = Vec::from_iter(sent_since.iter().map(|(id, one)| one.import(*id)));
            writer.insert_imports(audit_id, &imports, &noted).await?;
            insert_revisions(&nixie, &mut writer, first_id, &new).await?;
            let sieve = (new.len() == parcels.len()).then_some(async { &sieve });
            make_searchable(&nixie, &mut writer, first_id, sieve).await?;
            newest = imports.last().map(|last| (last.message_id, *last.uid)).or(newest);
        }
        // Only the loss of a new message would show.
        if new.is_empty() {
            writer.commit().await?
        } else {
            writer.commit_lazily().await?
        }
        let is_adrift =
            |Parcel { queue, .. }: &&&Parcel| nixie.vhost(&queue.broker, &queue.vhost).is_none();
        report.unconfigured += new.iter().filter(is_adrift).count() as i64;
        report.added += new.len() as i64;
        report.known += (parcels.len() - new.len()) as i64;
        report.sent_since += sent_since.len() as i64;
    }
    write_after(&nixie, newest).await?.flush().await?;
    reading.await.map_err(Error::Conflict)?;
    Ok(report)
}

/// A crash of the database loses the newest lazy commits, so while the last message is there, all are.
async fn write_after(nixie: &Nixie, newest: Option<(MessageId, Digest)>) -> Result<Writer> {
    let mut writer = nixie.store.write().await?;
    match newest {
        Some((id, uid)) if !writer.has_imported(id, &uid).await? => Err(Error::Conflict(
            "The database restarted during the import, and lost a part of it. Import the file again.".into(),
        )),
        _ => Ok(writer),
    }
}

impl Parcel {
    fn new(
        nixie: &Nixie,
        place: &Place,
        topology: Option<&Topology>,
        mut letter: Letter,
    ) -> OrSentence<Self> {
        let (queue, broker_host) = place.queue(nixie, letter.capture.as_ref())?;
        let mut delivery = Delivery::read(nixie, &queue, std::mem::take(&mut letter.received));
        match (&letter.capture, topology) {
            (Some(told), _) => {
                delivery.recall_origin(nixie, &queue, told.origin.as_ref(), &told.routing_key)
            }
            (None, Some(topology)) => delivery.resolve_origin(nixie, &queue, topology),
            (None, None) => {}
        }
        // For another queue it is another message, so a wrong flag can be put right.
        if letter.capture.as_ref().is_none_or(|told| told.queue != queue) {
            (letter.uid, letter.previous_uid) =
                (scoped(&letter.uid, &queue), letter.previous_uid.map(|uid| scoped(&uid, &queue)));
        }
        for note in letter.revisions.iter_mut().filter_map(|revision| revision.note.as_mut()) {
            *note = nixie.mask.text(note).into();
        }
        Ok(Self { letter, queue, broker_host, delivery })
    }

    fn import(&self, message_id: MessageId) -> NewImport<'_> {
        let Letter { ref uid, may_have_been_sent, fidelity, .. } = self.letter;
        NewImport { message_id, uid, may_have_been_sent, fidelity }
    }
}

/// By uid.
type Here = HashMap<Digest, Option<Known>>;

struct Sorted<'a> {
    new: Vec<&'a Parcel>,
    /// Those that are here as unsent, and that the file shows otherwise.
    sent_since: Vec<(MessageId, &'a Parcel)>,
    /// With the earlier deaths of the new ones.
    here: Here,
}

async fn sort<'a>(writer: &mut Writer, parcels: &'a [Parcel]) -> Result<Sorted<'a>> {
    let uids =
        parcels.iter().flat_map(|Parcel { letter, .. }| [Some(letter.uid), letter.previous_uid]);
    let here = writer.known(&Vec::from_iter(uids.flatten())).await?;
    // A file may hold a message twice, and then the one that knows of its sending counts.
    let mut chosen = HashMap::<_, &Parcel>::new();
    for parcel in parcels {
        let kept = chosen.entry(parcel.letter.uid).or_insert(parcel);
        if parcel.letter.may_have_been_sent {
            *kept = parcel;
        }
    }
    let (mut new, mut sent_since) = (Vec::new(), Vec::new());
    for parcel in parcels.iter().filter_map(|parcel| chosen.remove(&parcel.letter.uid)) {
        match here.get(&parcel.letter.uid) {
            None => new.push(parcel),
            Some(Some(known)) if parcel.letter.may_have_been_sent => {
                sent_since.push((known.id, parcel))
            }
            Some(_) => {}
        }
    }
    let unsent = writer.unsent(&Vec::from_iter(sent_since.iter().map(|(id, _)| *id))).await?;
    sent_since.retain(|(id, _)| unsent.contains(id));
    Ok(Sorted { new, sent_since, here })
}

/// Returns the id of the first.
async fn insert(writer: &mut Writer, parcels: &[&Parcel], here: &mut Here) -> Result<MessageId> {
    let (mut queues, mut messages, now) = (HashMap::new(), Vec::new(), now());
    for (id, Parcel { letter, queue, broker_host, delivery }) in
        (writer.last_message_id().await? + 1..).zip(parcels)
    {
        let queue_id = match queues.entry(queue) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) if queue.queue.starts_with(BUILT_PREFIX) => {
                *new.insert(writer.register_source(queue).await?)
            }
            Entry::Vacant(new) => *new.insert(writer.register_queue(queue).await?),
        };
        let parent = letter.previous_uid.and_then(|uid| *here.get(&uid)?);
        let derived = delivery.keys.columns(
            queue,
            delivery.inner(),
            &delivery.facts,
            parent.map(|parent| parent.dedup_key),
        );
        let first_id = parent.map_or(id, |parent| parent.first_id);
        here.insert(letter.uid, Some(Known { id, first_id, dedup_key: derived.dedup_key }));
        let at = letter.capture.as_ref().map_or(now, |told| told.at);
        messages.push(NewMessage {
            arrival: Arrival {
                queue_id,
                broker_host,
                at,
                state: letter.state,
                closed_at: letter.closed_at,
            },
            content: &delivery.received,
            derived,
            parent: parent.map(|parent| (parent.id, parent.first_id)),
        });
    }
    Ok(writer.insert_messages(&messages, None).await?)
}

async fn insert_revisions(
    nixie: &Nixie,
    writer: &mut Writer,
    first_id: MessageId,
    parcels: &[&Parcel],
) -> Result<()> {
    let mut edited = Vec::from_iter((first_id..).zip(parcels));
    for index in 0.. {
        edited.retain(|(_, parcel)| index < parcel.letter.revisions.len());
        if edited.is_empty() {
            break;
        }
        let (mut revisions, mut order_keys) = (Vec::new(), Vec::new());
        for (id, Parcel { letter, queue, delivery, .. }) in &edited {
            let archive::Revision { actor, note, at, content } = &letter.revisions[index];
            let (actor, note) = (actor.as_deref(), note.as_deref());
            revisions.push(NewRevision {
                message_id: *id,
                number: index as i64 + 1,
                content,
                actor,
                note,
                at: *at,
            });
            let key = edited_order_key(nixie, queue, delivery.facts.origin.as_ref(), content);
            order_keys.extend(key.map(|key| (*id, key)));
        }
        writer.insert_revisions(&revisions).await?;
        writer.set_order_keys(&order_keys).await?;
    }
    Ok(())
}
