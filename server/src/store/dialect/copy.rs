//! Copies every row of SQLite into PostgreSQL. It goes by the schema, so no table can be forgotten.

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, PgConnection, Row, SqliteConnection, sqlite::SqliteRow};

use super::Transaction;
use crate::store::Result;

/// FTS5 keeps no text to copy. The index is made anew.
const LEFT_OUT: [&str; 2] = ["_sqlx_migrations", "word_index"];
const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const NOTHING: i32 = -1;
const CHUNK_BYTES: usize = 1 << 20;

/// In the order of their creation, which puts each after those that it refers to.
const TABLES: &str = "SELECT CAST(c.relname AS TEXT),
        array_agg(CAST(a.attname AS TEXT) ORDER BY a.attnum),
        array_agg(a.atttypid = CAST('bigint' AS regtype) ORDER BY a.attnum),
        bool_or(a.attidentity <> '')
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    WHERE c.relkind = 'r' AND c.relnamespace = CAST(current_schema() AS regnamespace)
    GROUP BY c.oid, c.relname ORDER BY c.oid";

impl Transaction {
    /// Replaces the rows that a new database starts with.
    pub async fn fill_from(&mut self, source: &mut Self) -> Result<()> {
        let (Self::Postgres(target, _), Self::Sqlite(source)) = (self, source) else {
            return Err(std::io::Error::from(std::io::ErrorKind::Unsupported).into());
        };
        let ours: Vec<String> =
            sqlx::query_scalar("SELECT name FROM sqlite_schema").fetch_all(&mut **source).await?;
        sqlx::raw_sql(
            "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0",
        )
        .execute(&mut **target)
        .await?;
        let tables: Vec<(String, Vec<String>, Vec<bool>, bool)> =
            sqlx::query_as(TABLES).fetch_all(&mut **target).await?;
        for (table, columns, are_integers, has_sequence) in tables {
            if !ours.contains(&table) || LEFT_OUT.contains(&&*table) {
                continue;
            }
            // The audit refuses even a delete of nothing.
            if table != "audit" {
                sqlx::raw_sql(AssertSqlSafe(format!("DELETE FROM {table}")))
                    .execute(&mut **target)
                    .await?;
            }
            copy(source, target, &table, &columns.join(", "), &are_integers).await?;
            if has_sequence {
                continue_ids(source, target, &table).await?;
            }
        }
        Ok(())
    }
}

/// In `COPY`'s binary format, where a text is its bytes.
async fn copy(
    source: &mut SqliteConnection,
    target: &mut PgConnection,
    table: &str,
    columns: &str,
    are_integers: &[bool],
) -> Result<()> {
    let mut sink =
        target.copy_in_raw(&format!("COPY {table} ({columns}) FROM STDIN (FORMAT binary)")).await?;
    let mut rows =
        sqlx::query(AssertSqlSafe(format!("SELECT {columns} FROM {table}"))).fetch(source);
    let mut chunk = SIGNATURE.to_vec();
    while let Some(row) = rows.try_next().await? {
        encode(&row, are_integers, &mut chunk)?;
        if chunk.len() > CHUNK_BYTES {
            sink.send(std::mem::take(&mut chunk)).await?;
        }
    }
    chunk.extend((NOTHING as i16).to_be_bytes());
    sink.send(chunk).await?;
    sink.finish().await.map(drop)
}

fn encode(row: &SqliteRow, are_integers: &[bool], chunk: &mut Vec<u8>) -> Result<()> {
    chunk.extend((are_integers.len() as i16).to_be_bytes());
    let mut add = |value: Option<&[u8]>| {
        chunk.extend(value.map_or(NOTHING, |bytes| bytes.len() as i32).to_be_bytes());
        chunk.extend(value.unwrap_or_default());
    };
    for (index, is_integer) in are_integers.iter().enumerate() {
        match is_integer {
            true => add(row
                .try_get::<Option<i64>, _>(index)?
                .map(i64::to_be_bytes)
                .as_ref()
                .map(|bytes| &bytes[..])),
            false => add(row.try_get(index)?),
        }
    }
    Ok(())
}

/// The id of a row that was deleted must not be given again.
async fn continue_ids(
    source: &mut SqliteConnection,
    target: &mut PgConnection,
    table: &str,
) -> Result<()> {
    let last = format!(
        "SELECT max(coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0), coalesce(max(id), 0)) FROM {table}"
    );
    let last: i64 = sqlx::query_scalar(AssertSqlSafe(last)).bind(table).fetch_one(source).await?;
    let restart = sqlx::query("SELECT setval(pg_get_serial_sequence($1, 'id'), $2, false)");
    restart.bind(table).bind(last + 1).execute(target).await.map(drop)
}
