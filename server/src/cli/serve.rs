//! `nixie serve`: start the work, and stop it cleanly on a signal.

use std::{io::Write, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use clap::Args;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tracing::{info, warn};

use super::setup::{Flags, Setup, cannot_listen};
use crate::{
    Nixie, access, alerts, audit, capture, frameworks::Frameworks, http, operations, proofs,
    reconcile, restore, retention, rules,
};

/// Under the 30 seconds after which Kubernetes kills a process.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(20);

/// Mirror dead-letter queues into a database, and serve the console and the API.
///
/// Capture takes each message out of its queue once it is stored, so the queues will be emptied.
#[derive(Args)]
#[command(after_help = "Example:
  nixie serve --broker amqp://guest:guest@localhost:5672/%2f --queue orders.dlq

NIXIE_ADMIN_TOKEN sets a bearer token for scripts, NIXIE_LOG the level of the log, and NIXIE_LOG_FORMAT=json
its format. A secret can come from a file, as with NIXIE_ADMIN_TOKEN_FILE or NIXIE_BROKER_FILE.")]
pub struct Serve {
    #[command(flatten)]
    flags: Flags,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let Setup { database, listen, vhosts, http, file } = self.flags.check()?;
        let listener = TcpListener::bind(&listen).await.with_context(|| cannot_listen(&listen))?;
        let (store, frameworks) =
            (database.open_to_serve().await?, Frameworks::new(file.frameworks));
        let nixie = Arc::new(Nixie {
            reconciliations: file.reconciliations.into_iter().map(Arc::new).collect(),
            alerts: file.alerts,
            ..Nixie::new(store, vhosts, frameworks, file.decoder, file.origins, file.mask)
        });
        let served = serve(&nixie, listener, http).await;
        // A request that is still stuck would keep its connection, and so hold this up.
        let _ = tokio::time::timeout(Duration::from_secs(3), nixie.store.close()).await;
        served
    }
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
