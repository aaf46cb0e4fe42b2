//! Moves an installation from SQLite to PostgreSQL.

use anyhow::{bail, ensure};
use nixie_api::{AuditAction, MessageId};

use crate::{
    access::COMMAND_LINE_ACTOR,
    audit::verify::verify,
    now,
    store::{Location, NewAuditEntry, Store},
};

/// No database has it, so the old file counts as a restored copy if it is served again.
const MOVED: &str = "moved";

/// Returns the id of the newest message, and how many entries of the audit were verified.
pub async fn relocate(from: &Location, to: &Location) -> anyhow::Result<(MessageId, i64)> {
    let (Location::Sqlite(_), Location::Postgres(_)) = (from, to) else {
        bail!("`nixie move` goes from sqlite:// to postgres://");
    };
    let (source, target) = (from.open_to_serve().await?, to.open().await?);
    let moved = copy(&source, &target, to).await;
    source.close().await;
    target.close().await;
    moved
}

async fn copy(source: &Store, target: &Store, to: &Location) -> anyhow::Result<(MessageId, i64)> {
    let (mut old, mut new) = (source.write().await?, target.write().await?);
    ensure!(new.is_new().await?, "{to} has been used by Nixie; create an empty one");
    new.fill_from(&mut old).await?;
    // A backup, or a file that was moved before, must still count as a restored copy.
    if old.installation().await?.identity == Some(old.identity().await?) {
        let identity = new.identity().await?;
        new.set_identity(&identity).await?;
    }
    let summary = "Moved the installation from SQLite to PostgreSQL";
    new.record(NewAuditEntry::new(COMMAND_LINE_ACTOR, AuditAction::MoveDatabase, summary), now())
        .await?;
    let newest = new.last_message_id().await?;
    // In this order, a crash never leaves two databases that would both send.
    old.set_identity(MOVED).await?;
    old.commit().await?;
    new.commit().await?;

    let heads = Vec::from_iter(source.read().await?.audit_head().await?);
    let verdict = verify(target, &heads).await?;
    ensure!(
        verdict.faults.is_empty(),
        "all is moved, but the audit is not as it was written: {}",
        verdict.faults.join(" ")
    );
    Ok((newest, verdict.entries))
}
