//! Background work runs under a lease, and each of its writes checks the lease's epoch. So a process
//! that was frozen while another took over cannot act late.

use std::time::Duration;

use crate::{
    Error, Nixie, Result, now,
    store::{Lease, Writer},
};

pub const TERM: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);

impl Nixie {
    pub async fn acquire(&self, name: &str) -> Result<Option<Lease>> {
        // Looking first keeps waiting replicas away from the writer.
        if self.store.read().await?.is_held_by_another(name, &self.replica, now()).await? {
            return Ok(None);
        }
        let mut writer = self.store.write().await?;
        let lease = writer.acquire_lease(name, &self.replica, now(), now() + TERM).await?;
        writer.commit().await?;
        Ok(lease)
    }

    pub async fn write_under(&self, lease: &Lease) -> Result<Writer> {
        let mut writer = self.store.write().await?;
        if writer.holds(lease).await? { Ok(writer) } else { Err(Error::Interrupted) }
    }

    pub async fn release(&self, lease: &Lease) -> Result<()> {
        let mut writer = self.store.write().await?;
        writer.release_lease(lease).await?;
        Ok(writer.commit().await?)
    }

    /// A server that has the database to itself need not wait for its last run's leases to lapse.
    pub async fn release_leases_of_earlier_runs(&self) -> Result<()> {
        if self.store.is_exclusive() {
            let mut writer = self.store.write().await?;
            writer.release_all_leases().await?;
            writer.commit().await?;
        }
        Ok(())
    }

    /// Renews all of this process's leases in one write. It never returns.
    pub async fn keep_leases(&self) {
        let renew = async || {
            let mut writer = self.store.write().await?;
            writer.renew_leases(&self.replica, now() + TERM).await?;
            writer.commit().await
        };
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            if let Err(error) = renew().await {
                tracing::error!(error = error.to_string(), "Cannot write to the database");
            }
        }
    }
}
