//! The `nixie` command.

mod audit;
mod log;
mod serve;

use std::{io::Write, path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand};

use crate::{access, config, credentials::redact, restore, store::Location};

const DEFAULT_DATABASE: &str = "nixie.db";

/// The console for RabbitMQ's dead letters.
#[derive(Parser)]
#[command(name = "nixie", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Mirror dead-letter queues into a database, and serve the console and the API.
    ///
    /// Capture takes each message out of its queue once it is stored, so the queues will be emptied.
    #[command(
        after_help = "Example:\n  nixie serve --broker amqp://guest:guest@localhost:5672/%2f --queue orders.dlq\n\n\
        NIXIE_ADMIN_TOKEN sets a bearer token for scripts, NIXIE_LOG the level of the log,\n\
        and NIXIE_LOG_FORMAT=json its format."
    )]
    Serve(Box<serve::Flags>),
    /// Print a link that signs a user in once, without a password, to set a new one.
    SignInLink {
        name: String,
        /// Make the user an administrator of every origin, created or enabled if need be.
        #[arg(long)]
        admin: bool,
        /// The console's address, as the user's browser reaches it.
        #[arg(long, env = "NIXIE_URL", default_value = "http://127.0.0.1:8080")]
        url: String,
        #[command(flatten)]
        storage: Storage,
    },
    /// Check that the audit is as it was written.
    #[command(subcommand)]
    Audit(audit::Command),
    /// Copy an SQLite database consistently, even while it is served.
    ///
    /// To restore it, serve the copy. Nixie can tell that it is one, and starts with publishing stopped.
    Backup {
        /// It must not exist yet.
        file: PathBuf,
        #[command(flatten)]
        storage: Storage,
    },
    /// Say that the database is an earlier copy, before it is served. This stops all publishing.
    ///
    /// Nixie cannot tell by itself after a snapshot, a copy of files, or PostgreSQL's point-in-time recovery.
    Restored {
        #[command(flatten)]
        storage: Storage,
    },
}

#[derive(Args)]
struct Storage {
    /// sqlite://PATH or postgres://USER:PASSWORD@HOST/NAME [default: sqlite://nixie.db]
    #[arg(long, env = "NIXIE_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    /// A TOML file, for several brokers. Flags and variables override it.
    #[arg(long, env = "NIXIE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Storage {
    /// For every command but `serve`, a new database would be a mistake.
    fn existing(&self) -> anyhow::Result<Location> {
        match self.resolve()?.0 {
            Location::Sqlite(file) if !file.exists() => anyhow::bail!(
                "the SQLite file {} does not exist; name the server's own with --database or --config",
                file.display()
            ),
            database => Ok(database),
        }
    }

    fn resolve(&self) -> anyhow::Result<(Location, config::File)> {
        let mut file =
            self.config.as_deref().map(config::File::read).transpose()?.unwrap_or_default();
        let database =
            self.database.as_deref().map(str::parse).transpose()?.or(file.database.take());
        Ok((database.unwrap_or_else(|| Location::Sqlite(DEFAULT_DATABASE.into())), file))
    }
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(mistake) if mistake.use_stderr() => {
            eprint!("{}", redact(&mistake.to_string()));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", redact(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

#[tokio::main]
async fn run(command: Command) -> anyhow::Result<()> {
    log::start()?;
    // With two providers linked in, rustls would panic on first use.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();

    match command {
        Command::Serve(flags) => serve::run(*flags).await,
        Command::Audit(command) => audit::run(command).await,
        Command::SignInLink { name, admin, url, storage } => {
            let store = storage.existing()?.open().await?;
            let link = access::users::recover(&store, &name, admin).await;
            store.close().await;
            say(&format!("{}/sign-in#{}", url.trim_end_matches('/'), link?.token))
        }
        Command::Backup { file, storage } => {
            storage.existing()?.back_up(&file).await?;
            say(&format!("Wrote {}. It holds every payload, unmasked.", file.display()))
        }
        Command::Restored { storage } => {
            let store = storage.existing()?.open_to_serve().await?;
            let warning = restore::declare(&store).await;
            store.close().await;
            say(&format!("All publishing is stopped. {}", warning?))
        }
    }
}

/// Unlike `println!`, it does not panic on a closed pipe.
fn say(line: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
