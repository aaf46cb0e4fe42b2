//! Stores one batch of deliveries. Each becomes an open message: a real twin cannot be told from a
//! redelivery, and planning handles both.

use std::collections::HashMap;

use nixie_api::Target;
use uuid::Uuid;

use super::{mirror::Mirror, origin};
use crate::{
    Result, frameworks,
    message::{
        Content, dedup, digest::Digest, facts::Facts, outgoing::ATTEMPT_HEADER, state::Event,
    },
    now,
    store::{Attempt, NewMessage, Writer},
};

/// What is read from a delivery.
pub struct Described {
    facts: Facts,
    dedup_key: Digest,
    /// The attempt that it says it comes from.
    attempt: Option<Uuid>,
}

pub async fn describe(mirror: &Mirror<'_>, deliveries: &[Content]) -> Vec<Described> {
    let queue = &mirror.queue.queue;
    let describe = |content| {
        let unwrapped = frameworks::unwrap(content);
        let inner = unwrapped.as_ref().unwrap_or(content);
        let facts = mirror.nixie.frameworks.read(inner, queue);
        let attempt = inner.envelope.headers.text(ATTEMPT_HEADER).and_then(|id| id.parse().ok());
        Described { dedup_key: facts.dedup_key(&inner.body), facts, attempt }
    };
    let mut all: Vec<_> = deliveries.iter().map(describe).collect();
    if all.iter().any(|one| origin::needs_bindings(&one.facts))
        && let Ok(topology) = mirror.vhost.topology(origin::FRESH).await
    {
        all.iter_mut().for_each(|one| origin::resolve(&mut one.facts, &topology, queue));
    }
    all
}

pub async fn commit(
    mirror: &Mirror<'_>,
    deliveries: &[Content],
    described: &[Described],
) -> Result<()> {
    let queue = mirror.queue;
    let mut messages: Vec<_> = (deliveries.iter().zip(described))
        .map(|(content, Described { facts, dedup_key, .. })| NewMessage {
            content,
            facts,
            dedup_key: *dedup_key,
            twin_key: twin_key(dedup_key, facts, queue),
            group_key: facts.group_key(&queue.broker, &queue.vhost),
            previous_id: None,
        })
        .collect();
    let attempts: Vec<_> = described.iter().map(|one| one.attempt).collect();
    let mut writer = mirror.nixie.write_under(mirror.lease).await?;
    link_second_deaths(&mut writer, queue, &mut messages, &attempts).await?;
    writer.insert_messages(mirror.id, mirror.vhost.host(), &messages, now()).await?;
    Ok(writer.commit().await?)
}

fn twin_key(dedup_key: &Digest, facts: &Facts, queue: &Target) -> Digest {
    dedup::scoped(
        dedup_key,
        &Target { queue: facts.origin.clone().unwrap_or_default(), ..queue.clone() },
    )
}

/// A replay that died again did no work: its message is closed and its claims are released.
async fn link_second_deaths(
    writer: &mut Writer,
    queue: &Target,
    messages: &mut [NewMessage<'_>],
    named_attempts: &[Option<Uuid>],
) -> Result<()> {
    let ids: Vec<_> = named_attempts.iter().flatten().copied().collect();
    if ids.is_empty() {
        return Ok(());
    }
    let attempts = writer.attempts(&ids).await?;
    let attempts: HashMap<_, _> =
        attempts.iter().map(|attempt| (Uuid::from_bytes(attempt.id), attempt)).collect();

    let mut died = Vec::new();
    for (message, named) in messages.iter_mut().zip(named_attempts) {
        let attempt = named.and_then(|id| attempts.get(&id));
        if let Some(attempt) = attempt.filter(|attempt| is_death_of(attempt, message, queue)) {
            message.previous_id = Some(attempt.message_id);
            // It is still the same piece of work, even if an edit or a new id gave it another key.
            message.dedup_key = attempt.dedup_key;
            message.twin_key = twin_key(&attempt.dedup_key, message.facts, queue);
            // Otherwise its message may be on a later attempt, or this one may yet succeed.
            if !attempt.state.releases_claims() && !message.facts.may_be_retrying {
                died.push(attempt.message_id);
            }
        }
    }
    Ok(writer.apply(Event::DiedAgain, &died).await?)
}

/// Consumers copy headers onto the messages that they publish, so the attempt's id is not enough.
fn is_death_of(attempt: &Attempt, message: &NewMessage<'_>, queue: &Target) -> bool {
    (&attempt.broker, &attempt.vhost) == (&queue.broker, &queue.vhost)
        && message.facts.origin.as_ref() == Some(&attempt.target)
        && message.dedup_key == attempt.sent_key
}
