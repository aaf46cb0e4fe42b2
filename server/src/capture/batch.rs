//! Stores one batch of deliveries. Each becomes an open message: a real twin cannot be told from a
//! redelivery, and planning handles both.

use std::collections::HashMap;

use nixie_api::Target;
use uuid::Uuid;

use super::mirror::Mirror;
use crate::{
    Result, frameworks,
    message::{
        Content, dedup,
        digest::{Digest, sha256},
        facts::Facts,
        outgoing::ATTEMPT_HEADER,
        state::Event,
    },
    now,
    store::{Attempt, NewMessage, Writer},
};

pub async fn commit(mirror: &Mirror<'_>, deliveries: &[Content]) -> Result<()> {
    let mut messages: Vec<_> =
        deliveries.iter().map(|content| describe(content, mirror.queue)).collect();
    let mut writer = mirror.nixie.write_under(mirror.lease).await?;
    link_second_deaths(&mut writer, mirror.queue, &mut messages).await?;
    writer.insert_messages(mirror.id, mirror.vhost.host(), &messages, now()).await?;
    Ok(writer.commit().await?)
}

fn describe<'a>(content: &'a Content, queue: &Target) -> NewMessage<'a> {
    let facts = frameworks::read(&content.envelope, &queue.queue);
    let body_hash = sha256(&content.body);
    let dedup_key = dedup::own_key(content.envelope.message_id(), &body_hash);
    NewMessage {
        content,
        dedup_key,
        twin_key: twin_key(&dedup_key, &facts, queue),
        group_key: facts.group_key(&queue.broker, &queue.vhost),
        body_hash,
        facts,
        previous_id: None,
    }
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
) -> Result<()> {
    let ids: Vec<_> = messages.iter().filter_map(attempt_id).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let attempts = writer.attempts(&ids).await?;
    let attempts: HashMap<_, _> =
        attempts.iter().map(|attempt| (Uuid::from_bytes(attempt.id), attempt)).collect();

    let mut died = Vec::new();
    for message in messages {
        let attempt = attempt_id(message).and_then(|id| attempts.get(&id));
        if let Some(attempt) = attempt.filter(|attempt| is_death_of(attempt, message, queue)) {
            message.previous_id = Some(attempt.message_id);
            // It is still the same piece of work, even if an edit or a new id gave it another key.
            message.dedup_key = attempt.dedup_key;
            message.twin_key = twin_key(&attempt.dedup_key, &message.facts, queue);
            // Otherwise its message may be on a later attempt, which this death says nothing about.
            if !attempt.state.releases_claims() {
                died.push(attempt.message_id);
            }
        }
    }
    Ok(writer.apply(Event::DiedAgain, &died).await?)
}

fn attempt_id(message: &NewMessage<'_>) -> Option<Uuid> {
    message.content.envelope.headers.text(ATTEMPT_HEADER)?.parse().ok()
}

/// Consumers copy headers onto the messages that they publish, so the attempt's id is not enough.
fn is_death_of(attempt: &Attempt, message: &NewMessage<'_>, queue: &Target) -> bool {
    (&attempt.broker, &attempt.vhost) == (&queue.broker, &queue.vhost)
        && message.facts.origin.as_ref() == Some(&attempt.target)
        && message.dedup_key == attempt.sent_key
}
