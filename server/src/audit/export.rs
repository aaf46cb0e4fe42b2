//! The audit as a file.

use std::sync::Arc;

use futures_util::{Stream, stream};
use nixie_api::{AuditAction, AuditEntry};
use serde::Deserialize;

use crate::{
    Nixie, Result, now,
    store::{AuditFilter, BATCH, NewAuditEntry},
};

const CSV_HEADING: &str =
    "\u{feff}id,at,actor,action,summary,reason,message_id,revision,operation_id,seal,hash\r\n";

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema, strum::Display)]
#[schemars(rename = "AuditFormat")]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Format {
    Csv,
    Jsonl,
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
