//! Limits failed sign-ins, by name and by address. The counts are in the database, so they hold
//! across replicas and restarts.

use std::{net::IpAddr, time::Duration};

use crate::{
    Error, Result,
    message::digest::{Digest, digest},
    now,
    store::{Reader, Store, Writer},
};

const WINDOW: Duration = Duration::from_mins(5);
const TRIES_FOR_A_NAME: i64 = 5;
/// A whole office may share one.
const TRIES_FROM_AN_ADDRESS: i64 = 100;

/// A try that counts as failed, unless it is forgiven.
pub struct Try {
    name: Option<Digest>,
    address: Digest,
}

impl Try {
    /// It is counted before the password is looked at, so that many at once gain nothing. A try
    /// through the provider has no name, and guesses at passwords do not count against it.
    pub async fn begin(store: &Store, name: Option<&str>, address: IpAddr) -> Result<Self> {
        let network = match address.to_canonical() {
            IpAddr::V4(address) => address.octets().to_vec(),
            // One machine can have a whole /64.
            IpAddr::V6(address) => address.octets()[..8].to_vec(),
        };
        let this = Self {
            name: name.map(name_key),
            address: digest(&[&network, &[name.is_some().into()]]),
        };
        // Looking first keeps whoever is locked out away from the writer.
        this.check(&mut store.read().await?).await?;
        let mut writer = store.write().await?;
        this.check(&mut writer).await?;
        for (key, _) in this.limits() {
            writer.count_sign_in_try(&key, now(), now() + WINDOW).await?;
        }
        writer.commit().await?;
        Ok(this)
    }

    fn limits(&self) -> Vec<(Digest, i64)> {
        self.name
            .map(|name| (name, TRIES_FOR_A_NAME))
            .into_iter()
            .chain([(self.address, TRIES_FROM_AN_ADDRESS)])
            .collect()
    }

    async fn check(&self, reader: &mut Reader) -> Result<()> {
        for (key, most) in self.limits() {
            if let Some((_, until)) =
                reader.sign_in_tries(&key, now()).await?.filter(|(count, _)| *count >= most)
            {
                return Err(Error::Throttled(
                    until.micros().abs_diff(now().micros()).div_ceil(1_000_000),
                ));
            }
        }
        Ok(())
    }

    pub async fn forgive(self, writer: &mut Writer) -> Result<()> {
        if let Some(name) = &self.name {
            writer.forgive_sign_in_tries(name, TRIES_FOR_A_NAME).await?;
        }
        Ok(writer.forgive_sign_in_tries(&self.address, 1).await?)
    }
}

pub async fn unlock(writer: &mut Writer, name: &str) -> Result<()> {
    Ok(writer.forgive_sign_in_tries(&name_key(name), TRIES_FOR_A_NAME).await?)
}

/// Hashed, since people type their password there too.
fn name_key(name: &str) -> Digest {
    digest(&[name.as_bytes()])
}
