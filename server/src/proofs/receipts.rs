//! A consumer's word that it has done an attempt's work.

use std::collections::HashSet;

use nixie_api::{Receipts, ReceiptsTaken};
use uuid::Uuid;

use super::conclude;
use crate::{
    Error, Nixie, Result, claims,
    frameworks::nservicebus,
    message::{
        Content,
        state::{AttemptState, Finding},
    },
    store::{Attempt, BATCH, Writer},
};

/// The attempt that a delivery is the receipt for, if it is one.
pub fn named_by(Content { envelope, body }: &Content, is_for_receipts: bool) -> Option<String> {
    let plain = || {
        let text = str::from_utf8(body).ok().filter(|_| is_for_receipts)?;
        attempt_id(text).map(|id| id.to_string())
    };
    nservicebus::acknowledged(&envelope.headers).or_else(plain)
}

/// Some clients can only publish JSON, which puts it in quotes.
fn attempt_id(text: &str) -> Option<Uuid> {
    text.trim().trim_matches('"').parse().ok()
}

pub async fn post(
    nixie: &Nixie,
    actor: &str,
    Receipts { attempts }: &Receipts,
) -> Result<ReceiptsTaken> {
    if attempts.len() > BATCH {
        return Err(Error::Invalid(format!("`attempts` takes at most {BATCH} ids at a time.")));
    }
    let named: Vec<_> = attempts.iter().map(String::as_str).collect();
    let mut writer = nixie.store.write().await?;
    let unknown = accept(nixie, &mut writer, actor, &named).await?;
    writer.commit().await?;
    Ok(ReceiptsTaken {
        unknown: attempts.iter().filter(|id| unknown.contains(id.as_str())).cloned().collect(),
    })
}

/// Takes at most a batch, and returns those that name no attempt. A repeated one does nothing.
pub async fn accept<'a>(
    nixie: &Nixie,
    writer: &mut Writer,
    actor: &str,
    named: &[&'a str],
) -> Result<HashSet<&'a str>> {
    let ids: Vec<_> = named.iter().copied().filter_map(attempt_id).collect();
    let mut attempts = writer.attempts(&ids).await?;
    let known: HashSet<_> = attempts.iter().map(Attempt::uuid).collect();
    attempts.retain(|attempt| attempt.state != AttemptState::Proved);
    if !attempts.is_empty() {
        let messages: Vec<_> = attempts.iter().map(|attempt| attempt.message_id).collect();
        conclude(writer, actor, Finding::Receipt, &messages).await?;
        writer.prove_attempts(&Vec::from_iter(attempts.iter().map(Attempt::uuid))).await?;
        // They were thought to have done no work, and gave their claims up.
        attempts.retain(|attempt| attempt.state.releases_claims());
        attempts.iter_mut().for_each(|attempt| attempt.state = AttemptState::Proved);
        claims::backfill(nixie, writer, attempts).await?;
    }
    let is_unknown = |text: &&str| attempt_id(text).is_none_or(|id| !known.contains(&id));
    Ok(named.iter().copied().filter(is_unknown).collect())
}
