//! The only place that knows our tables. Each file adds its statements to [`Reader`] and [`Writer`].

mod activity;
mod alerts;
mod attempts;
mod audit;
mod candidates;
mod derived;
mod dialect;
mod discrepancies;
mod discrepancy_repairs;
mod erasure;
mod filter;
mod findings;
mod groups;
mod imports;
mod installation;
mod items;
mod json;
mod leases;
mod location;
mod messages;
mod operations;
mod queues;
mod revisions;
mod rules;
mod runs;
mod searches;
mod shares;
mod sql;
mod tallies;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod tickets;
mod tokens;
mod users;
mod words;

use std::{
    fs::File,
    ops::{Deref, DerefMut},
    sync::Arc,
};

pub use alerts::NewAlert;
pub use attempts::{Attempt, NewAttempt, NewClaim, Sending};
pub use audit::{AuditFilter, NewAuditEntry};
pub use candidates::{Candidate, Standing, Version};
pub use derived::{Derivation, Derived, GroupKey};
pub use discrepancies::{Difference, DiscrepancyFilter, LedgerEntry, LedgerStanding};
pub use filter::{Filter, Span};
pub use groups::{Count, GroupRow};
pub use imports::{Known, NewImport, Whole};
pub use items::{ItemFilter, ItemResult, MessageItem};
pub use leases::Lease;
pub use location::Location;
pub use messages::{Arrival, NewMessage};
pub use operations::{NewOperation, OperationRow};
pub use queues::Pick;
pub use revisions::NewRevision;
pub use rules::RuleRow;
pub use shares::{Share, Sight};
pub use tallies::minute;
pub use tickets::TicketKind;
pub use words::{IndexEntry, SieveRow};

use dialect::{Pools, Record, Transaction};
use sql::Sql;

pub type Error = sqlx::Error;
pub type Result<T> = std::result::Result<T, Error>;

/// The most rows that one statement takes. It keeps SQLite under its limit of 32,766 values, and
/// each turn at the writer short.
pub const BATCH: usize = 1000;
/// A statement for a multiple of this many rows stays prepared.
pub const ROUND_BATCH: usize = 250;
/// How much content a batch holds in memory at a time, beyond one message.
pub const HELD_BYTES: i64 = 16 << 20;

#[derive(Clone)]
pub struct Store {
    pools: Pools,
    /// Held by the one server that an SQLite file may have.
    lock: Option<Arc<File>>,
}

impl Store {
    /// Whether no other server can be using the database.
    pub fn is_exclusive(&self) -> bool {
        self.lock.is_some()
    }

    /// A consistent snapshot. Drop it before waiting on anything else.
    pub async fn read(&self) -> Result<Reader> {
        self.pools.begin_read().await.map(Reader)
    }

    /// The database's only write transaction. Never hold it across a call to the broker, and never
    /// ask for a second. Dropping it rolls it back.
    pub async fn write(&self) -> Result<Writer> {
        self.pools.begin_write().await.map(Reader).map(Writer)
    }

    /// Gets what was erased out of the files themselves, as far as the database allows.
    pub async fn purge(&self) -> Result<()> {
        self.pools.purge().await
    }

    pub async fn close(&self) {
        self.pools.close().await;
    }
}

pub struct Reader(Transaction);

impl Reader {
    async fn all<T: Record>(&mut self, sql: Sql<'_>) -> Result<Vec<T>> {
        self.0.all(sql).await
    }

    async fn first<T: Record>(&mut self, sql: Sql<'_>) -> Result<Option<T>> {
        Ok(self.all(sql).await?.into_iter().next())
    }

    async fn integers(&mut self, sql: Sql<'_>) -> Result<Vec<i64>> {
        Ok(self.all::<(i64,)>(sql).await?.into_iter().map(|(integer,)| integer).collect())
    }

    async fn integer(&mut self, sql: Sql<'_>) -> Result<i64> {
        self.integers(sql).await?.pop().ok_or(Error::RowNotFound)
    }

    async fn exists(&mut self, sql: Sql<'_>) -> Result<bool> {
        Ok(self.first::<()>(sql).await?.is_some())
    }
}

pub struct Writer(Reader);

impl Writer {
    pub async fn commit(self) -> Result<()> {
        self.0.0.commit().await
    }

    /// A crash can undo it until the next [`flush`](Self::flush), so the caller must check that it has not.
    pub async fn commit_lazily(mut self) -> Result<()> {
        self.0.0.forgo_flush().await?;
        self.commit().await
    }

    /// Commits a change, which proves that the database can be written and makes all earlier commits durable.
    pub async fn flush(mut self) -> Result<()> {
        self.reserve_message_ids(0).await?;
        self.commit().await
    }

    async fn run(&mut self, sql: Sql<'_>) -> Result<()> {
        self.change(sql).await.map(drop)
    }

    /// Returns how many rows it changed.
    async fn change(&mut self, sql: Sql<'_>) -> Result<u64> {
        self.0.0.change(sql).await
    }
}

impl Deref for Writer {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.0
    }
}

impl DerefMut for Writer {
    fn deref_mut(&mut self) -> &mut Reader {
        &mut self.0
    }
}
