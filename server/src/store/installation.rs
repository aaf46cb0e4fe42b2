//! What holds for the whole installation.

use nixie_api::{MessageId, Retention};

use super::{
    Error, Reader, Result, Writer,
    sql::{list, sql},
};

#[derive(sqlx::FromRow)]
pub struct Installation {
    retention_days: Option<i64>,
    /// What the audit last recorded of the config.
    pub safeguards: Option<String>,
    /// That of the database when it was last served.
    pub identity: Option<String>,
}

impl Installation {
    pub fn retention(&self) -> Retention {
        Retention {
            days: self.retention_days.and_then(|days| u16::try_from(days).ok()?.try_into().ok()),
        }
    }
}

impl Reader {
    pub async fn installation(&mut self) -> Result<Installation> {
        self.first(sql!("SELECT * FROM installation")).await?.ok_or(Error::RowNotFound)
    }

    /// Differs from what was stored, if this database is a backup of the one that stored it.
    pub async fn identity(&mut self) -> Result<String> {
        self.0.identity().await
    }
}

impl Writer {
    pub async fn set_retention(&mut self, Retention { days }: Retention) -> Result<()> {
        self.run(sql!(
            "UPDATE installation SET retention_days = ?",
            days.map(|days| i64::from(days.get()))
        ))
        .await
    }

    pub async fn set_safeguards(&mut self, safeguards: &str) -> Result<()> {
        self.run(sql!("UPDATE installation SET safeguards = ?", safeguards)).await
    }

    pub async fn set_identity(&mut self, identity: &str) -> Result<()> {
        self.run(sql!("UPDATE installation SET identity = ?", identity)).await
    }

    pub async fn mark_restored(&mut self) -> Result<()> {
        self.run(sql!(
            "UPDATE installation SET restored_through = (SELECT last_id FROM message_sequence)"
        ))
        .await
    }

    /// Notes the keys of those of the messages that the last backup to be restored had, and had no claims for.
    pub async fn mark_suspects(&mut self, ids: &[MessageId]) -> Result<()> {
        self.run(sql!(
            "INSERT INTO suspect_keys SELECT twin_key FROM messages WHERE id IN (?) AND state || '' <> 'replayed'
             AND id + 0 <= (SELECT restored_through FROM installation) ON CONFLICT DO NOTHING",
            list(ids)
        ))
        .await
    }
}
