use nixie_api::Timestamp;
use uuid::Uuid;

use super::{
    Reader, Result, Writer,
    sql::{Rows, sql},
};

/// The right to do one piece of background work. The epoch grows each time it changes hands.
#[derive(Clone, Debug)]
pub struct Lease {
    pub name: String,
    pub epoch: i64,
}

impl Reader {
    /// Whether nobody has taken the lease over. It may have lapsed: that harms nobody.
    pub async fn holds(&mut self, lease: &Lease) -> Result<bool> {
        self.exists(sql!(
            "SELECT 1 FROM leases WHERE name = ? AND epoch = ?",
            &lease.name,
            lease.epoch
        ))
        .await
    }

    pub async fn is_held_by_another(
        &mut self,
        name: &str,
        us: &Uuid,
        now: Timestamp,
    ) -> Result<bool> {
        let held = "SELECT 1 FROM leases WHERE name = ? AND holder <> ? AND expires_at > ?";
        self.exists(sql!(held, name, us, now)).await
    }
}

impl Writer {
    /// Takes the lease if it is free, has lapsed, or is the holder's own.
    pub async fn acquire_lease(
        &mut self,
        name: &str,
        holder: &Uuid,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<Option<Lease>> {
        let epochs = self.integers(sql!(
            "INSERT INTO leases (name, holder, epoch, expires_at) VALUES (?, ?, 1, ?)
             ON CONFLICT (name) DO UPDATE
             SET holder = excluded.holder, epoch = leases.epoch + 1, expires_at = excluded.expires_at
             WHERE leases.expires_at <= ? OR leases.holder = excluded.holder
             RETURNING epoch",
            name,
            holder,
            until,
            now,
        ));
        Ok(epochs.await?.pop().map(|epoch| Lease { name: name.to_owned(), epoch }))
    }

    pub async fn renew_leases(
        &mut self,
        holder: &Uuid,
        names: &[String],
        until: Timestamp,
    ) -> Result<()> {
        let renew =
            "UPDATE leases SET expires_at = ? WHERE name IN (?) AND holder = ? AND expires_at > 0";
        self.run(sql!(renew, until, Rows::of(names).column(|name| name), holder)).await
    }

    /// The row stays, so that its epoch is never used again.
    pub async fn release_lease(&mut self, lease: &Lease) -> Result<()> {
        let release = "UPDATE leases SET expires_at = 0 WHERE name = ? AND epoch = ?";
        self.run(sql!(release, &lease.name, lease.epoch)).await
    }

    pub async fn release_all_leases(&mut self) -> Result<()> {
        self.run(sql!("UPDATE leases SET expires_at = 0 WHERE expires_at > 0")).await
    }
}
