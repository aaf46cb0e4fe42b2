//! The one statement by which Nixie writes to an application's table, and which its user supplies.

use std::sync::Arc;

use anyhow::ensure;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Encode, Executor, IntoArguments, MySql, Postgres, Sqlite, Type,
};

use super::Problem;
use crate::{
    external::{
        database::{Database, complaint},
        statement::{Statement, postgres_casts},
    },
    rows::{Placeholder, Rows, binary},
};

pub struct WriteBack {
    database: Arc<Database>,
    statement: Statement,
    pub parameters: Vec<Placeholder>,
}

impl WriteBack {
    pub fn new(database: Arc<Database>, text: &str) -> anyhow::Result<Self> {
        let (statement, parameters) = Statement::parse(text)?;
        ensure!(
            !parameters.is_empty(),
            "it names no value of the row, such as {{key}}, so it would change every row"
        );
        Ok(Self { database, statement, parameters })
    }

    pub async fn run(&self, rows: Rows<'_>) -> Result<(), Problem> {
        let values =
            self.parameters.iter().map(|one| one.text(rows)).collect::<Result<Vec<_>, _>>()?;
        let plain = |spelling| self.statement.spelled(&self.statement.each(spelling), 1);
        let run = async {
            match &*self.database {
                Database::Sqlite(options) => {
                    execute::<Sqlite>(options.connect().await?, plain("$#"), values)
                        .await
                        .map(|done| done.rows_affected())
                }
                Database::MySql(options) => {
                    execute::<MySql>(options.connect().await?, plain("?"), values)
                        .await
                        .map(|done| done.rows_affected())
                }
                Database::Postgres(options) => {
                    let mut connection = options.connect().await?;
                    let casts = postgres_casts(&mut connection, plain("$#")).await?;
                    execute::<Postgres>(connection, self.statement.spelled(&casts, 1), values)
                        .await
                        .map(|done| done.rows_affected())
                }
            }
        };
        match run.await {
            Ok(0) => Err("The statement changed no row.".into()),
            Ok(_) => Ok(()),
            Err(error) => Err(format!("The statement failed: {}.", complaint(&error))),
        }
    }
}

async fn execute<DB: sqlx::Database>(
    mut connection: DB::Connection,
    text: String,
    values: Vec<Option<String>>,
) -> sqlx::Result<DB::QueryResult>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    for<'q> Option<String>: Encode<'q, DB> + Type<DB>,
    for<'q> Vec<u8>: Encode<'q, DB> + Type<DB>,
    DB::Arguments: IntoArguments<DB>,
{
    let query =
        values.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| {
            match value.as_deref().and_then(binary) {
                Some(bytes) => query.bind(bytes),
                None => query.bind(value),
            }
        });
    query.execute(&mut connection).await
}
