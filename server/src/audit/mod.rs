//! Reading the audit.

mod export;
mod safeguards;
pub mod verify;

use nixie_api::{AuditEntry, AuditHead, MessageId, Page};

pub use export::{Format, export};
pub use safeguards::record_safeguards;

use crate::{
    Error, Nixie, Result, inspect,
    query::{self, Document, Pattern, Query, Scope, Term},
    search::Scan,
    store::{AuditFilter, BATCH, Store},
};

pub async fn list(
    nixie: &Nixie,
    filter: &AuditFilter,
    before: i64,
    limit: usize,
) -> Result<Page<AuditEntry>> {
    let entries = nixie.store.read().await?.audit(filter, before, limit + 1).await?;
    Ok(Page::cut(entries, limit, |entry| entry.id))
}

/// The messages with that message id, or whose business key has each of its parts.
pub async fn messages_with_key(nixie: &Nixie, scope: &Scope, key: &str) -> Result<Vec<MessageId>> {
    let parts = Vec::from_iter(key.split('·').map(str::trim).filter(|part| !part.is_empty()));
    if parts.is_empty() {
        return Err(Error::Invalid("`key` is empty.".into()));
    }
    // A key spells 10.50 as 10.5, and only its whole part is surely a word of the message.
    let mention = |part: &&str| {
        let word = query::plain_number(part).and(part.split('.').next()).unwrap_or(part);
        Query::Term(Term::Text(Pattern::literal(word).to_lowercase()))
    };
    let is_part = |value: &String, part: &str| {
        value == part || (part.contains('.') && query::plain_number(part).as_ref() == Some(value))
    };
    let query = scope.narrow(Query::All(parts.iter().map(mention).collect()));
    let (mut scan, mut ids) =
        (Scan::new(nixie.search(), &query, MessageId::MAX).await?, Vec::new());
    while let Some(mentions) = scan.next().await? {
        let check = |Document { message, content, .. }: &Document<'_>| {
            let values = inspect::business_key(nixie, message, content).unwrap_or_default();
            if message.message_id.as_deref() == Some(key.trim())
                || parts.iter().all(|part| {
                    values
                        .iter()
                        .any(|(field, value)| !nixie.mask.hides(field) && is_part(value, part))
                })
            {
                ids.push(message.id);
            }
        };
        nixie.search().for_each_document(&mentions, check).await?;
        if ids.len() > BATCH {
            return Err(Error::Invalid(format!(
                "Over {BATCH} messages have that in their key. Give more of its parts, separated by ·."
            )));
        }
    }
    Ok(ids)
}

pub async fn head(store: &Store) -> Result<AuditHead> {
    store
        .read()
        .await?
        .audit_head()
        .await?
        .ok_or(Error::Conflict("The audit has no entry yet.".into()))
}
