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

    /// Whether no server has ever run on it.
    pub async fn is_new(&mut self) -> Result<bool> {
        Ok(self.installation().await?.identity.is_none() && self.last_audit_id().await? == 0)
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

    /// For a new PostgreSQL database, from SQLite.
    pub async fn fill_from(&mut self, source: &mut Reader) -> Result<()> {
        self.0.0.fill_from(&mut source.0).await?;
        self.restart_index().await
    }

    pub async fn mark_restored(&mut self) -> Result<()> {
        self.run(sql!(
            "UPDATE installation SET restored_through = (SELECT last_id FROM message_sequence)"
        ))
        .await
    }

    /// Notes the keys of those of the messages that may have been sent without a claim here: the last
    /// backup to be restored had them, or they were imported as sent.
    pub async fn mark_suspects(&mut self, ids: &[MessageId]) -> Result<()> {
        self.run(sql!(
            "INSERT INTO suspect_keys SELECT twin_key FROM messages WHERE id IN (?) AND (
                (state || '' <> 'replayed' AND id + 0 <= (SELECT restored_through FROM installation))
                OR (SELECT may_have_been_sent FROM imports WHERE message_id = id) = 1
             ) ON CONFLICT DO NOTHING",
            list(ids)
        ))
        .await
    }
}
