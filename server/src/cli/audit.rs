//! `nixie audit`. Its checks read the database itself, since a server that was tampered with could say anything.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use nixie_api::{AuditAction, AuditEntry, AuditHead, MessageId, OperationId, Timestamp};

use super::{
    client::Server,
    lists::Listing,
    output::{say, time},
    setup::Storage,
    values,
};
use crate::audit::{
    self,
    verify::{Verdict, verify},
};

/// List the audit, newest first, or check that it is as it was written.
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  nixie audit --actor ada --since 2h
  nixie audit --key ORD-10293 --json
  nixie audit verify --config nixie.toml"
)]
pub struct Audit {
    #[command(subcommand)]
    check: Option<Command>,
    /// Only what this user or token did.
    #[arg(long)]
    actor: Option<String>,
    /// Such as replay, edit or reveal.
    #[arg(long, value_parser = values::word::<AuditAction>(), hide_possible_values = true)]
    action: Option<AuditAction>,
    /// Such as 2h, 2027-03-01 (in UTC) or 2027-03-01T14:00:00Z.
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    since: Option<Timestamp>,
    /// Spelled as --since is.
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    until: Option<Timestamp>,
    /// Only what concerned this message.
    #[arg(long, value_name = "ID", value_parser = values::id)]
    message: Option<MessageId>,
    /// Only what concerned this operation.
    #[arg(long, value_name = "ID", value_parser = values::id)]
    operation: Option<OperationId>,
    /// Only what concerned the messages with this message id or business key.
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    server: Server,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        if let Some(command) = self.check {
            return check(command).await;
        }
        fn given(
            name: &'static str,
            value: Option<impl ToString>,
        ) -> Option<(&'static str, String)> {
            value.map(|value| (name, value.to_string()))
        }
        let filters = [
            given("actor", self.actor),
            given("action", self.action),
            given("since", self.since),
            given("until", self.until),
            given("message", self.message),
            given("operation", self.operation),
            given("key", self.key),
        ];
        let row = |AuditEntry { id, at, actor, action, summary, reason, message_id, .. }| {
            let message = message_id.map(|id| id.to_string()).unwrap_or_default();
            vec![
                id.to_string(),
                time(at),
                actor,
                action.to_string(),
                message,
                summary,
                reason.unwrap_or_default(),
            ]
        };
        let headings = ["entry", "at", "actor", "action", "message", "what", "reason"];
        self.listing
            .print(
                &self.server.connect()?,
                "/audit",
                &filters.into_iter().flatten().collect(),
                &headings,
                row,
            )
            .await
    }
}

#[derive(Subcommand)]
enum Command {
    /// Find entries that were altered, removed or reordered. It changes nothing, and fails if it finds any.
    #[command(
        after_help = "Example:\n  nixie audit head >> heads.jsonl\n  nixie audit verify --head heads.jsonl"
    )]
    Verify {
        /// A file of heads that were exported earlier. They also show an audit that was cut short or hashed anew.
        #[arg(long, value_name = "FILE")]
        head: Vec<PathBuf>,
        #[command(flatten)]
        storage: Storage,
    },
    /// Print the newest entry's hash. Keep it where this database's administrators cannot change it.
    Head {
        #[command(flatten)]
        storage: Storage,
    },
}

async fn check(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Head { storage } => say(&serde_json::to_string(
            &audit::head(&storage.existing()?.open_to_read().await?).await?,
        )?),
        Command::Verify { head, storage } => {
            let read = |file: &PathBuf| {
                read_heads(file)
                    .with_context(|| format!("cannot use {} as heads of the audit", file.display()))
            };
            let heads = head.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat();
            let Verdict { entries, faults } =
                verify(&storage.existing()?.open_to_read().await?, &heads).await?;
            if !faults.is_empty() {
                say(&faults.join("\n"))?;
                bail!("the audit is not as it was written");
            }
            say(&match heads.iter().map(|head| head.id).max() {
                Some(id) => format!(
                    "All {entries} entries are intact, and those up to {id} are the ones that the heads vouch for."
                ),
                None => format!(
                    "All {entries} entries are intact. Only --head can show that none is missing at the end, or that the chain was not hashed anew."
                ),
            })
        }
    }
}

fn read_heads(file: &Path) -> anyhow::Result<Vec<AuditHead>> {
    // PowerShell's `>` writes UTF-16.
    let text = encoding_rs::UTF_8.decode(&std::fs::read(file)?).0.into_owned();
    let mut heads = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<Vec<AuditHead>, _>>()?;
    ensure!(!heads.is_empty(), "it is empty");
    heads.iter_mut().for_each(|head| head.hash = head.hash.trim().to_ascii_lowercase());
    Ok(heads)
}
