//! An application's own database.

use std::path::Path;

use anyhow::{Context, bail};
use sqlx::{
    ConnectOptions, mysql::MySqlConnectOptions, postgres::PgConnectOptions,
    sqlite::SqliteConnectOptions,
};

use crate::credentials::has_stray_at;

pub enum Database {
    Postgres(Box<PgConnectOptions>),
    MySql(Box<MySqlConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

impl Database {
    /// The error never repeats the URL, which may hold a password.
    pub fn new(url: &str, folder: &Path) -> anyhow::Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let database = match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => {
                let options = SqliteConnectOptions::new().filename(folder.join(rest));
                return Ok(Self::Sqlite(options.disable_statement_logging().into()));
            }
            "postgres" | "postgresql" => quiet(url).map(Self::Postgres),
            "mysql" | "mariadb" => quiet(url).map(Self::MySql),
            _ => bail!("its URL must start with postgres://, mysql://, sqlite:// or https://"),
        };
        database.ok().filter(|_| !has_stray_at(url)).context(
            "its URL is not of the form SCHEME://USER:PASSWORD@HOST:PORT/NAME; \
             percent-encode any punctuation in the password",
        )
    }
}

fn quiet<Options: ConnectOptions>(url: &str) -> sqlx::Result<Box<Options>> {
    Ok(url.parse::<Options>()?.disable_statement_logging().into())
}

/// Without a full stop.
pub fn complaint(error: &sqlx::Error) -> String {
    let said =
        error.as_database_error().map_or(error.to_string(), |refusal| refusal.message().into());
    said.trim_end_matches('.').into()
}
