//! What the flags, the variables and the config file say together, checked without connecting to anything.

use std::{net::ToSocketAddrs, path::PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use nixie_api::words;

use super::output::say;
use crate::{
    broker::{Settings, Vhost},
    config, http,
    oidc::Provider,
    secrets,
    store::Location,
};

const DEFAULT_DATABASE: &str = "nixie.db";
const DEFAULT_LISTEN: &str = "127.0.0.1:8080";

#[derive(Args)]
pub struct Config {
    /// A TOML file, for several brokers. Flags and variables override it.
    #[arg(long, env = "NIXIE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Config {
    pub fn read(&self) -> anyhow::Result<config::File> {
        Ok(self.config.as_deref().map(config::File::read).transpose()?.unwrap_or_default())
    }
}

/// clap has read the variable itself. This adds its `_FILE`.
fn or_from_file(given: Option<String>, variable: &str) -> anyhow::Result<Option<String>> {
    Ok(secrets::variable(variable)?.filter(|_| given.is_none()).or(given))
}

#[derive(Args)]
pub struct Storage {
    /// sqlite://PATH or postgres://USER:PASSWORD@HOST/NAME [default: sqlite://nixie.db]
    #[arg(long, env = "NIXIE_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    #[command(flatten)]
    file: Config,
}

impl Storage {
    /// For every command but `serve`, a new database would be a mistake.
    pub fn existing(&self) -> anyhow::Result<Location> {
        match self.resolve()?.0 {
            Location::Sqlite(file) if !file.exists() => bail!(
                "the SQLite file {} does not exist; name the server's own with --database or --config",
                file.display()
            ),
            database => Ok(database),
        }
    }

    fn resolve(&self) -> anyhow::Result<(Location, config::File)> {
        let (mut file, url) =
            (self.file.read()?, or_from_file(self.database.clone(), "NIXIE_DATABASE")?);
        let database = url.as_deref().map(str::parse).transpose()?.or(file.database.take());
        Ok((database.unwrap_or_else(|| Location::Sqlite(DEFAULT_DATABASE.into())), file))
    }
}

#[derive(Args, Default, PartialEq)]
pub struct Brokers {
    /// amqp://USER:PASSWORD@HOST:PORT/VHOST, or amqps://. %2f stands for the virtual host "/".
    #[arg(long, env = "NIXIE_BROKER", hide_env_values = true, value_name = "URL")]
    broker: Option<String>,
    /// A dead-letter queue, which `serve` mirrors and empties, or a pattern such as '*.dlq'. Repeat it, or separate names with commas.
    #[arg(long, env = "NIXIE_QUEUE", value_delimiter = ',', value_name = "NAME")]
    queue: Vec<String>,
    /// The broker's management API, to find dead-letter queues and origins, and to keep to length limits.
    #[arg(long, env = "NIXIE_MANAGEMENT", hide_env_values = true, value_name = "URL")]
    management: Option<String>,
    /// A queue for consumers' receipts, such as nixie.receipts. Nixie declares it.
    #[arg(long, env = "NIXIE_RECEIPTS", value_name = "NAME")]
    receipts: Option<String>,
    /// A name for the broker, which lets its messages be replayed after its host changes.
    #[arg(long, env = "NIXIE_BROKER_NAME", value_name = "NAME")]
    broker_name: Option<String>,
    /// The certificate of a private CA, in PEM.
    #[arg(long, env = "NIXIE_BROKER_CA", value_name = "FILE")]
    broker_ca: Option<PathBuf>,
    /// A client certificate, in PEM.
    #[arg(long, env = "NIXIE_BROKER_CERT", value_name = "FILE")]
    broker_cert: Option<PathBuf>,
    /// The client certificate's private key, in PEM.
    #[arg(long, env = "NIXIE_BROKER_KEY", value_name = "FILE")]
    broker_key: Option<PathBuf>,
}

impl Brokers {
    pub fn settings(self) -> anyhow::Result<Option<Settings>> {
        let Some(url) = or_from_file(self.broker.clone(), "NIXIE_BROKER")? else {
            ensure!(
                self == Self::default(),
                "--queue, --management and the other flags of a broker need --broker"
            );
            return Ok(None);
        };
        Ok(Some(Settings {
            name: self.broker_name,
            url,
            management: or_from_file(self.management, "NIXIE_MANAGEMENT")?,
            queues: self.queue.iter().map(|name| name.trim().to_owned()).collect(),
            redirects: Default::default(),
            receipts: self.receipts,
            ca_file: self.broker_ca,
            cert_file: self.broker_cert,
            key_file: self.broker_key,
        }))
    }
}

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    brokers: Brokers,
    /// Where to serve the console and the API [default: 127.0.0.1:8080]
    #[arg(long, env = "NIXIE_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    /// What the console calls this installation, such as production.
    #[arg(long, env = "NIXIE_NAME")]
    name: Option<String>,
    /// The path that a reverse proxy serves Nixie under, if the proxy does not strip it.
    #[arg(long, env = "NIXIE_BASE_PATH", value_name = "PATH")]
    base_path: Option<http::BasePath>,
    /// The address or network of a reverse proxy, whose X-Forwarded-For then counts. Repeat it, or use commas.
    #[arg(long, env = "NIXIE_TRUSTED_PROXY", value_delimiter = ',', value_name = "ADDRESS")]
    trusted_proxy: Vec<http::TrustedProxy>,
    #[command(flatten)]
    storage: Storage,
}

pub struct Setup {
    pub database: Location,
    pub listen: String,
    pub vhosts: Vec<Vhost>,
    pub http: http::Settings,
    /// What the fields above have not taken from it.
    pub file: config::File,
}

impl Flags {
    pub fn check(self) -> anyhow::Result<Setup> {
        let (database, mut file) = self.storage.resolve()?;
        file.brokers.extend(self.brokers.settings()?);
        let vhosts = config::vhosts(std::mem::take(&mut file.brokers))?;
        file.origins.check_scopes(&vhosts)?;
        file.reconciliations.iter().try_for_each(|one| one.check_queues(&vhosts, &file.origins))?;
        let provider = file.oidc.take().map(|mut settings| {
            settings.client_secret =
                secrets::variable("NIXIE_OIDC_SECRET")?.or(settings.client_secret);
            Provider::new(settings)
        });
        let name = self.name.or(file.name.take()).filter(|name| !name.trim().is_empty());
        file.alerts.name = name.clone();
        let http = http::Settings {
            name,
            base_path: self.base_path.unwrap_or_default(),
            tokens: http::Tokens::from_environment()?,
            trusted_proxies: self.trusted_proxy,
            provider: provider.transpose()?,
        };
        let listen = self.listen.or(file.listen.take()).unwrap_or_else(|| DEFAULT_LISTEN.into());
        listen.to_socket_addrs().with_context(|| cannot_listen(&listen))?;
        Ok(Setup { database, listen, vhosts, http, file })
    }
}

pub fn cannot_listen(listen: &str) -> String {
    format!("cannot listen on {listen:?} (give a free HOST:PORT with --listen)")
}

/// Check what `serve` would be started with, and say what it would do. It connects to nothing.
#[derive(Args)]
#[command(after_help = "Example:\n  nixie check-config --config nixie.toml")]
pub struct CheckConfig {
    /// The same as --config.
    #[arg(value_name = "FILE")]
    named: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl CheckConfig {
    pub fn run(mut self) -> anyhow::Result<()> {
        let config = &mut self.flags.storage.file.config;
        *config = self.named.or(config.take());
        let Setup { database, listen, vhosts, file, .. } = self.flags.check()?;
        say(&format!("The config is valid. Nixie would listen on {listen}, and use {database}."))?;
        for vhost in vhosts {
            let patterns = (!vhost.patterns.is_empty()).then(|| {
                format!("those of {}", words::count(vhost.patterns.len() as i64, "pattern"))
            });
            let queues = vhost
                .queues
                .iter()
                .cloned()
                .chain(patterns)
                .reduce(|all, one| format!("{all}, {one}"));
            let queues = queues.unwrap_or("only the queues that are picked in the console".into());
            say(&format!(
                "At {}, in {}, it would empty: {queues}.",
                vhost.address(),
                vhost.name()
            ))?;
        }
        file.reconciliations
            .iter()
            .try_for_each(|one| say(&format!("It would reconcile {}.", one.name)))
    }
}
