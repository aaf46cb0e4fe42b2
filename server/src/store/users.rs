use nixie_api::{Grant, Role, Timestamp, User, UserId};

use super::{
    Reader, Result, Writer,
    json::{from_json, to_json},
    sql::{Sql, sql},
};

/// A user, with what only the server may see.
pub struct Account {
    pub user: User,
    pub password_hash: Option<String>,
}

#[derive(sqlx::FromRow)]
pub(super) struct StoredGrant {
    role: Role,
    origins: String,
}

impl StoredGrant {
    pub fn decode(self) -> Result<Grant> {
        Ok(Grant { role: self.role, origins: from_json(&self.origins)? })
    }
}

#[derive(sqlx::FromRow)]
struct Stored {
    id: UserId,
    name: String,
    #[sqlx(flatten)]
    grant: StoredGrant,
    disabled: i64,
    password_hash: Option<String>,
    subject: Option<String>,
    created_at: Timestamp,
    signed_in_at: Option<Timestamp>,
}

impl Stored {
    fn decode(self) -> Result<Account> {
        let Self { id, name, password_hash, created_at, signed_in_at, .. } = self;
        let user = User {
            id,
            name,
            grant: self.grant.decode()?,
            disabled: self.disabled != 0,
            from_provider: self.subject.is_some(),
            has_password: password_hash.is_some(),
            created_at,
            signed_in_at,
        };
        Ok(Account { user, password_hash })
    }
}

impl Reader {
    pub async fn has_users(&mut self) -> Result<bool> {
        self.exists(sql!("SELECT 1 FROM users LIMIT 1")).await
    }

    pub async fn users(&mut self) -> Result<Vec<User>> {
        Ok(self.accounts(sql!("true")).await?.into_iter().map(|account| account.user).collect())
    }

    pub async fn user(&mut self, id: UserId) -> Result<Option<User>> {
        Ok(self.accounts(sql!("id = ?", id)).await?.pop().map(|account| account.user))
    }

    pub async fn account_named(&mut self, name: &str) -> Result<Option<Account>> {
        Ok(self.accounts(sql!("name = ?", name)).await?.pop())
    }

    pub async fn user_with_subject(&mut self, subject: &str) -> Result<Option<User>> {
        Ok(self.accounts(sql!("subject = ?", subject)).await?.pop().map(|account| account.user))
    }

    async fn accounts(&mut self, condition: Sql<'_>) -> Result<Vec<Account>> {
        let rows = self.all(sql!("SELECT * FROM users WHERE").then(condition)).await?;
        rows.into_iter().map(Stored::decode).collect()
    }
}

impl Writer {
    pub async fn insert_user(
        &mut self,
        name: &str,
        Grant { role, origins }: &Grant,
        subject: Option<&str>,
        now: Timestamp,
    ) -> Result<User> {
        let origins = to_json(origins)?;
        let insert = sql!(
            "INSERT INTO users (name, role, origins, subject, created_at) VALUES (?, ?, ?, ?, ?) RETURNING *",
            name,
            *role,
            &origins,
            subject,
            now
        );
        let stored: Stored = self.first(insert).await?.ok_or(super::Error::RowNotFound)?;
        Ok(stored.decode()?.user)
    }

    pub async fn set_access(&mut self, User { id, grant, disabled, .. }: &User) -> Result<()> {
        let update = "UPDATE users SET role = ?, origins = ?, disabled = ? WHERE id = ?";
        self.run(sql!(update, grant.role, &to_json(&grant.origins)?, *disabled, *id)).await
    }

    pub async fn set_password_hash(&mut self, id: UserId, hash: &str) -> Result<()> {
        self.run(sql!("UPDATE users SET password_hash = ? WHERE id = ?", hash, id)).await
    }

    pub async fn note_sign_in(&mut self, id: UserId, now: Timestamp) -> Result<()> {
        self.run(sql!("UPDATE users SET signed_in_at = ? WHERE id = ?", now, id)).await
    }
}
