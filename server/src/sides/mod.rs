//! One side of a reconciliation: a query, a paged endpoint or a file. It is read to its end, or fails.

mod csv;
mod http;
mod spool;
mod sql;
mod write_back;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::bail;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

pub use spool::{Packed, Spool, Spooled};
pub use write_back::WriteBack;

use crate::{
    external::{database::Database, endpoint::Endpoint},
    rows::{DateOrder, DecimalMark},
    runtime::off_the_runtime,
};

/// The `left` or the `right` of a reconciliation in the config file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    url: Option<String>,
    query: Option<String>,
    /// From our name of a column to the file's heading, or to its path in an item.
    #[serde(default)]
    columns: BTreeMap<String, String>,

    #[serde(default)]
    headers: BTreeMap<String, String>,
    items: Option<String>,
    next: Option<String>,
    total: Option<String>,
    cursor: Option<String>,
    page: Option<String>,
    offset: Option<String>,

    file: Option<PathBuf>,
    encoding: Option<String>,
    decimal: Option<DecimalMark>,
    dates: Option<DateOrder>,
    footer: Option<usize>,
}

pub enum Side {
    Sql(Arc<Database>, String),
    Http(Box<http::Pages>),
    Csv(Arc<csv::File>),
}

/// A sentence.
pub type Problem = String;

impl Side {
    pub fn new(settings: Settings, folder: &Path) -> anyhow::Result<Self> {
        let Settings {
            url,
            query,
            file,
            columns,
            headers,
            items,
            next,
            total,
            cursor,
            page,
            offset,
            ..
        } = &settings;
        let is_http = url.as_deref().is_some_and(Endpoint::is_meant_by);
        let of_http = !headers.is_empty()
            || [items, next, total, cursor, page, offset].iter().any(|one| one.is_some());
        let of_file = settings.encoding.is_some()
            || settings.decimal.is_some()
            || settings.dates.is_some()
            || settings.footer.is_some();
        match (url, query, file) {
            _ if of_http && !is_http => {
                bail!("`headers` and the keys for paging go with an HTTP `url`")
            }
            (_, _, None) if of_file => {
                bail!("`encoding`, `decimal`, `dates` and `footer` go with a `file`")
            }
            (Some(url), None, None) if is_http => {
                Ok(Self::Http(http::Pages::new(url, &settings)?.into()))
            }
            (Some(url), Some(query), None) if !is_http && columns.is_empty() => {
                Ok(Self::Sql(Database::new(url.trim(), folder)?.into(), query.clone()))
            }
            (None, None, Some(file)) => {
                Ok(Self::Csv(csv::File::new(folder.join(file), &settings)?.into()))
            }
            _ => bail!(
                "give a database's `url` with a `query`, or an HTTP `url`, or a `file`; only the last two take `columns`"
            ),
        }
    }

    pub async fn read(&self) -> Result<Spooled, Problem> {
        let mut spool = Spool::new()?;
        match self {
            Self::Sql(database, query) => sql::read(database, query, &mut spool).await?,
            Self::Http(pages) => pages.read(&mut spool).await?,
            Self::Csv(file) => {
                let (file, given_up) = (file.clone(), CancellationToken::new());
                // Dropping this future does not end the thread.
                let _guard = given_up.clone().drop_guard();
                spool = off_the_runtime(move || file.read(&mut spool, &given_up).map(|()| spool))
                    .await?;
            }
        }
        spool.finish()
    }
}
