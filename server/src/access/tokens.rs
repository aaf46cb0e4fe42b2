//! API tokens. Each is its owner's, can do no more than they can, and dies with their access.

use std::time::Duration;

use nixie_api::{AuditAction, Issued, MOST_TOKEN_DAYS, NewToken, Right, Role, Token, TokenId};

use super::{ADMIN_TOKEN_ACTOR, Caller, Credential, new_token, users};
use crate::{
    Error, Result, now,
    store::{NewAuditEntry, Store},
};

const MAX_NAME_BYTES: usize = 40;
const MOST_LIVE_TOKENS: usize = 100;
/// Its use is noted no more often, so that reading seldom writes.
const USE_PRECISION: Duration = Duration::from_mins(1);

pub async fn caller(store: &Store, hash: &[u8]) -> Result<Caller> {
    let mut reader = store.read().await?;
    let token = match reader.token_with_hash(hash).await? {
        None => return Err(Error::NotSignedIn("The bearer token is unknown.")),
        Some(Token { revoked_at: Some(_), .. }) => {
            return Err(Error::NotSignedIn("The bearer token was revoked."));
        }
        Some(token) if token.expires_at <= now() => {
            return Err(Error::NotSignedIn("The bearer token has expired."));
        }
        Some(token) => token,
    };
    let (mut grants, person) = (vec![token.grant.clone()], person(&token).to_owned());
    if let Some(owner) = &token.owner {
        let account = reader.account_named(owner).await?.filter(|account| !account.user.disabled);
        grants.push(
            account.ok_or(Error::NotSignedIn("The bearer token's owner is disabled."))?.user.grant,
        );
    }
    if token.used_at.is_none_or(|at| at + USE_PRECISION < now()) {
        tokio::spawn(note_use(store.clone(), token.id));
    }
    let credential =
        if token.owner.is_some() { Credential::UsersToken } else { Credential::NobodysToken };
    Caller::new(&mut reader, actor(&token), person, credential, grants).await
}

/// Nobody waits for it, so that metrics are still read while the disk is full.
async fn note_use(store: Store, id: TokenId) -> Result<()> {
    let mut writer = store.write().await?;
    writer.note_token_use(id, now()).await?;
    Ok(writer.commit().await?)
}

fn actor(token: &Token) -> String {
    format!("token:{}@{}", token.name, person(token))
}

fn person(token: &Token) -> &str {
    token.owner.as_deref().unwrap_or(ADMIN_TOKEN_ACTOR)
}

fn is_managed_by(token: &Token, caller: &Caller) -> bool {
    // One token has no say over its owner's others.
    let is_own = if caller.is_api_token() {
        actor(token) == caller.actor
    } else {
        person(token) == caller.person
    };
    is_own || caller.require(Right::Unlimited(Role::Admin)).is_ok()
}

/// One's own or, for an administrator, everyone's.
pub async fn list(store: &Store, caller: &Caller) -> Result<Vec<Token>> {
    Ok(store
        .read()
        .await?
        .tokens()
        .await?
        .into_iter()
        .filter(|token| is_managed_by(token, caller))
        .collect())
}

pub async fn create(
    store: &Store,
    caller: &Caller,
    NewToken { name, role, origins, days }: NewToken,
) -> Result<Issued> {
    let (name, grant) = (name.trim().to_lowercase(), users::checked_grant(role, origins)?);
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_. ".contains(&byte));
    if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(Error::Invalid(format!(
            "A token's name takes 1 to {MAX_NAME_BYTES} letters from a to z, digits, spaces, dots and dashes."
        )));
    } else if days.get() > MOST_TOKEN_DAYS {
        return Err(Error::Invalid(format!("A token lasts at most {MOST_TOKEN_DAYS} days.")));
    }
    caller.require(Right::Role(role))?;

    let mut writer = store.write().await?;
    let mut live = writer.tokens().await?;
    live.retain(|token| {
        person(token) == caller.person && token.revoked_at.is_none() && token.expires_at > now()
    });
    if live.iter().any(|token| token.name == name) {
        return Err(Error::Conflict(format!(
            "You have a token named {name} already. The audit must be able to tell them apart."
        )));
    } else if live.len() >= MOST_LIVE_TOKENS {
        return Err(Error::Conflict(format!(
            "A user has at most {MOST_LIVE_TOKENS} tokens. Revoke one first."
        )));
    }
    let owner = writer.account_named(&caller.person).await?.map(|account| account.user.id);
    let ((token, hash), until) =
        (new_token(), now() + Duration::from_hours(24 * u64::from(days.get())));
    let id = writer.insert_token(&hash, &name, owner, &grant, now(), until).await?;
    let summary = format!("Created the token {name}, as {grant}, until {until}");
    writer
        .record(NewAuditEntry::new(&caller.actor, AuditAction::CreateToken, summary), now())
        .await?;
    writer.commit().await?;
    Ok(Issued { id, token })
}

/// Revoking it again does nothing more.
pub async fn revoke(store: &Store, caller: &Caller, id: TokenId) -> Result<()> {
    let mut writer = store.write().await?;
    let token = writer
        .tokens()
        .await?
        .into_iter()
        .find(|token| token.id == id && is_managed_by(token, caller));
    let token = token.ok_or(Error::NotFound("token", id))?;
    if token.revoked_at.is_none() {
        writer.revoke_token(id, now()).await?;
        let summary = format!("Revoked the token {} of {}", token.name, person(&token));
        writer
            .record(NewAuditEntry::new(&caller.actor, AuditAction::RevokeToken, summary), now())
            .await?;
    }
    Ok(writer.commit().await?)
}
