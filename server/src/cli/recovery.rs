//! Commands that work on the database itself, for when the server cannot help.

use std::path::PathBuf;

use clap::Subcommand;
use nixie_api::words;

use super::{client::DEFAULT_URL, output::say, setup::Storage};
use crate::{
    access,
    relocate::{Moved, relocate},
    restore, secrets,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print a link that signs a user in once, without a password, to set a new one.
    #[command(after_help = "Example:\n  nixie sign-in-link ada --admin --config nixie.toml")]
    SignInLink {
        name: String,
        /// Make the user an administrator of every origin, created or enabled if need be.
        #[arg(long)]
        admin: bool,
        /// The console's address, as the user's browser reaches it.
        #[arg(long, env = "NIXIE_URL", default_value = DEFAULT_URL)]
        url: String,
        #[command(flatten)]
        storage: Storage,
    },
    /// Copy an SQLite database consistently, even while it is served.
    ///
    /// To restore it, serve the copy. Nixie can tell that it is one, and starts with publishing stopped.
    #[command(after_help = "Example:\n  nixie backup monday.db --database sqlite://nixie.db")]
    Backup {
        /// It must not exist yet.
        file: PathBuf,
        #[command(flatten)]
        storage: Storage,
    },
    /// Say that the database is an earlier copy, before it is served. This stops all publishing.
    ///
    /// Nixie cannot tell by itself after a snapshot, a copy of files, or PostgreSQL's point-in-time recovery.
    #[command(after_help = "Example:\n  nixie restored --config nixie.toml")]
    Restored {
        #[command(flatten)]
        storage: Storage,
    },
    /// Move a whole installation from SQLite to an empty PostgreSQL database. Stop the server first.
    #[command(
        after_help = "Example:\n  nixie move --database sqlite://nixie.db --to 'postgres://nixie:${PASSWORD}@db/nixie'"
    )]
    Move {
        /// postgres://USER:PASSWORD@HOST/NAME. As in the config file, ${NAME} stands for a variable.
        #[arg(long, value_name = "URL")]
        to: String,
        #[command(flatten)]
        storage: Storage,
    },
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::SignInLink { name, admin, url, storage } => {
                let store = storage.existing()?.open().await?;
                let link = access::users::recover(&store, &name, admin).await;
                store.close().await;
                say(&format!("{}/sign-in#{}", url.trim_end_matches('/'), link?.token))
            }
            Self::Backup { file, storage } => {
                storage.existing()?.back_up(&file).await?;
                say(&format!("Wrote {}. It holds every payload, unmasked.", file.display()))
            }
            Self::Restored { storage } => {
                let store = storage.existing()?.open_to_serve().await?;
                let warning = restore::declare(&store).await;
                store.close().await;
                say(&format!("All publishing is stopped. {}", warning?))
            }
            Self::Move { to, storage } => {
                let to = secrets::fill_in(&to, ".".as_ref())?.parse()?;
                let Moved { newest, entries, is_a_copy } =
                    relocate(&storage.existing()?, &to).await?;
                say(&format!(
                    "Moved all to {to}: the messages up to #{newest}, and an audit of {} entries, which is intact.\n\
                     Serve that from now on. The old file now counts as a backup.{}",
                    words::number(entries),
                    if is_a_copy {
                        "\nIt already did, so the new database starts as a restored one, with all publishing stopped."
                    } else {
                        ""
                    }
                ))
            }
        }
    }
}
