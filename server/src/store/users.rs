use nixie_api::Timestamp;

use super::{Reader, Result, Writer, sql::sql};

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum TicketKind {
    Session,
    SetupLink,
    SignInLink,
}

impl Reader {
    pub async fn has_users(&mut self) -> Result<bool> {
        self.exists(sql!("SELECT 1 FROM users LIMIT 1")).await
    }

    pub async fn has_user(&mut self, name: &str) -> Result<bool> {
        self.exists(sql!("SELECT 1 FROM users WHERE name = ?", name)).await
    }

    pub async fn password_hash(&mut self, name: &str) -> Result<Option<String>> {
        let row = self.first(sql!("SELECT password_hash FROM users WHERE name = ?", name)).await?;
        Ok(row.and_then(|(hash,)| hash))
    }

    /// The user that a live ticket is for. A setup link is for nobody yet, which reads as "".
    pub async fn ticket_user(
        &mut self,
        token_hash: &[u8],
        kind: TicketKind,
        now: Timestamp,
    ) -> Result<Option<String>> {
        let row = self.first(sql!(
            "SELECT coalesce(user_name, '') FROM tickets
             WHERE token_hash = ? AND kind = ? AND expires_at > ?",
            token_hash,
            kind,
            now
        ));
        Ok(row.await?.map(|(user,)| user))
    }
}

impl Writer {
    pub async fn insert_user(
        &mut self,
        name: &str,
        password_hash: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        let insert = "INSERT INTO users (name, password_hash, created_at) VALUES (?, ?, ?)";
        self.run(sql!(insert, name, password_hash, now)).await
    }

    pub async fn insert_ticket(
        &mut self,
        token_hash: &[u8],
        kind: TicketKind,
        user: Option<&str>,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<()> {
        self.run(sql!("DELETE FROM tickets WHERE expires_at <= ?", now)).await?;
        let insert =
            "INSERT INTO tickets (token_hash, kind, user_name, expires_at) VALUES (?, ?, ?, ?)";
        self.run(sql!(insert, token_hash, kind, user, until)).await
    }

    /// Says whether it was still there.
    pub async fn delete_ticket(&mut self, token_hash: &[u8]) -> Result<bool> {
        Ok(self.change(sql!("DELETE FROM tickets WHERE token_hash = ?", token_hash)).await? > 0)
    }
}
