//! Streams a query's rows. They come in each database's text protocol, so any type can be read, and exactly.

use std::borrow::Cow;

use futures_util::TryStreamExt;
use regex::{Captures, Regex};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Decode, Executor, MySql, Postgres, Row, Sqlite,
    TypeInfo, ValueRef,
};

use super::{Problem, Spool};
use crate::{
    external::database::{Database, complaint},
    rows::{Cell, DecimalMark, Reading},
    runtime::Turn,
};

pub async fn read(database: &Database, query: &str, spool: &mut Spool) -> Result<(), Problem> {
    match database {
        Database::Sqlite(options) => {
            let options = options.clone().read_only(true).row_buffer_size(1000);
            stream::<Sqlite>(options.connect().await, "PRAGMA query_only = on", query, spool).await
        }
        Database::MySql(options) => {
            stream::<MySql>(
                options.connect().await,
                "SET SESSION TRANSACTION READ ONLY",
                &with_key_quoted(query),
                spool,
            )
            .await
        }
        Database::Postgres(options) => {
            let session = "SET default_transaction_read_only = on; SET bytea_output = hex; SET lc_monetary = 'C'";
            stream::<Postgres>(options.connect().await, session, query, spool).await
        }
    }
}

/// We ask for a column named `key`, and MySQL reserves the word.
fn with_key_quoted(query: &str) -> Cow<'_, str> {
    let alias = Regex::new(r#"'[^']*'|"[^"]*"|(?i)\b(as\s+)key\b"#).expect("it is valid");
    alias.replace_all(query, |found: &Captures<'_>| {
        found.get(1).map_or(found[0].into(), |word| format!("{}`key`", word.as_str()))
    })
}

async fn stream<DB: sqlx::Database>(
    connection: sqlx::Result<DB::Connection>,
    session: &'static str,
    query: &str,
    spool: &mut Spool,
) -> Result<(), Problem>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    for<'r> &'r [u8]: Decode<'r, DB>,
    for<'r> &'r str: Decode<'r, DB>,
    usize: sqlx::ColumnIndex<DB::Row>,
{
    let failed = |error| format!("The query failed: {}.", complaint(&error));
    let mut connection = connection
        .map_err(|error| format!("The database cannot be reached: {}.", complaint(&error)))?;
    connection.execute(session).await.map_err(failed)?;
    let (mut rows, mut columns, mut turn) =
        (connection.fetch(AssertSqlSafe(query)), Vec::new(), Turn::begin());
    while let Some(row) = rows.try_next().await.map_err(failed)? {
        if columns.is_empty() {
            columns = spool.header(row.columns().iter().map(Column::name))?;
        } else if columns.len() != row.len() {
            return Err("The query must be one statement.".into());
        }
        for (index, column) in columns.iter().enumerate() {
            put::<DB>(spool, *column, &row, index).map_err(failed)?;
        }
        spool.end_row(|number| format!("Row {number}"))?;
        if spool.count.is_multiple_of(1000) {
            turn.give_way().await;
        }
    }
    Ok(())
}

fn put<DB: sqlx::Database>(
    spool: &mut Spool,
    column: usize,
    row: &DB::Row,
    index: usize,
) -> sqlx::Result<()>
where
    for<'r> &'r [u8]: Decode<'r, DB>,
    for<'r> &'r str: Decode<'r, DB>,
    usize: sqlx::ColumnIndex<DB::Row>,
{
    let value = row.try_get_raw(index)?;
    let text = || row.try_get_unchecked::<&str, _>(index);
    let bytes;
    // SQLite gives each value a type of its own.
    let kind = value.type_info();
    let cell = match kind.name().strip_suffix(" UNSIGNED").unwrap_or(kind.name()) {
        _ if value.is_null() => Cell::NULL,
        "BOOL" => Cell::Literal(if text()? == "t" { "true" } else { "false" }),
        "BIGINT" | "BOOLEAN" | "DECIMAL" | "DOUBLE" | "FLOAT" | "FLOAT4" | "FLOAT8" | "INT"
        | "INT2" | "INT4" | "INT8" | "INTEGER" | "MEDIUMINT" | "NUMERIC" | "REAL" | "SMALLINT"
        | "TINYINT" => Cell::Literal(text()?),
        "MONEY" => {
            Reading::cell(Some(Reading::Amount(DecimalMark::Point)), text()?, |cell| {
                spool.put(column, &cell)
            });
            return Ok(());
        }
        "JSON" | "JSONB" => Cell::of_json(text()?),
        "BYTEA" => {
            bytes = hex::decode(text()?.trim_start_matches("\\x"))
                .map_err(|error| sqlx::Error::Decode(error.into()))?;
            Cell::of_bytes(&bytes)
        }
        "BIT"
            if let [bit @ (0 | 1)] =
                row.try_get_unchecked::<&[u8], _>(index).unwrap_or_default() =>
        {
            Cell::Literal(["0", "1"][usize::from(*bit)])
        }
        _ => text()
            .map(|text| Cell::Text(text.into()))
            .or_else(|_| row.try_get_unchecked(index).map(Cell::of_bytes))?,
    };
    spool.put(column, &cell);
    Ok(())
}
