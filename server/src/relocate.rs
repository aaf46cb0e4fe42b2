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

pub struct Moved {
    pub newest: MessageId,
    /// Of the audit, all verified.
    pub entries: i64,
    /// The file was a backup, or had been moved before. The new database then counts as restored too.
    pub is_a_copy: bool,
}

pub async fn relocate(from: &Location, to: &Location) -> anyhow::Result<Moved> {
    let (Location::Sqlite(_), Location::Postgres(_)) = (from, to) else {
        bail!("`nixie move` goes from sqlite:// to postgres://");
    };
    let (source, target) = (from.open_to_serve().await?, to.open().await?);
    let moved = copy(&source, &target, to).await;
    source.close().await;
    target.close().await;
    moved
}

async fn copy(source: &Store, target: &Store, to: &Location) -> anyhow::Result<Moved> {
    let (mut old, mut new) = (source.write().await?, target.write().await?);
    ensure!(new.is_new().await?, "{to} has been used by Nixie; create an empty one");
    new.fill_from(&mut old).await?;
    let own = old.identity().await?;
    let is_a_copy = old.installation().await?.identity.is_some_and(|stored| stored != own);
    if !is_a_copy {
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
    Ok(Moved { newest, entries: verdict.entries, is_a_copy })
}
