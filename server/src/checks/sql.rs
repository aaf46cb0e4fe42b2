//! A check that runs the user's query for one message, many times over in one statement.
//!
//! So the database itself matches each value, by its own types and collation. Matching returned
//! keys here could miss a row, and a missed row is a second payment.

use std::{collections::VecDeque, path::Path, time::Duration};

use anyhow::ensure;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Encode, Executor, FromRow, IntoArguments, MySql,
    Postgres, Row, Sqlite, Type,
    mysql::{MySqlDatabaseError, MySqlRow},
};

use super::{Answer, Status};
use crate::{
    external::{
        database::{Database, complaint},
        statement::{Statement, postgres_casts},
    },
    query::Field,
};

/// MariaDB takes at most 64 named subqueries.
const PER_STATEMENT: usize = 50;
const TRUNCATED_VALUE: u32 = 1292;
/// Large enough that every database takes it for a 64-bit number.
const FIRST_POSITION: i64 = 1 << 40;

pub struct Query {
    database: Database,
    text: Statement,
}

impl Query {
    /// Also returns the field behind each `{parameter}`.
    pub fn new(url: &str, text: &str, folder: &Path) -> anyhow::Result<(Self, Vec<Field>)> {
        let (text, fields) = Statement::parse(text)?;
        ensure!(
            !fields.is_empty(),
            "its query names no value of the message, such as {{message_id}} or {{body.order}}"
        );
        Ok((Self { database: Database::new(url, folder)?, text }, fields))
    }

    pub async fn ask(
        &self,
        questions: &[&[String]],
        timeout: Duration,
    ) -> Result<Vec<Answer>, String> {
        self.connect_and_ask(questions, timeout)
            .await
            .map_err(|error| format!("The query failed: {}.", complaint(&error)))
    }

    /// A connection for each batch: one that sat idle for a week would not work when it is needed.
    async fn connect_and_ask(
        &self,
        questions: &[&[String]],
        timeout: Duration,
    ) -> sqlx::Result<Vec<Answer>> {
        let each = |parameter: &str| self.text.each(parameter);
        match &self.database {
            Database::Sqlite(options) => {
                let options = options.clone().read_only(true);
                let run = async |parameter| {
                    let dialect = Dialect {
                        begin: "BEGIN".into(),
                        parameters: each(parameter),
                        text: "TEXT",
                        coercion: None,
                    };
                    self.run::<Sqlite>(options.connect().await?, &dialect, questions).await
                };
                // SQLite converts nothing for a column without a type, so ask for both.
                let as_text = run("$#").await?;
                let as_integers =
                    run("iif(CAST(CAST($# AS INT) AS TEXT) = $#, $# + 0, $#)").await?;
                Ok(as_text
                    .into_iter()
                    .zip(as_integers)
                    .map(|(one, other)| Ok(one?.max(other?)))
                    .collect())
            }
            Database::MySql(options) => {
                let connection = options.connect().await?;
                let dialect = Dialect {
                    begin: "START TRANSACTION READ ONLY".into(),
                    parameters: each("?"),
                    text: "CHAR",
                    coercion: Some(|row: &MySqlRow| {
                        row.try_get::<u32, _>("Code").map_or(true, |code| code == TRUNCATED_VALUE)
                    }),
                };
                self.run::<MySql>(connection, &dialect, questions).await
            }
            Database::Postgres(options) => {
                let mut connection = options.connect().await?;
                let begin = format!(
                    "BEGIN READ ONLY; SET LOCAL statement_timeout = {}",
                    timeout.as_millis()
                );
                let mut dialect = Dialect::<Postgres> {
                    begin,
                    parameters: each("$#"),
                    text: "TEXT",
                    coercion: None,
                };
                dialect.parameters =
                    postgres_casts(&mut connection, self.statement(1, &dialect)).await?;
                self.run::<Postgres>(connection, &dialect, questions).await
            }
        }
    }

    async fn run<DB: sqlx::Database>(
        &self,
        mut connection: DB::Connection,
        dialect: &Dialect<DB>,
        questions: &[&[String]],
    ) -> sqlx::Result<Vec<Answer>>
    where
        for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
        for<'q> String: Encode<'q, DB> + Type<DB>,
        for<'r> (i64, Option<String>): FromRow<'r, DB::Row>,
        DB::Arguments: IntoArguments<DB>,
    {
        let begin = || AssertSqlSafe(dialect.begin.clone());
        connection.execute(begin()).await?;
        let (mut all, mut chunks) =
            (Vec::new(), VecDeque::from_iter(questions.chunks(PER_STATEMENT)));
        while let Some(chunk) = chunks.pop_front() {
            let query = sqlx::query_as(AssertSqlSafe(self.statement(chunk.len(), dialect)));
            let query = chunk
                .iter()
                .copied()
                .flatten()
                .fold(query, |query, value| query.bind(value.clone()));
            let rows = query.fetch_all(&mut connection).await;
            let was_coerced = match dialect.coercion.filter(|_| rows.is_ok()) {
                Some(is_coercion) => {
                    connection.fetch_all("SHOW WARNINGS").await?.iter().any(is_coercion)
                }
                None => false,
            };
            match rows {
                Ok(rows) if !was_coerced => all.extend(answers(chunk.len(), rows)),
                Err(error) if !is_about_a_value(&error) => return Err(error),
                // Dead letters are often malformed, and one must not hold the others.
                _ => {
                    connection.execute("ROLLBACK").await?;
                    connection.execute(begin()).await?;
                    match chunk {
                        [_] => all
                            .push(Err("A value of it does not fit its place in the query.".into())),
                        _ => chunk.chunks(1).rev().for_each(|one| chunks.push_front(one)),
                    }
                }
            }
        }
        connection.close().await?;
        Ok(all)
    }

    fn statement<DB: sqlx::Database>(
        &self,
        questions: usize,
        Dialect { parameters, text, .. }: &Dialect<DB>,
    ) -> String {
        let subquery = |question: usize| {
            let filled = self.text.spelled(parameters, question * parameters.len() + 1);
            format!("nixie_{question} (status) AS ({filled})")
        };
        let select = |question: usize| {
            let position = FIRST_POSITION + question as i64;
            format!("SELECT {position}, CAST(status AS {text}) FROM nixie_{question}")
        };
        let subqueries = Vec::from_iter((0..questions).map(subquery)).join(", ");
        let selects = Vec::from_iter((0..questions).map(select)).join(" UNION ALL ");
        format!("WITH {subqueries} {selects}")
    }
}

struct Dialect<DB: sqlx::Database> {
    begin: String,
    /// How each is spelled, with `#` for its number. All are bound as text.
    parameters: Vec<String>,
    /// The name of the type.
    text: &'static str,
    /// MySQL reads "5-B" as the number 5, and only warns. This tells such a warning.
    coercion: Option<fn(&DB::Row) -> bool>,
}

/// Of several rows for one message, the furthest counts.
fn answers(questions: usize, rows: Vec<(i64, Option<String>)>) -> Vec<Answer> {
    let mut answers = vec![Ok(Status::NotDone); questions];
    for (position, status) in rows {
        let answer = &mut answers[(position - FIRST_POSITION) as usize];
        let status = Status::read(&status.unwrap_or_default());
        *answer = answer.clone().and_then(|so_far| Ok(so_far.max(status?)));
    }
    answers
}

/// The standard's data exceptions, which quote the value, and MySQL's mixes of collations.
fn is_about_a_value(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| {
        let mysql = error.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number);
        error.code().is_some_and(|code| code.len() == 5 && code.starts_with("22"))
            || matches!(mysql, Some(1267 | 1270 | 1271 | 3988))
    })
}
