//! What can be done to SQLite's file. PostgreSQL has tools of its own for both.

use std::path::Path;

use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use super::{Pools, SQLITE_WRITE};
use crate::store::Result;

/// How many pages of the word index are rewritten in one turn at the writer.
const MERGED_PAGES: i64 = 500;

impl Pools {
    /// The index only marks words as deleted until its segments are merged, and the log keeps old pages.
    pub async fn purge(&self) -> Result<()> {
        let Self::Sqlite { writer, .. } = self else { return Ok(()) };
        // A negative count begins a merge of every segment, and a positive one goes on with it.
        for pages in [-MERGED_PAGES].into_iter().chain(std::iter::repeat(MERGED_PAGES)) {
            let mut turn = writer.begin_with(SQLITE_WRITE).await?;
            let changes = || sqlx::query_scalar::<_, i64>("SELECT total_changes()");
            let before = changes().fetch_one(&mut *turn).await?;
            let merge = "INSERT INTO word_index (word_index, rank) VALUES ('merge', ?)";
            sqlx::query(merge).bind(pages).execute(&mut *turn).await?;
            // FTS5 tells that nothing was left to merge by changing fewer than two rows.
            let is_done = changes().fetch_one(&mut *turn).await? - before < 2;
            turn.commit().await?;
            if is_done {
                break;
            }
        }
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(writer).await.map(drop)
    }

    /// Writes one snapshot into an empty file, while others go on writing.
    pub async fn copy_to(&self, file: &Path) -> Result<()> {
        let Self::Sqlite { readers, .. } = self else {
            return Err(std::io::Error::from(std::io::ErrorKind::Unsupported).into());
        };
        sqlx::query("VACUUM INTO ?").bind(file.to_string_lossy()).execute(readers).await?;
        let mut copy = SqliteConnectOptions::new().filename(file).connect().await?;
        sqlx::query("UPDATE installation SET identity = 'backup'").execute(&mut copy).await?;
        copy.close().await
    }
}
