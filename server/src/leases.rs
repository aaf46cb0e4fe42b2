//! Background work runs under a lease, and each of its writes checks the lease's epoch. So a process
//! that was frozen while another took over cannot act late.

use std::{
    collections::HashSet,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use crate::{
    Error, Nixie, Result, now,
    store::{BATCH, Lease, Writer},
};

pub const TERM: Duration = Duration::from_secs(10);
const STANDBY_POLL: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(3);

/// The names of the leases that this process's tasks hold or are asking for.
#[derive(Clone, Default)]
pub struct LeaseNames(Arc<Mutex<HashSet<String>>>);

impl LeaseNames {
    fn lock(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Renewed until it is released or dropped. Dropped, it lapses.
pub struct HeldLease {
    lease: Lease,
    names: LeaseNames,
}

impl Deref for HeldLease {
    type Target = Lease;

    fn deref(&self) -> &Lease {
        &self.lease
    }
}

impl Drop for HeldLease {
    fn drop(&mut self) {
        self.names.lock().remove(&self.lease.name);
    }
}

impl Nixie {
    /// `None` while another task or another replica has it.
    pub async fn acquire(&self, name: &str) -> Result<Option<HeldLease>> {
        if !self.lease_names.lock().insert(name.to_owned()) {
            return Ok(None);
        }
        let asked_for = Lease { name: name.to_owned(), epoch: 0 };
        let mut held = HeldLease { lease: asked_for, names: self.lease_names.clone() };
        // Looking first keeps waiting replicas away from the writer.
        if self.store.read().await?.is_held_by_another(name, &self.replica, now()).await? {
            return Ok(None);
        }
        let mut writer = self.store.write().await?;
        let Some(lease) = writer.acquire_lease(name, &self.replica, now(), now() + TERM).await?
        else {
            return Ok(None);
        };
        writer.commit().await?;
        held.lease = lease;
        Ok(Some(held))
    }

    /// Does the work whenever this process can get the lease, until it is told to stop.
    pub async fn whenever_leased<F: Future<Output = ()>>(
        &self,
        name: &str,
        stop: &CancellationToken,
        work: impl Fn(Lease) -> F,
    ) {
        while !stop.is_cancelled() {
            if let Ok(Some(held)) = self.acquire(name).await.inspect_err(|error| self.report(error))
            {
                work(held.lease.clone()).await;
                // If this fails, it lapses.
                let _ = self.release(held).await;
            }
            stop.run_until_cancelled(tokio::time::sleep(STANDBY_POLL)).await;
        }
    }

    pub async fn write_under(&self, lease: &Lease) -> Result<Writer> {
        let mut writer = self.store.write().await?;
        if writer.holds(lease).await? { Ok(writer) } else { Err(Error::Interrupted) }
    }

    pub async fn release(&self, lease: HeldLease) -> Result<()> {
        let mut writer = self.store.write().await?;
        writer.release_lease(&lease).await?;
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

    /// Renews all of this process's leases in one transaction. It never returns.
    pub async fn keep_leases(&self) {
        let renew = async || {
            let mut writer = self.store.write().await?;
            let names = Vec::from_iter(self.lease_names.lock().iter().cloned());
            for names in names.chunks(BATCH) {
                writer.renew_leases(&self.replica, names, now() + TERM).await?;
            }
            writer.commit().await
        };
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            if let Err(error) = renew().await {
                self.alarm.raise(&error);
            }
        }
    }
}
