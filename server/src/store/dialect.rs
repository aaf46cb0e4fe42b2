//! Everything that differs between SQLite and PostgreSQL.
//!
//! Both have one writer at a time, so each rule is reasoned about once: what a write transaction
//! has read cannot change before it commits. Work is batched, so the single writer costs little.

use std::{fmt::Write, path::Path, time::Duration};

use sqlx::{
    Arguments, AssertSqlSafe, ConnectOptions, FromRow, PgPool, Postgres, Sqlite, SqlitePool,
    error::BoxDynError,
    postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow},
    sqlite::{
        SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow,
        SqliteSynchronous,
    },
};

use super::{
    Result,
    sql::{Column, Param, Sql},
};

const READERS: u32 = 8;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);

/// Upgrading a read transaction later could fail at once, whatever the busy timeout.
const SQLITE_WRITE: &str = "BEGIN IMMEDIATE";
const POSTGRES_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// The timeout frees the lock from a replica that froze while it held it. The commit must be
/// durable, whatever the server's default, because the broker is told that it was.
const POSTGRES_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock(474215180645)";

#[derive(Clone)]
pub enum Pools {
    Sqlite { readers: SqlitePool, writer: SqlitePool },
    Postgres { readers: PgPool, writer: PgPool },
}

impl Pools {
    pub async fn sqlite(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new().filename(path).disable_statement_logging();
        let pool =
            |size| SqlitePoolOptions::new().max_connections(size).acquire_timeout(ACQUIRE_TIMEOUT);
        let writing = (options.clone().create_if_missing(true))
            .journal_mode(SqliteJournalMode::Wal)
            // Anything less could lose an acknowledged message in a power cut.
            .synchronous(SqliteSynchronous::Full)
            .pragma("cache_size", "-32768")
            .pragma("wal_autocheckpoint", "8192")
            .pragma("journal_size_limit", "67108864");
        let writer = pool(1).connect_with(writing).await?;
        sqlx::migrate!("../migrations/sqlite").run(&writer).await?;
        let readers = pool(READERS).connect_lazy_with(options.read_only(true));
        Ok(Self::Sqlite { readers, writer })
    }

    pub async fn postgres(options: &PgConnectOptions) -> Result<Self> {
        let options = options.clone().application_name("nixie").disable_statement_logging();
        // A pool would retry until its timeout, and then hide the cause.
        sqlx::migrate!("../migrations/postgres").run(&mut options.connect().await?).await?;
        let pool = |size| {
            let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(ACQUIRE_TIMEOUT);
            pool.connect_lazy_with(options.clone())
        };
        Ok(Self::Postgres { readers: pool(READERS), writer: pool(1) })
    }

    pub async fn begin_read(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { readers, .. } => Transaction::Sqlite(readers.begin().await?),
            Self::Postgres { readers, .. } => {
                Transaction::Postgres(readers.begin_with(POSTGRES_READ).await?)
            }
        })
    }

    pub async fn begin_write(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { writer, .. } => {
                Transaction::Sqlite(writer.begin_with(SQLITE_WRITE).await?)
            }
            Self::Postgres { writer, .. } => {
                Transaction::Postgres(writer.begin_with(POSTGRES_WRITE).await?)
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

/// A row that both databases can produce.
pub trait Record:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin
{
}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Record for T {}

pub enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

impl Transaction {
    pub async fn all<T: Record>(&mut self, sql: Sql<'_>) -> Result<Vec<T>> {
        match self {
            Self::Sqlite(transaction) => {
                let (text, arguments) = for_sqlite(sql).map_err(sqlx::Error::Encode)?;
                sqlx::query_as_with(text, arguments).fetch_all(&mut **transaction).await
            }
            Self::Postgres(transaction) => {
                let (text, arguments) = for_postgres(sql).map_err(sqlx::Error::Encode)?;
                sqlx::query_as_with(text, arguments).fetch_all(&mut **transaction).await
            }
        }
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(transaction) => transaction.commit().await,
            Self::Postgres(transaction) => transaction.commit().await,
        }
    }
}

type Prepared<A> = std::result::Result<(AssertSqlSafe<String>, A), BoxDynError>;

/// Rows become a `VALUES` list. Numbered parameters would take SQLite quadratic time to parse.
fn for_sqlite(sql: Sql<'_>) -> Prepared<SqliteArguments> {
    let mut arguments = SqliteArguments::default();
    let mut add = |column: &Column<'_>, row: usize| match column {
        Column::Integers(values) => arguments.add(values[row]),
        Column::Texts(values) => arguments.add(values[row].as_deref()),
        Column::Bytes(values) => arguments.add(values[row]),
    };
    let text = fill(sql, |text, param| match param {
        Param::Value(column) => {
            text.push('?');
            add(&column, 0)
        }
        Param::Rows { count: 0, columns } => {
            Ok(write!(text, "SELECT {} WHERE false", vec!["NULL"; columns.len()].join(","))?)
        }
        Param::Rows { count, columns } => {
            let row = format!("({})", vec!["?"; columns.len()].join(","));
            write!(text, "VALUES {}", vec![row.as_str(); count].join(","))?;
            (0..count).try_for_each(|row| columns.iter().try_for_each(|column| add(column, row)))
        }
    })?;
    Ok((text, arguments))
}

/// Rows become one array for each column.
fn for_postgres(sql: Sql<'_>) -> Prepared<PgArguments> {
    let mut arguments = PgArguments::default();
    let text = fill(sql, |text, param| match param {
        Param::Value(column) => {
            match column {
                Column::Integers(values) => arguments.add(values[0]),
                Column::Texts(values) => arguments.add(values[0].as_deref()),
                Column::Bytes(values) => arguments.add(values[0]),
            }?;
            Ok(write!(text, "${}", arguments.len())?)
        }
        Param::Rows { columns, .. } => {
            let mut arrays = Vec::new();
            for column in columns {
                match column {
                    Column::Integers(values) => arguments.add(values),
                    Column::Texts(values) => {
                        arguments.add(values.iter().map(Option::as_deref).collect::<Vec<_>>())
                    }
                    Column::Bytes(values) => arguments.add(values),
                }?;
                arrays.push(format!("${}", arguments.len()));
            }
            Ok(write!(text, "SELECT * FROM unnest({})", arrays.join(","))?)
        }
    })?;
    Ok((text, arguments))
}

/// Replaces each `?`. The result is safe because only literals and placeholders go into it.
fn fill<'a>(
    sql: Sql<'a>,
    mut placeholder: impl FnMut(&mut String, Param<'a>) -> std::result::Result<(), BoxDynError>,
) -> std::result::Result<AssertSqlSafe<String>, BoxDynError> {
    let (mut text, mut params) = (String::new(), sql.params.into_iter());
    for piece in sql.text.split('?') {
        text.push_str(piece);
        if let Some(param) = params.next() {
            placeholder(&mut text, param)?;
        }
    }
    Ok(AssertSqlSafe(text))
}
