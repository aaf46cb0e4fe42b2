//! What every piece of work shares.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use nixie_api::Target;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    Error, Result,
    alarm::Alarm,
    alerts::Alerts,
    broker::Vhost,
    frameworks::Frameworks,
    leases::LeaseNames,
    masking::Mask,
    message::digest::{Digest, digest, digest_of},
    origins::{Origin, Origins},
    payload::Decoder,
    reconcile::Reconciliation,
    search::Search,
    store::{Derivation, Reader, Store},
};

pub struct Nixie {
    pub store: Store,
    pub vhosts: Vec<Vhost>,
    pub frameworks: Frameworks,
    pub decoder: Decoder,
    pub origins: Origins,
    pub mask: Mask,
    pub reconciliations: Vec<Arc<Reconciliation>>,
    pub alerts: Alerts,
    /// Differs between servers that could derive other columns or words from the same bytes.
    pub rules: Digest,
    /// Tells this process from the other replicas, and from its own earlier runs.
    pub replica: Uuid,
    pub lease_names: LeaseNames,
    pub alarm: Alarm,
    /// Wakes the supervisor of operations, which also polls.
    pub work_to_do: Notify,
    pub shutdown: CancellationToken,
}

impl Nixie {
    pub fn new(
        store: Store,
        vhosts: Vec<Vhost>,
        frameworks: Frameworks,
        decoder: Decoder,
        origins: Origins,
        mask: Mask,
    ) -> Self {
        let redirects =
            digest_of(&Vec::from_iter(vhosts.iter().flat_map(|vhost| &vhost.redirects)));
        let (reconciliations, alerts, lease_names, alarm, work_to_do, shutdown) =
            Default::default();
        Self {
            rules: digest(&[
                &frameworks.identity(),
                &decoder.identity(),
                &origins.identity(),
                &mask.identity(),
                &redirects,
            ]),
            reconciliations,
            alerts,
            origins,
            store,
            vhosts,
            frameworks,
            decoder,
            replica: Uuid::now_v7(),
            lease_names,
            alarm,
            mask,
            work_to_do,
            shutdown,
        }
    }

    pub fn vhost(&self, broker: &str, name: &str) -> Option<&Vhost> {
        self.vhosts.iter().find(|vhost| vhost.broker == broker && vhost.name() == name)
    }

    /// What the config says of a message of that queue's virtual host that goes back to its origin.
    pub fn origin(&self, queue: &Target, origin: Option<&String>) -> Option<Origin<'_>> {
        let vhost = self.vhost(&queue.broker, &queue.vhost).filter(|_| !self.origins.is_empty())?;
        self.origins.of(&vhost.queue(vhost.redirected(origin?)), origin.map(String::as_str))
    }

    pub fn search(&self) -> Search<'_> {
        Search { store: &self.store, decoder: &self.decoder, mask: &self.mask }
    }

    /// Not so if a replica with another version or config has started since this one did.
    pub async fn has_current_rules(&self, reader: &mut Reader) -> Result<bool> {
        Ok(reader.derivation().await?.rules == Some(self.rules))
    }

    /// Whether every stored message has been read by our rules.
    pub async fn is_up_to_date(&self, reader: &mut Reader) -> Result<bool> {
        let Derivation { rules, rebuilt_through } = reader.derivation().await?;
        Ok(rules == Some(self.rules) && rebuilt_through.is_none())
    }

    /// Repeats a write through a database outage, where giving up would forget something.
    pub async fn insist<T, F: Future<Output = Result<T>>>(
        &self,
        write: impl FnMut() -> F,
    ) -> Result<T> {
        (write.retry(backoff()).sleep(tokio::time::sleep))
            .when(|error| matches!(error, Error::Store(_)))
            .notify(|error, _| self.report(error))
            .await
    }

    /// For a write that nobody waits for, and that is tried again.
    pub fn report(&self, error: &Error) {
        match error {
            Error::Store(error) => self.alarm.raise(error),
            Error::Interrupted => {}
            other => {
                tracing::error!(error = other.to_string(), "Background work failed; trying again")
            }
        }
    }

    /// Sleeps, and says whether to carry on: a shutdown cuts it short.
    pub async fn rest(&self, duration: Duration) -> bool {
        self.shutdown.run_until_cancelled(tokio::time::sleep(duration)).await.is_some()
    }
}

pub fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(200))
        .with_max_delay(Duration::from_secs(5))
        .with_jitter()
        .without_max_times()
}
