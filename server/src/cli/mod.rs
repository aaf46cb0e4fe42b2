//! The `nixie` command.

mod serve;

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Args, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::{access, config, credentials::redact, store::Location};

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
        NIXIE_ADMIN_TOKEN sets a bearer token for scripts, and NIXIE_LOG the level of the log."
    )]
    Serve(Box<serve::Flags>),
    /// Print a link that signs a user in once, without a password. It creates a user who is new.
    SignInLink {
        name: String,
        /// The console's address, as the user's browser reaches it.
        #[arg(long, env = "NIXIE_URL", default_value = "http://127.0.0.1:8080")]
        url: String,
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
    // Libraries stay silent at every level: their events can hold frames, and so passwords.
    let level = std::env::var("NIXIE_LOG").unwrap_or_else(|_| "info".into());
    let level: tracing::Level =
        level.parse().map_err(|_| anyhow::anyhow!("NIXIE_LOG takes error, warn, info or debug"))?;
    let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(format!("nixie={level}")));
    log.with_target(false)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
    // With two providers linked in, rustls would panic on first use.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();

    match command {
        Command::Serve(flags) => serve::run(*flags).await,
        Command::SignInLink { name, url, storage } => {
            let (database, _) = storage.resolve()?;
            if matches!(&database, Location::Sqlite(file) if !file.exists()) {
                anyhow::bail!(
                    "{database} does not exist; name the server's own with --database or --config"
                );
            }
            let store = database.open().await?;
            let token = access::sign_in_link(&store, &name).await?;
            store.close().await;
            Ok(writeln!(std::io::stdout(), "{}/sign-in#{token}", url.trim_end_matches('/'))?)
        }
    }
}
