//! `nixie serve`: check everything, start the work, and stop it cleanly on a signal.

use std::{io::Write, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use clap::Args;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tracing::{info, warn};

use super::Storage;
use crate::{
    Nixie, access, alerts, audit, broker::Settings, capture, config, frameworks::Frameworks, http,
    oidc::Provider, operations, proofs, reconcile, restore, retention, rules,
};

const DEFAULT_LISTEN: &str = "127.0.0.1:8080";
/// Under the 30 seconds after which Kubernetes kills a process.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Args)]
pub struct Flags {
    /// amqp://USER:PASSWORD@HOST:PORT/VHOST, or amqps://. %2f stands for the virtual host "/".
    #[arg(long, env = "NIXIE_BROKER", hide_env_values = true, value_name = "URL")]
    broker: Option<String>,
    /// A dead-letter queue to mirror and empty, or a pattern such as '*.dlq'. Repeat it, or separate names with commas.
    #[arg(
        long,
        env = "NIXIE_QUEUE",
        requires = "broker",
        value_delimiter = ',',
        value_name = "NAME"
    )]
    queue: Vec<String>,
    /// The broker's management API, to find dead-letter queues and origins, and to keep to length limits.
    #[arg(
        long,
        env = "NIXIE_MANAGEMENT",
        hide_env_values = true,
        requires = "broker",
        value_name = "URL"
    )]
    management: Option<String>,
    /// A queue for consumers' receipts, such as nixie.receipts. Nixie declares it.
    #[arg(long, env = "NIXIE_RECEIPTS", requires = "broker", value_name = "NAME")]
    receipts: Option<String>,
    /// A name for the broker, which lets its messages be replayed after its host changes.
    #[arg(long, env = "NIXIE_BROKER_NAME", requires = "broker", value_name = "NAME")]
    broker_name: Option<String>,
    /// The certificate of a private CA, in PEM.
    #[arg(long, env = "NIXIE_BROKER_CA", requires = "broker", value_name = "FILE")]
    broker_ca: Option<PathBuf>,
    /// A client certificate, in PEM.
    #[arg(long, env = "NIXIE_BROKER_CERT", requires = "broker", value_name = "FILE")]
    broker_cert: Option<PathBuf>,
    /// The client certificate's private key, in PEM.
    #[arg(long, env = "NIXIE_BROKER_KEY", requires = "broker", value_name = "FILE")]
    broker_key: Option<PathBuf>,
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

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let (database, mut file) = flags.storage.resolve()?;
    file.brokers.extend(flags.broker.map(|url| Settings {
        name: flags.broker_name,
        url,
        management: flags.management,
        queues: flags.queue.iter().map(|name| name.trim().to_owned()).collect(),
        redirects: Default::default(),
        receipts: flags.receipts,
        ca_file: flags.broker_ca,
        cert_file: flags.broker_cert,
        key_file: flags.broker_key,
    }));
    let vhosts = config::vhosts(file.brokers)?;
    file.origins.check_scopes(&vhosts)?;
    file.reconciliations.iter().try_for_each(|one| one.check_queues(&vhosts, &file.origins))?;
    let provider = file.oidc.map(|mut settings| {
        settings.client_secret = std::env::var("NIXIE_OIDC_SECRET").ok().or(settings.client_secret);
        Provider::new(settings)
    });
    let provider = provider.transpose()?;
    let listen = flags.listen.or(file.listen).unwrap_or_else(|| DEFAULT_LISTEN.into());
    let listener = TcpListener::bind(&listen).await.with_context(|| {
        format!("cannot listen on {listen:?} (give a free HOST:PORT with --listen)")
    })?;

    let name = flags.name.or(file.name).filter(|name| !name.trim().is_empty());
    file.alerts.name = name.clone();
    let (store, frameworks) = (database.open_to_serve().await?, Frameworks::new(file.frameworks));
    let nixie = Arc::new(Nixie {
        reconciliations: file.reconciliations.into_iter().map(Arc::new).collect(),
        alerts: file.alerts,
        ..Nixie::new(store, vhosts, frameworks, file.decoder, file.origins, file.mask)
    });
    let settings = http::Settings {
        name,
        base_path: flags.base_path.unwrap_or_default(),
        tokens: http::Tokens::from_environment(),
        trusted_proxies: flags.trusted_proxy,
        provider,
    };
    let served = serve(&nixie, listener, settings).await;
    // A request that is still stuck would keep its connection, and so hold this up.
    let _ = tokio::time::timeout(Duration::from_secs(3), nixie.store.close()).await;
    served
}

async fn serve(
    nixie: &Arc<Nixie>,
    listener: TcpListener,
    settings: http::Settings,
) -> anyhow::Result<()> {
    capture::check_new_queues(nixie).await?;
    if nixie.vhosts.iter().all(|vhost| vhost.queues.is_empty() && vhost.patterns.is_empty()) {
        warn!("No queue is named, so only those picked in the console are captured");
    }
    if let Some(warning) = restore::notice(&nixie.store).await? {
        warn!("All publishing is stopped. {warning}");
    }
    audit::record_safeguards(nixie, settings.provider.as_ref().map(|provider| &provider.settings))
        .await?;
    capture::rebuild::adopt_rules(nixie).await?;
    nixie.release_leases_of_earlier_runs().await?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // So that the first request already finds the named queues.
    capture::roster::wanted(nixie).await?;
    announce(nixie, listener.local_addr()?, settings.base_path.as_str()).await?;

    let mut tasks = JoinSet::new();
    tasks.spawn(capture::roster::run(nixie.clone()));
    tasks.spawn(operations::supervisor::run(nixie.clone()));
    tasks.spawn(capture::rebuild::run(nixie.clone()));
    tasks.spawn(retention::run(nixie.clone()));
    tasks.spawn(rules::run(nixie.clone()));
    for reconciliation in &nixie.reconciliations {
        tasks.spawn(reconcile::follow(nixie.clone(), reconciliation.clone()));
    }
    if nixie.alerts.are_on() {
        tasks.spawn(alerts::run(nixie.clone()));
    }
    if nixie.origins.have_checks() {
        tasks.spawn(proofs::follow_up::run(nixie.clone()));
    }
    tokio::spawn(http::serve(listener, nixie.clone(), settings));

    let work = async {
        let crashed = tokio::select! {
            _ = terminate.recv() => false,
            _ = interrupt.recv() => false,
            _ = tasks.join_next() => true,
        };
        info!("Shutting down, once what was received is stored");
        nixie.shutdown.cancel();
        let ended = async { while tasks.join_next().await.is_some() {} };
        if tokio::time::timeout(SHUTDOWN_PATIENCE, ended).await.is_err() {
            bail!("gave up on a clean shutdown; the broker keeps whatever was not stored");
        }
        if crashed {
            bail!("a background task ended unexpectedly; start Nixie again");
        }
        Ok(())
    };
    tokio::select! {
        result = work => result,
        () = nixie.keep_leases() => unreachable!("leases are renewed for ever"),
    }
}

/// On standard output, not in the log: the link is a credential.
async fn announce(nixie: &Nixie, mut address: SocketAddr, path: &str) -> anyhow::Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    let mut text = format!("Nixie is at http://{address}{path}\n");
    if let Some(token) = access::sessions::setup_link(&nixie.store).await? {
        text += &format!(
            "Create the administrator with this one-time link:\n  http://{address}{path}/setup#{token}\n"
        );
    }
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
