//! Where the database is, and opening it.

use std::{
    fmt,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use anyhow::{anyhow, bail};
use sqlx::{migrate::MigrateError, postgres::PgConnectOptions};

use super::{
    Store,
    dialect::{Pools, Purpose},
};
use crate::credentials::has_stray_at;

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl FromStr for Location {
    type Err = anyhow::Error;

    /// The error never repeats the URL, which may hold a password.
    fn from_str(url: &str) -> anyhow::Result<Self> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => {
                let (path, options) = rest.split_once('?').unwrap_or((rest, ""));
                let path = path.strip_prefix("//").unwrap_or(path);
                if path.is_empty() || path.contains(":memory:") || options.contains("memory") {
                    bail!(
                        "an in-memory database would lose every captured message; \
                         name a file, as in sqlite://nixie.db"
                    );
                }
                if !matches!(options, "" | "mode=rwc") {
                    bail!("an SQLite URL takes no options; remove the ? and what follows it");
                }
                Ok(Self::Sqlite(path.into()))
            }
            "postgres" | "postgresql" => match url.trim().parse() {
                Ok(options) if !has_stray_at(url) => Ok(Self::Postgres(Box::new(options))),
                _ => bail!(
                    "the database URL is not of the form postgres://USER:PASSWORD@HOST:PORT/NAME; \
                     percent-encode any punctuation in the password"
                ),
            },
            _ => bail!("the database URL must start with sqlite:// or postgres://"),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "the SQLite file {}", path.display()),
            Self::Postgres(options) => write!(
                f,
                "the PostgreSQL database {} on {}:{}",
                options.get_database().unwrap_or(options.get_username()),
                options.get_host(),
                options.get_port()
            ),
        }
    }
}

impl Location {
    /// Opens the database for a server, which on SQLite must be the only one.
    pub async fn open_to_serve(&self) -> anyhow::Result<Store> {
        let lock = match self {
            Self::Sqlite(path) => {
                Some(Arc::new(lock(path).map_err(|error| match error.is::<std::io::Error>() {
                    true => error.context(self.cannot_open()),
                    false => error.context(format!("cannot use {self}")),
                })?))
            }
            Self::Postgres(_) => None,
        };
        Ok(Store { lock, ..self.open().await? })
    }

    /// Opens and migrates the database, and proves that it can be written.
    pub async fn open(&self) -> anyhow::Result<Store> {
        let opening = async {
            if let Self::Sqlite(path) = self {
                create_privately(path)?;
            }
            let store = self.connect(Purpose::Writing).await?;
            store.write().await?.flush().await?;
            Ok(store)
        };
        opening.await.map_err(|error| self.explain(error))
    }

    /// For a command that must change nothing, and that a user who may only read can run.
    pub async fn open_to_read(&self) -> anyhow::Result<Store> {
        self.connect(Purpose::Reading)
            .await
            .map_err(|error| anyhow!("cannot read {self}: {}", cause(&error)))
    }

    async fn connect(&self, purpose: Purpose) -> super::Result<Store> {
        let pools = match self {
            Self::Sqlite(path) => Pools::sqlite(path, purpose).await?,
            Self::Postgres(options) => Pools::postgres(options, purpose).await?,
        };
        Ok(Store { pools, lock: None })
    }

    /// Copies a database that may be in use. The file has its name only once it is whole.
    pub async fn back_up(&self, file: &Path) -> anyhow::Result<()> {
        if let Self::Postgres(_) = self {
            bail!("`nixie backup` copies SQLite; back PostgreSQL up with pg_dump");
        } else if file.exists() {
            bail!("{} exists; name a new file", file.display());
        }
        let (store, partial) = (
            self.open_to_read().await?,
            file.with_added_extension(format!("{}.partial", std::process::id())),
        );
        let copying = async {
            create_privately(&partial)?;
            store.pools.copy_to(&partial).await?;
            File::open(&partial)?.sync_all()?;
            std::fs::rename(&partial, file)?;
            super::Result::Ok(File::open(file.canonicalize()?.with_file_name("."))?.sync_all()?)
        };
        let copied = copying.await.inspect_err(|_| drop(std::fs::remove_file(&partial)));
        store.close().await;
        copied
            .map_err(|error| anyhow!("cannot copy {self} to {}: {}", file.display(), cause(&error)))
    }

    fn explain(&self, error: super::Error) -> anyhow::Error {
        match &error {
            super::Error::Migrate(refusal)
                if matches!(**refusal, MigrateError::VersionMissing(_)) =>
            {
                anyhow!(
                    "{self} was upgraded by a newer version of Nixie than this one, {}; run that version, \
                     or restore a backup from before the upgrade",
                    env!("CARGO_PKG_VERSION")
                )
            }
            _ => anyhow!(cause(&error)).context(self.cannot_open()),
        }
    }

    fn cannot_open(&self) -> String {
        let check = match self {
            Self::Sqlite(_) => "that its folder exists and that this user may write to both",
            Self::Postgres(_) => "the URL, and that its user may create and write tables there",
        };
        format!("cannot use {self} (check {check})")
    }
}

/// sqlx repeats each cause in its own text, so the chain would say it all twice.
fn cause(error: &super::Error) -> String {
    error
        .as_database_error()
        .map_or_else(|| error.to_string(), |refusal| refusal.message().to_owned())
}

/// Payloads are personal data. SQLite gives its log the mode of the file.
fn create_privately(path: &Path) -> std::io::Result<()> {
    // Closing any handle on an open SQLite file would drop this process's locks on it.
    if !path.exists() {
        private_file().open(path)?;
    }
    Ok(())
}

fn private_file() -> std::fs::OpenOptions {
    let mut options = File::options();
    options.create(true).append(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn lock(database: &Path) -> anyhow::Result<File> {
    if database.is_dir() {
        bail!("it is a folder; name a file in it");
    }
    let real = database.canonicalize().unwrap_or_else(|_| database.to_owned());
    let file = private_file().open(real.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("another nixie is serving it; stop that one, or use PostgreSQL for several")
        }
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
