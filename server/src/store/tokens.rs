use nixie_api::{Grant, Timestamp, Token, TokenId, UserId};

use super::{
    Reader, Result, Writer,
    json::to_json,
    sql::{Sql, sql},
    users::StoredGrant,
};

#[derive(sqlx::FromRow)]
struct Stored {
    id: TokenId,
    name: String,
    owner: Option<String>,
    #[sqlx(flatten)]
    grant: StoredGrant,
    created_at: Timestamp,
    expires_at: Timestamp,
    used_at: Option<Timestamp>,
    revoked_at: Option<Timestamp>,
}

impl Stored {
    fn decode(self) -> Result<Token> {
        let Self { id, name, owner, grant, created_at, expires_at, used_at, revoked_at } = self;
        Ok(Token {
            id,
            name,
            owner,
            grant: grant.decode()?,
            created_at,
            expires_at,
            used_at,
            revoked_at,
        })
    }
}

impl Reader {
    /// Newest first.
    pub async fn tokens(&mut self) -> Result<Vec<Token>> {
        self.tokens_where(sql!("true ORDER BY t.id DESC")).await
    }

    pub async fn token_with_hash(&mut self, hash: &[u8]) -> Result<Option<Token>> {
        Ok(self.tokens_where(sql!("token_hash = ?", hash)).await?.pop())
    }

    async fn tokens_where(&mut self, condition: Sql<'_>) -> Result<Vec<Token>> {
        let select = sql!(
            "SELECT t.*, (SELECT name FROM users WHERE id = user_id) AS owner FROM tokens t WHERE"
        );
        self.all(select.then(condition)).await?.into_iter().map(Stored::decode).collect()
    }
}

impl Writer {
    pub async fn insert_token(
        &mut self,
        hash: &[u8],
        name: &str,
        owner: Option<UserId>,
        Grant { role, origins }: &Grant,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<TokenId> {
        self.integer(sql!(
            "INSERT INTO tokens (token_hash, name, user_id, role, origins, created_at, expires_at)
             VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
            hash,
            name,
            owner,
            *role,
            &to_json(origins)?,
            now,
            until
        ))
        .await
    }

    pub async fn note_token_use(&mut self, id: TokenId, now: Timestamp) -> Result<()> {
        self.run(sql!("UPDATE tokens SET used_at = ? WHERE id = ?", now, id)).await
    }

    pub async fn revoke_token(&mut self, id: TokenId, now: Timestamp) -> Result<()> {
        self.run(sql!("UPDATE tokens SET revoked_at = ? WHERE id = ?", now, id)).await
    }

    pub async fn revoke_tokens_of(&mut self, user: UserId, now: Timestamp) -> Result<()> {
        let revoke = "UPDATE tokens SET revoked_at = ? WHERE user_id = ? AND revoked_at IS NULL";
        self.run(sql!(revoke, now, user)).await
    }
}
