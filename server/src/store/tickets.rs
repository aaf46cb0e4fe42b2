//! Sessions, one-time links, and the tries at getting one.

use nixie_api::{Timestamp, UserId};

use super::{Reader, Result, Writer, sql::sql};
use crate::message::digest::Digest;

#[derive(Clone, Copy, PartialEq, sqlx::Type, strum::IntoStaticStr)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TicketKind {
    Session,
    /// A session that began with a link, and so may set a password without knowing the old one.
    LinkedSession,
    SetupLink,
    SignInLink,
}

impl Reader {
    /// The kind of a live ticket, and whom it is for. A setup link is for nobody yet.
    pub async fn ticket(
        &mut self,
        token_hash: &[u8],
        now: Timestamp,
    ) -> Result<Option<(TicketKind, Option<UserId>)>> {
        let live = "SELECT kind, user_id FROM tickets WHERE token_hash = ? AND expires_at > ?";
        self.first(sql!(live, token_hash, now)).await
    }

    /// How many tries there have been, and when they stop counting.
    pub async fn sign_in_tries(
        &mut self,
        key: &Digest,
        now: Timestamp,
    ) -> Result<Option<(i64, Timestamp)>> {
        let tries = "SELECT count, expires_at FROM sign_in_tries WHERE key = ? AND expires_at > ?";
        self.first(sql!(tries, key, now)).await
    }
}

impl Writer {
    pub async fn insert_ticket(
        &mut self,
        token_hash: &[u8],
        kind: TicketKind,
        user: Option<UserId>,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<()> {
        self.run(sql!("DELETE FROM tickets WHERE expires_at <= ?", now)).await?;
        let insert =
            "INSERT INTO tickets (token_hash, kind, user_id, expires_at) VALUES (?, ?, ?, ?)";
        self.run(sql!(insert, token_hash, kind, user, until)).await
    }

    /// Says whether it was still there.
    pub async fn delete_ticket(&mut self, token_hash: &[u8]) -> Result<bool> {
        Ok(self.change(sql!("DELETE FROM tickets WHERE token_hash = ?", token_hash)).await? > 0)
    }

    pub async fn delete_tickets_of(&mut self, user: UserId) -> Result<()> {
        self.run(sql!("DELETE FROM tickets WHERE user_id = ?", user)).await
    }

    pub async fn delete_all_tickets(&mut self) -> Result<()> {
        self.run(sql!("DELETE FROM tickets")).await
    }

    /// The first try of a key decides when they stop counting.
    pub async fn count_sign_in_try(
        &mut self,
        key: &Digest,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<()> {
        self.run(sql!("DELETE FROM sign_in_tries WHERE expires_at <= ?", now)).await?;
        self.run(sql!(
            "INSERT INTO sign_in_tries VALUES (?, 1, ?)
             ON CONFLICT (key) DO UPDATE SET count = sign_in_tries.count + 1",
            key,
            until
        ))
        .await
    }

    pub async fn forgive_sign_in_tries(&mut self, key: &Digest, count: i64) -> Result<()> {
        self.run(sql!("UPDATE sign_in_tries SET count = count - ? WHERE key = ?", count, key))
            .await?;
        self.run(sql!("DELETE FROM sign_in_tries WHERE key = ? AND count <= 0", key)).await
    }
}
