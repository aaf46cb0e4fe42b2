//! Reading and exporting the audit.

use std::sync::Arc;

use futures_util::{Stream, stream};
use nixie_api::{AuditAction, AuditEntry, MessageId, Page};
use serde::Deserialize;

use crate::{
    Error, Nixie, Result, inspect, now,
    query::{self, Document, Pattern, Query, Term},
    search::Scan,
    store::{AuditFilter, BATCH, NewAuditEntry},
};

const CSV_HEADING: &str =
    "\u{feff}id,at,actor,action,summary,reason,message_id,revision,operation_id\r\n";

#[derive(Clone, Copy, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Format {
    Csv,
    Jsonl,
}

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
pub async fn messages_with_key(nixie: &Nixie, key: &str) -> Result<Vec<MessageId>> {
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
    let query = Query::All(parts.iter().map(mention).collect());
    let (mut scan, mut ids) =
        (Scan::new(nixie.search(), &query, MessageId::MAX).await?, Vec::new());
    while let Some(mentions) = scan.next().await? {
        let check = |Document { message, content, .. }: &Document<'_>| {
            let values = inspect::business_key(nixie, message, content).unwrap_or_default();
            if message.message_id.as_deref() == Some(key.trim())
                || parts.iter().all(|part| values.iter().any(|value| is_part(value, part)))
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

/// Records the export, and then yields the entries from before it, newest first.
pub async fn export(
    nixie: Arc<Nixie>,
    actor: &str,
    filter: AuditFilter,
    format: Format,
) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
    let mut writer = nixie.store.write().await?;
    let summary = format!("Exported the audit as {format}");
    writer.record(NewAuditEntry::new(actor, AuditAction::Export, summary), now()).await?;
    let own_id = writer.last_audit_id().await?;
    writer.commit().await?;

    Ok(stream::try_unfold(
        (nixie, filter, Some(own_id)),
        move |(nixie, filter, before)| async move {
            let Some(before) = before else { return Ok(None) };
            let entries = nixie.store.read().await?.audit(&filter, before, BATCH).await?;
            let next = entries.last().map(|last| last.id);
            Ok(Some((format.write(entries, before == own_id), (nixie, filter, next))))
        },
    ))
}

impl Format {
    fn write(self, entries: Vec<AuditEntry>, is_first: bool) -> Vec<u8> {
        const INFALLIBLE: &str = "an entry is flat, and goes to memory";
        let mut bytes = Vec::new();
        match self {
            Self::Jsonl => entries.iter().for_each(|entry| {
                serde_json::to_writer(&mut bytes, entry).expect(INFALLIBLE);
                bytes.push(b'\n');
            }),
            Self::Csv => {
                bytes.extend(if is_first { CSV_HEADING } else { "" }.as_bytes());
                let mut csv = (csv::WriterBuilder::new().has_headers(false))
                    .terminator(csv::Terminator::CRLF)
                    .from_writer(&mut bytes);
                for entry in entries {
                    let (actor, summary) = (inert(entry.actor), inert(entry.summary));
                    let reason = entry.reason.map(inert);
                    csv.serialize(AuditEntry { actor, summary, reason, ..entry })
                        .expect(INFALLIBLE);
                }
            }
        }
        bytes
    }
}

/// A spreadsheet would run it as a formula. Where the separator is a semicolon, one starts a cell too.
fn inert(text: String) -> String {
    let cell =
        |cell: &str| match cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
            true => format!("'{cell}"),
            false => cell.to_owned(),
        };
    text.split_inclusive([';', '\t', '\r', '\n']).map(cell).collect()
}
