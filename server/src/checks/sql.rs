//! A check that runs the user's query for one message, many times over in one statement.
//!
//! So the database itself matches each value, by its own types and collation. Matching returned
//! keys here could miss a row, and a missed row is a second payment.

use std::{path::Path, time::Duration};

use anyhow::{Context, anyhow, bail};
use bigdecimal::BigDecimal;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Either, Encode, Executor, FromRow, IntoArguments,
    SqlSafeStr, Sqlite, Statement, Type, TypeInfo, mysql::MySqlConnectOptions,
    postgres::PgConnectOptions, sqlite::SqliteConnectOptions,
};
use uuid::Uuid;

use super::{Answer, Status};
use crate::{credentials::has_stray_at, query::Field};

/// MariaDB takes at most 64 named subqueries.
const PER_STATEMENT: usize = 50;

pub struct Query {
    database: Database,
    /// The text around the parameters.
    pieces: Vec<String>,
}

enum Database {
    Postgres(Box<PgConnectOptions>),
    MySql(Box<MySqlConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

impl Database {
    /// The error never repeats the URL, which may hold a password.
    fn new(url: &str, folder: &Path) -> anyhow::Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let database = match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => {
                let options = SqliteConnectOptions::new().filename(folder.join(rest));
                return Ok(Self::Sqlite(options.read_only(true).into()));
            }
            "postgres" | "postgresql" => url.parse().map(Box::new).map(Self::Postgres),
            "mysql" | "mariadb" => url.parse().map(Box::new).map(Self::MySql),
            _ => bail!("its URL must start with postgres://, mysql://, sqlite:// or https://"),
        };
        database.ok().filter(|_| !has_stray_at(url)).context(
            "its URL is not of the form SCHEME://USER:PASSWORD@HOST:PORT/NAME; \
             percent-encode any punctuation in the password",
        )
    }
}

impl Query {
    /// Also returns the field behind each `{parameter}`.
    pub fn new(url: &str, text: &str, folder: &Path) -> anyhow::Result<(Self, Vec<Field>)> {
        let (mut pieces, mut fields) = (vec![String::new()], Vec::new());
        let mut rest = text.trim().trim_end_matches(';');
        let mut in_string = false;
        while let Some(next) = rest.chars().next() {
            let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
            match braced.map(|(name, after)| (name.parse::<Field>(), after)) {
                Some((Ok(field), _)) if in_string => {
                    bail!(
                        "{{{field}}} stands inside quotes; it is bound as a value, so remove them"
                    )
                }
                Some((field, after)) if !in_string => {
                    fields.push(field.map_err(|problem| anyhow!(problem))?);
                    pieces.push(String::new());
                    rest = after;
                }
                _ if !in_string && rest.starts_with("--") => {
                    rest = rest.trim_start_matches(|c| c != '\n');
                }
                _ => {
                    in_string ^= next == '\'';
                    pieces[fields.len()].push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        if fields.is_empty() {
            bail!(
                "its query names no value of the message, such as {{message_id}} or {{body.order}}"
            );
        }
        Ok((Self { database: Database::new(url, folder)?, pieces }, fields))
    }

    pub async fn ask(
        &self,
        questions: &[&[String]],
        timeout: Duration,
    ) -> Result<Vec<Answer>, String> {
        self.connect_and_ask(questions, timeout).await.map_err(|error| {
            let said = match error.as_database_error().map(|said| (said.code(), said.message())) {
                // These quote the value that was wrong.
                Some((Some(code), _)) if code.starts_with("22") => format!("SQLSTATE {code}"),
                Some((_, message)) => message.to_owned(),
                None => error.to_string(),
            };
            format!("The query failed: {}.", said.trim_end_matches('.'))
        })
    }

    /// A connection for each batch: one that sat idle for a week would not work when it is needed.
    async fn connect_and_ask(
        &self,
        questions: &[&[String]],
        timeout: Duration,
    ) -> sqlx::Result<Vec<Answer>> {
        let mut parameters = vec![Parameter::Numbered; self.pieces.len() - 1];
        match &self.database {
            Database::Sqlite(options) => {
                let options = options.clone().disable_statement_logging();
                // SQLite converts nothing for a column without a type, so ask for both.
                let as_text = self
                    .run::<Sqlite>(options.connect().await?, &parameters, "TEXT", questions)
                    .await?;
                parameters.fill(Parameter::IntegerIfItIs);
                let as_integers = self
                    .run::<Sqlite>(options.connect().await?, &parameters, "TEXT", questions)
                    .await?;
                Ok(as_text
                    .into_iter()
                    .zip(as_integers)
                    .map(|(one, other)| Ok(one?.max(other?)))
                    .collect())
            }
            Database::MySql(options) => {
                let mut connection = options.clone().disable_statement_logging().connect().await?;
                connection.execute("START TRANSACTION READ ONLY").await?;
                parameters.fill(Parameter::Unnumbered);
                self.run::<sqlx::MySql>(connection, &parameters, "CHAR", questions).await
            }
            Database::Postgres(options) => {
                let mut connection = options.clone().disable_statement_logging().connect().await?;
                let millis = timeout.as_millis();
                let begin = format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {millis}");
                connection.execute(AssertSqlSafe(begin)).await?;
                let untyped = AssertSqlSafe(self.statement(1, &parameters, "TEXT")).into_sql_str();
                if let Some(Either::Left(types)) = connection.prepare(untyped).await?.parameters() {
                    parameters = types.iter().map(|kind| Parameter::of(kind.name())).collect();
                }
                connection.clear_cached_statements().await?;
                self.run::<sqlx::Postgres>(connection, &parameters, "TEXT", questions).await
            }
        }
    }

    async fn run<DB: sqlx::Database>(
        &self,
        mut connection: DB::Connection,
        parameters: &[Parameter],
        text_type: &str,
        questions: &[&[String]],
    ) -> sqlx::Result<Vec<Answer>>
    where
        for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
        for<'q> Option<String>: Encode<'q, DB> + Type<DB>,
        for<'r> (i64, Option<String>): FromRow<'r, DB::Row>,
        DB::Arguments: IntoArguments<DB>,
    {
        let mut all = Vec::new();
        for questions in questions.chunks(PER_STATEMENT) {
            let statement = self.statement(questions.len(), parameters, text_type);
            let mut query = sqlx::query_as::<DB, (i64, Option<String>)>(AssertSqlSafe(statement));
            let mut answers = vec![Ok(Status::NotDone); questions.len()];
            for (question, answer) in questions.iter().zip(&mut answers) {
                for value in question.iter().zip(parameters).map(|(value, how)| how.fit(value)) {
                    if value.is_none() {
                        *answer = Err("A value of it does not fit its type in the query.".into());
                    }
                    query = query.bind(value);
                }
            }
            // Of several rows for one message, the furthest counts.
            for (position, status) in query.fetch_all(&mut connection).await? {
                let (answer, status) = (
                    &mut answers[(position - FIRST_POSITION) as usize],
                    Status::read(&status.unwrap_or_default()),
                );
                *answer = answer.clone().and_then(|so_far| Ok(so_far.max(status?)));
            }
            all.extend(answers);
        }
        connection.close().await?;
        Ok(all)
    }

    fn statement(&self, questions: usize, parameters: &[Parameter], text_type: &str) -> String {
        let subquery = |question: usize| {
            let numbers = question * parameters.len() + 1..;
            let filled = self.pieces.iter().zip(parameters.iter().zip(numbers));
            let filled = filled.map(|(piece, (parameter, n))| piece.clone() + &parameter.spell(n));
            let last = &self.pieces[parameters.len()];
            format!("nixie_{question} (status) AS ({}{last})", String::from_iter(filled))
        };
        let select = |question: usize| {
            let position = FIRST_POSITION + question as i64;
            format!("SELECT {position}, CAST(status AS {text_type}) FROM nixie_{question}")
        };
        let subqueries = Vec::from_iter((0..questions).map(subquery)).join(", ");
        let selects = Vec::from_iter((0..questions).map(select)).join(" UNION ALL ");
        format!("WITH {subqueries} {selects}")
    }
}

/// Large enough that every database takes it for a 64-bit number.
const FIRST_POSITION: i64 = 1 << 40;

/// Values are bound as text. This is how each becomes what the query compares it with.
#[derive(Clone, Copy)]
enum Parameter {
    Unnumbered,
    Numbered,
    IntegerIfItIs,
    Cast(&'static str, fn(&str) -> Option<String>),
}

impl Parameter {
    fn of(postgres_type: &str) -> Self {
        fn spelled<T: std::str::FromStr + ToString>(value: &str) -> Option<String> {
            Some(value.trim().parse::<T>().ok()?.to_string())
        }
        match postgres_type {
            "INT2" | "INT4" | "INT8" => Self::Cast("INT8", spelled::<i64>),
            "NUMERIC" => Self::Cast("NUMERIC", spelled::<BigDecimal>),
            "UUID" => Self::Cast("UUID", spelled::<Uuid>),
            "DATE" => Self::Cast("DATE", spelled::<jiff::civil::Date>),
            _ => Self::Numbered,
        }
    }

    fn spell(self, number: usize) -> String {
        match self {
            Self::Unnumbered => "?".into(),
            Self::Numbered => format!("${number}"),
            Self::IntegerIfItIs => format!(
                "iif(CAST(CAST(${number} AS INT) AS TEXT) = ${number}, ${number} + 0, ${number})"
            ),
            Self::Cast(kind, _) => format!("CAST(${number} AS {kind})"),
        }
    }

    /// `None` for a value that would fail the rest of the batch with it.
    fn fit(self, value: &str) -> Option<String> {
        match self {
            Self::Cast(_, convert) => convert(value),
            Self::Numbered if value.contains('\0') => None,
            _ => Some(value.into()),
        }
    }
}
