//! Writing claims: for new attempts, and for those made before their keys were known.

use std::collections::HashMap;

use uuid::Uuid;

use crate::{
    Nixie, Result,
    message::{
        Content,
        dedup::{Claims, SentKeys, Work, claimed_keys},
    },
    query::Text,
    store::{Attempt, BATCH, HELD_BYTES, NewClaim, Reader, Writer},
};

/// Each attempt takes the next turn on each of its work's keys.
pub fn in_turn<'a>(
    attempts: impl Iterator<Item = (Uuid, &'a Work)>,
    existing: &Claims,
) -> Vec<NewClaim> {
    let (mut claims, mut turns) = (Vec::new(), HashMap::new());
    for (attempt_id, Work { keys, fingerprint, .. }) in attempts {
        for &key in keys {
            let turn = turns.entry(key).and_modify(|turn| *turn += 1);
            let turn = *turn.or_insert(existing.next_turn(&key));
            claims.push(NewClaim { key, turn, attempt_id, fingerprint: *fingerprint });
        }
    }
    claims
}

/// Gives each attempt that may have done its work the claims that it would take today.
pub async fn backfill(
    nixie: &Nixie,
    writer: &mut Writer,
    mut attempts: Vec<Attempt>,
) -> Result<()> {
    attempts.retain(|attempt| !attempt.is_return && !attempt.state.releases_claims());
    while !attempts.is_empty() {
        let sent = take_with_contents(writer, &mut attempts).await?;
        let ids: Vec<_> = sent.iter().map(|(attempt, _)| attempt.uuid()).collect();
        let held = writer.claims_of(&ids).await?;
        let missing = |(attempt, content): &(Attempt, Content)| {
            let facts = nixie.frameworks.read(content, &attempt.dead_letter_queue);
            let origin = nixie.origins.of(&attempt.target, attempt.origin.as_deref());
            let text = Text::of(content, &facts, &nixie.decoder);
            let business = origin.and_then(|origin| origin.business_key(&text, &facts));
            let own = [facts.dedup_key(&content.body), attempt.sent_key];
            let sent = SentKeys { own, has_id: facts.message_id.is_some(), business };
            let mut keys = claimed_keys(attempt.captured_keys, sent, &attempt.target);
            keys.retain(|key| !held.contains(&(*key, attempt.id)));
            Work { keys, fingerprint: attempt.fingerprint, ..Work::default() }
        };
        let missing: Vec<_> = sent.iter().map(missing).collect();
        let existing = writer.claims(&Vec::from_iter(&missing)).await?;
        writer.insert_claims(&in_turn(ids.into_iter().zip(&missing), &existing)).await?;
    }
    Ok(())
}

/// Takes as many of the attempts as fit in memory, each with the revision that it sent.
pub async fn take_with_contents(
    reader: &mut Reader,
    attempts: &mut Vec<Attempt>,
) -> Result<Vec<(Attempt, Content)>> {
    let revision = |attempt: &Attempt| (attempt.message_id, attempt.revision);
    attempts.sort_by_key(revision);
    let wanted: Vec<_> = attempts.iter().take(BATCH).map(revision).collect();
    let contents = reader.first_contents(&wanted, HELD_BYTES).await?;
    Ok(attempts.drain(..contents.len()).zip(contents).collect())
}
