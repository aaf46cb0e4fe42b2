//! `nixie audit`. It reads the database itself, since a server that was tampered with could say anything.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Subcommand;
use nixie_api::AuditHead;

use super::{Storage, say};
use crate::audit::{
    self,
    verify::{Verdict, verify},
};

#[derive(Subcommand)]
pub enum Command {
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

pub async fn run(command: Command) -> anyhow::Result<()> {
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
