//! Stores one batch of deliveries. Each but a receipt becomes an open message: a real twin cannot be
//! told from a redelivery, and planning handles both.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use nixie_api::MessageId;

use super::{delivery::Delivery, derive::make_searchable, mirror::Mirror, origin};
use crate::{
    Result,
    access::SYSTEM_ACTOR,
    message::state::{AttemptState, Event},
    now,
    proofs::receipts,
    query::Sieve,
    runtime::off_the_runtime,
    store::{Arrival, NewMessage, Writer},
};

/// The commit waits for the sieve, and holds the writer meanwhile.
const SIFTING_TIME: Duration = Duration::from_millis(250);

/// Returns once they are committed, however long the database is down.
pub async fn store(mirror: &Mirror<'_>, mut deliveries: Vec<Delivery>) -> Result<()> {
    resolve_origins(mirror, &mut deliveries).await;
    let is_for_receipts = mirror.vhost.receipts.as_ref() == Some(&mirror.queue.queue);
    let (mut failures, mut receipts) = (Vec::new(), Vec::new());
    for delivery in deliveries {
        match receipts::named_by(&delivery.received, is_for_receipts) {
            Some(attempt) => receipts.push((attempt, delivery)),
            None => failures.push(delivery),
        }
    }

    let failures = Arc::new(failures);
    let (nixie, to_sift) = (mirror.nixie.clone(), failures.clone());
    // It is made on another core while the database takes the messages.
    let sieve = off_the_runtime(move || {
        let began = Instant::now();
        Arc::new(Sieve::of(&to_sift, |one| one.text(&nixie), || began.elapsed() < SIFTING_TIME))
    })
    .shared();
    mirror.nixie.insist(|| commit(mirror, &failures, &receipts, sieve.clone())).await
}

async fn resolve_origins(Mirror { nixie, vhost, queue, .. }: &Mirror<'_>, all: &mut [Delivery]) {
    let unresolved: Vec<_> =
        all.iter_mut().filter(|one| origin::needs_bindings(&one.facts)).collect();
    if !unresolved.is_empty()
        && let Some(topology) = vhost.topology(origin::FRESH).await.ok().or(vhost.last_topology())
    {
        unresolved.into_iter().for_each(|one| one.resolve_origin(nixie, queue, &topology));
    }
}

async fn commit(
    mirror: &Mirror<'_>,
    failures: &[Delivery],
    receipts: &[(String, Delivery)],
    sieve: impl Future<Output = Arc<Sieve>>,
) -> Result<()> {
    let nixie = mirror.nixie;
    let mut writer = nixie.write_under(mirror.lease).await?;
    let named: Vec<_> = receipts.iter().map(|(attempt, _)| attempt.as_str()).collect();
    let unknown = receipts::accept(nixie, &mut writer, SYSTEM_ACTOR, &named).await?;
    // One for another tool's retry is no failure, and still not ours to drop.
    let foreign = receipts.iter().filter(|(attempt, _)| unknown.contains(attempt.as_str()));
    let deliveries: Vec<_> = failures.iter().chain(foreign.map(|(_, delivery)| delivery)).collect();

    if !deliveries.is_empty() {
        let first_id = insert(mirror, &mut writer, &deliveries).await?;
        let foreign = first_id + failures.len() as i64..first_id + deliveries.len() as i64;
        writer.apply(Event::Proved, &Vec::from_iter(foreign)).await?;
        make_searchable(nixie, &mut writer, first_id, (!failures.is_empty()).then_some(sieve))
            .await?;
    }
    Ok(writer.commit().await?)
}

/// Returns the id of the first.
async fn insert(
    mirror: &Mirror<'_>,
    writer: &mut Writer,
    deliveries: &[&Delivery],
) -> Result<MessageId> {
    let named: Vec<_> = deliveries.iter().filter_map(|delivery| delivery.attempt()).collect();
    let attempts = writer.attempts(&named).await?;
    let attempts: HashMap<_, _> =
        attempts.iter().map(|attempt| (attempt.uuid(), attempt)).collect();

    let arrival = Arrival::new(mirror.id, mirror.vhost.host(), now());
    let (mut messages, mut died) = (Vec::new(), Vec::new());
    for delivery @ Delivery { received, facts, keys, .. } in deliveries {
        let named = delivery.attempt().and_then(|id| attempts.get(&id));
        let attempt = named.filter(|attempt| delivery.is_death_of(attempt, mirror.queue));
        // Otherwise its message may be on a later attempt, or this one may yet succeed.
        if let Some(attempt) = attempt
            && AttemptState::LIVE.contains(&attempt.state)
            && !facts.may_be_retrying
        {
            died.push(attempt.message_id);
        }
        let inherited_key = attempt.map(|attempt| attempt.captured_keys.dedup_key);
        messages.push(NewMessage {
            arrival,
            content: received,
            derived: keys.columns(mirror.queue, delivery.inner(), facts, inherited_key),
            parent: attempt.map(|attempt| (attempt.message_id, attempt.first_id)),
        });
    }
    let first_id = writer.insert_messages(&messages, Some(arrival.at)).await?;
    writer.count_captured(mirror.id, messages.len(), arrival.at).await?;
    // A replay that died again did no work: its message is closed and its claims are released.
    writer.apply(Event::DiedAgain, &died).await?;
    Ok(first_id)
}
