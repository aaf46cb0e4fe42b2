//! Everything that differs between SQLite and PostgreSQL.
//!
//! Both have one writer at a time, so each rule is reasoned about once: what a write transaction
//! has read cannot change before it commits. Work is batched, so the single writer costs little.

mod copy;
mod files;
mod render;

use std::{path::Path, time::Duration};

use futures_util::TryFutureExt;
use sqlx::{
    ConnectOptions, Connection, FromRow, PgPool, Postgres, Sqlite, SqlitePool,
    migrate::Migrator,
    postgres::{PgConnectOptions, PgPoolOptions, PgRow},
    sqlite::{
        SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow, SqliteSynchronous,
    },
};

use super::{
    Result,
    sql::{Sql, sql},
};
use render::{for_postgres, for_sqlite, may_recur};

const READERS: u32 = 8;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that a failover left half open would otherwise be waited on for ever.
const POSTGRES_WRITE_PATIENCE: Duration = Duration::from_secs(20);
const POSTGRES_READ_PATIENCE: Duration = Duration::from_secs(120);
const POSTGRES_PING_PATIENCE: Duration = Duration::from_secs(3);

/// Upgrading a read transaction later could fail at once, whatever the busy timeout.
const SQLITE_WRITE: &str = "BEGIN IMMEDIATE";

/// Each statement is written for an index, and an incident grows a table a hundredfold before its
/// statistics catch up. So these keep PostgreSQL to the plans that SQLite makes.
macro_rules! by_index {
    () => {
        "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
         SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
         SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off;"
    };
}
const POSTGRES_READ: &str =
    concat!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;", by_index!());
/// The timeout frees the lock from a replica that froze while it held it. The commit must be
/// durable, whatever the server's default, because the broker is told that it was.
const POSTGRES_WRITE: &str = concat!(
    "BEGIN ISOLATION LEVEL READ COMMITTED;",
    by_index!(),
    "SET LOCAL idle_in_transaction_session_timeout = '10s';
     SELECT set_config('synchronous_commit', 'on', true)
         WHERE current_setting('synchronous_commit') = 'off';
     SELECT pg_advisory_xact_lock(474215180645)"
);

static SQLITE_SCHEMA: Migrator = sqlx::migrate!("../migrations/sqlite");
static POSTGRES_SCHEMA: Migrator = sqlx::migrate!("../migrations/postgres");

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It changes nothing, not even the schema.
    Reading,
    Writing,
}

#[derive(Clone)]
pub enum Pools {
    Sqlite { readers: SqlitePool, writer: SqlitePool },
    Postgres { readers: PgPool, writer: PgPool },
}

impl Pools {
    pub async fn sqlite(path: &Path, purpose: Purpose) -> Result<Self> {
        let options = (SqliteConnectOptions::new().filename(path).disable_statement_logging())
            // Every row is collected anyway, and a full buffer makes two threads take turns.
            .row_buffer_size(super::BATCH + 1);
        let pool =
            |size| SqlitePoolOptions::new().max_connections(size).acquire_timeout(ACQUIRE_TIMEOUT);
        // A statement for a whole batch takes much memory to keep, and there are many readers.
        let reading = options.clone().read_only(true).statement_cache_capacity(12);
        if purpose == Purpose::Reading {
            let readers = pool(READERS).connect_with(reading).await?;
            return Ok(Self::Sqlite { writer: readers.clone(), readers });
        }
        let writing = (options.create_if_missing(true))
            .statement_cache_capacity(32)
            .journal_mode(SqliteJournalMode::Wal)
            // Anything less could lose an acknowledged message in a power cut.
            .synchronous(SqliteSynchronous::Full)
            // Else an erased message would stay in the file, until its page is used again.
            .pragma("secure_delete", "on")
            // Else each statement of a batch would copy the pages that it changes to a temporary file.
            .pragma("temp_store", "memory")
            .pragma("cache_size", "-16384")
            .pragma("wal_autocheckpoint", "8192")
            .pragma("journal_size_limit", "67108864");
        let writer = pool(1).connect_with(writing).await?;
        SQLITE_SCHEMA.run(&writer).await?;
        let readers = pool(READERS).connect_lazy_with(reading);
        Ok(Self::Sqlite { readers, writer })
    }

    pub async fn postgres(options: &PgConnectOptions, purpose: Purpose) -> Result<Self> {
        let options = options.clone().application_name("nixie").disable_statement_logging();
        // A pool would retry until its timeout, and then hide the cause.
        let mut connection = options.connect().await?;
        if purpose == Purpose::Writing {
            // It holds a lock meanwhile, so replicas that start together take turns.
            POSTGRES_SCHEMA.run(&mut connection).await?;
        }
        let pool = |size| {
            let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(ACQUIRE_TIMEOUT);
            // The pool's own ping has no deadline, and a dead connection would keep its place.
            let pool = pool.after_release(|connection, _| {
                Box::pin(within(POSTGRES_PING_PATIENCE, connection.ping()).map_ok(|()| true))
            });
            pool.connect_lazy_with(options.clone())
        };
        Ok(Self::Postgres { readers: pool(READERS), writer: pool(1) })
    }

    pub async fn begin_read(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { readers, .. } => Transaction::Sqlite(readers.begin().await?),
            Self::Postgres { readers, .. } => {
                begin_postgres(readers, POSTGRES_READ, POSTGRES_READ_PATIENCE).await?
            }
        })
    }

    pub async fn begin_write(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { writer, .. } => {
                Transaction::Sqlite(writer.begin_with(SQLITE_WRITE).await?)
            }
            Self::Postgres { writer, .. } => {
                begin_postgres(writer, POSTGRES_WRITE, POSTGRES_WRITE_PATIENCE).await?
            }
        })
    }

    pub async fn close(&self) {
        // The writer closes last, so that SQLite folds its log into the file.
        match self {
            Self::Sqlite { readers, writer } => (readers.close().await, writer.close().await),
            Self::Postgres { readers, writer } => (readers.close().await, writer.close().await),
        };
    }
}

async fn begin_postgres(
    pool: &PgPool,
    begin: &'static str,
    patience: Duration,
) -> Result<Transaction> {
    Ok(Transaction::Postgres(within(patience, pool.begin_with(begin)).await?, patience))
}

async fn within<T>(patience: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(patience, call).await.map_err(std::io::Error::from)?
}

/// A row that both databases can produce.
pub trait Record:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin
{
}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Record for T {}

pub enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>, Duration),
}

impl Transaction {
    pub async fn all<T: Record>(&mut self, sql: Sql<'_>) -> Result<Vec<T>> {
        match self {
            Self::Sqlite(transaction) => {
                let (is_kept, (text, arguments)) = (may_recur(&sql), for_sqlite(sql)?);
                sqlx::query_as_with(text, arguments)
                    .persistent(is_kept)
                    .fetch_all(&mut **transaction)
                    .await
            }
            Self::Postgres(transaction, patience) => {
                let (text, arguments) = for_postgres(sql)?;
                within(
                    *patience,
                    sqlx::query_as_with(text, arguments).fetch_all(&mut **transaction),
                )
                .await
            }
        }
    }

    pub async fn change(&mut self, sql: Sql<'_>) -> Result<u64> {
        Ok(match self {
            Self::Sqlite(transaction) => {
                let (is_kept, (text, arguments)) = (may_recur(&sql), for_sqlite(sql)?);
                sqlx::query_with(text, arguments)
                    .persistent(is_kept)
                    .execute(&mut **transaction)
                    .await?
                    .rows_affected()
            }
            Self::Postgres(transaction, patience) => {
                let (text, arguments) = for_postgres(sql)?;
                let change = sqlx::query_with(text, arguments).execute(&mut **transaction);
                within(*patience, change).await?.rows_affected()
            }
        })
    }

    /// Looks words up in FTS5, or in a GIN index, which only a bitmap scan can read.
    pub async fn with_words(&mut self, words: &str) -> Result<Vec<i64>> {
        let lookup = match self {
            Self::Sqlite(_) => "SELECT rowid FROM word_index WHERE word_index MATCH ?",
            Self::Postgres(..) => {
                self.change(sql!("SET LOCAL enable_bitmapscan = on")).await?;
                "SELECT rowid FROM word_index
                 WHERE string_to_array(words COLLATE \"C\", ' ') @> string_to_array(?, ' ')"
            }
        };
        Ok(self.all(sql!(lookup, words)).await?.into_iter().map(|(id,)| id).collect())
    }

    /// PostgreSQL numbers its objects anew when it loads a dump. Of an SQLite file only
    /// `nixie backup` makes a copy that can be told, by storing another word than this.
    pub async fn identity(&mut self) -> Result<String> {
        let identity = match self {
            Self::Sqlite(_) => "SELECT 'served'",
            Self::Postgres(..) => {
                "SELECT oid || '/' || CAST(CAST('installation' AS regclass) AS oid)
                 FROM pg_database WHERE datname = current_database()"
            }
        };
        Ok(self.all::<(String,)>(sql!(identity)).await?.remove(0).0)
    }

    /// SQLite cannot be told so within a transaction.
    pub async fn forgo_flush(&mut self) -> Result<()> {
        if let Self::Postgres(..) = self {
            self.change(sql!("SET LOCAL synchronous_commit = off")).await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(transaction) => transaction.commit().await,
            Self::Postgres(transaction, patience) => within(patience, transaction.commit()).await,
        }
    }
}
