//! Stores one batch of deliveries. Each becomes an open message: a real twin cannot be told from a
//! redelivery, and planning handles both.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use nixie_api::Target;
use uuid::Uuid;

use super::{derive::derive, mirror::Mirror, origin};
use crate::{
    Result, frameworks,
    message::{Content, facts::Facts, outgoing::ATTEMPT_HEADER, state::Event},
    nixie::{insist, off_the_runtime},
    now,
    query::{Sieve, Text},
    store::{Attempt, NewMessage},
};

/// The commit waits for the sieve, and holds the writer meanwhile.
const SIFTING_TIME: Duration = Duration::from_millis(250);

struct Delivery {
    received: Content,
    /// The message inside, if it is a framework's report.
    unwrapped: Option<Content>,
    facts: Facts,
}

impl Delivery {
    fn inner(&self) -> &Content {
        self.unwrapped.as_ref().unwrap_or(&self.received)
    }

    /// The attempt that it says it comes from.
    fn attempt(&self) -> Option<Uuid> {
        self.inner().envelope.headers.text(ATTEMPT_HEADER)?.parse().ok()
    }
}

/// Returns once they are committed, however long the database is down.
pub async fn store(mirror: &Mirror<'_>, received: Vec<Content>) -> Result<()> {
    let deliveries = Arc::new(read(mirror, received).await);
    let (nixie, to_sift) = (mirror.nixie.clone(), deliveries.clone());
    // It is made on another core while the database takes the messages.
    let sieve = off_the_runtime(move || {
        let texts = to_sift.iter().map(|delivery| {
            let Facts { message_id, failure, .. } = &delivery.facts;
            Text::new(delivery.inner(), message_id, failure, &nixie.decoder)
        });
        let began = Instant::now();
        Arc::new(Sieve::of(texts, || began.elapsed() < SIFTING_TIME))
    })
    .shared();
    insist(|| commit(mirror, &deliveries, sieve.clone())).await
}

async fn read(mirror: &Mirror<'_>, received: Vec<Content>) -> Vec<Delivery> {
    let queue = &mirror.queue.queue;
    let read = |received| {
        let unwrapped = frameworks::unwrap(&received);
        let facts = mirror.nixie.frameworks.read(unwrapped.as_ref().unwrap_or(&received), queue);
        Delivery { received, unwrapped, facts }
    };
    let mut all: Vec<_> = received.into_iter().map(read).collect();
    if all.iter().any(|one| origin::needs_bindings(&one.facts))
        && let Some(topology) =
            mirror.vhost.topology(origin::FRESH).await.ok().or(mirror.vhost.last_topology())
    {
        all.iter_mut().for_each(|one| origin::resolve(&mut one.facts, &topology, queue));
    }
    all
}

async fn commit(
    mirror: &Mirror<'_>,
    deliveries: &[Delivery],
    sieve: impl Future<Output = Arc<Sieve>>,
) -> Result<()> {
    let Mirror { nixie, queue, .. } = mirror;
    let mut writer = nixie.write_under(mirror.lease).await?;
    let named: Vec<_> = deliveries.iter().filter_map(Delivery::attempt).collect();
    let attempts = if named.is_empty() { Vec::new() } else { writer.attempts(&named).await? };
    let attempts: HashMap<_, _> =
        attempts.iter().map(|attempt| (Uuid::from_bytes(attempt.id), attempt)).collect();

    let (mut messages, mut died) = (Vec::new(), Vec::new());
    for delivery in deliveries {
        let named = delivery.attempt().and_then(|id| attempts.get(&id));
        let attempt = named.filter(|attempt| is_death_of(attempt, delivery, queue));
        // Otherwise its message may be on a later attempt, or this one may yet succeed.
        let is_final = |attempt: &&&Attempt| {
            !attempt.state.releases_claims() && !delivery.facts.may_be_retrying
        };
        died.extend(attempt.filter(is_final).map(|attempt| attempt.message_id));
        let inherited_key = attempt.map(|attempt| attempt.dedup_key);
        messages.push(NewMessage {
            content: &delivery.received,
            derived: derive(queue, delivery.inner(), &delivery.facts, inherited_key),
            previous_id: attempt.map(|attempt| attempt.message_id),
        });
    }
    let first_id = writer.insert_messages(mirror.id, mirror.vhost.host(), &messages, now()).await?;
    // A replay that died again did no work: its message is closed and its claims are released.
    writer.apply(Event::DiedAgain, &died).await?;
    if nixie.has_current_rules(&mut writer).await? {
        writer.insert_sieve(first_id, &*sieve.await).await?;
    } else {
        writer.rebuild_from(first_id).await?;
    }
    Ok(writer.commit().await?)
}

/// Consumers copy headers onto the messages that they publish, so the attempt's id is not enough.
fn is_death_of(attempt: &Attempt, delivery: &Delivery, queue: &Target) -> bool {
    (&attempt.broker, &attempt.vhost) == (&queue.broker, &queue.vhost)
        && delivery.facts.origin.as_ref() == Some(&attempt.target)
        && delivery.facts.dedup_key(&delivery.inner().body) == attempt.sent_key
}
