//! Tells who makes a request, and whether they may.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{FromRequestParts, Path},
    http::{HeaderMap, header, request::Parts},
    response::{IntoResponse, Response},
};
use axum_extra::extract::CookieJar;
use nixie_api::{MessageId, OperationId, Right, Role};

use super::{Need, Settings, route::VIEWER};
use crate::{
    Error, Nixie, Result,
    access::{ADMIN_TOKEN_ACTOR, Caller, Credential, RECEIPTS_TOKEN_ACTOR, sessions, tokens},
    inspect,
    message::digest::sha256,
    operations, secrets,
};

/// It names no path, and so belongs to `/api/v1` under whatever path a proxy serves that.
pub const SESSION_COOKIE: &str = "nixie_session";
const RECHECK: Duration = Duration::from_secs(2);

/// The bearer tokens of the environment, as hashes: comparing those takes a time that tells nothing.
pub struct Tokens {
    admin: Option<[u8; 32]>,
    /// It can only post receipts, so that consumers need not hold the other.
    receipts: Option<[u8; 32]>,
}

impl Tokens {
    pub fn from_environment() -> anyhow::Result<Self> {
        let hash_of = |name| {
            let token = secrets::variable(name)?.filter(|token| !token.trim().is_empty());
            if token.as_ref().is_some_and(|token| token.trim().len() < 20) {
                tracing::warn!("{name} is short enough to guess; make it long and random");
            }
            anyhow::Ok(token.map(|token| sha256(token.trim().as_bytes())))
        };
        Ok(Self {
            admin: hash_of("NIXIE_ADMIN_TOKEN")?,
            receipts: hash_of("NIXIE_RECEIPTS_TOKEN")?,
        })
    }
}

#[derive(Clone)]
pub struct Gate {
    pub nixie: Arc<Nixie>,
    pub settings: Arc<Settings>,
}

impl Gate {
    /// `None` where anyone may.
    pub async fn admit(&self, headers: &HeaderMap, need: Need) -> Result<Option<Caller>> {
        let right = match need {
            Need::Nothing => return Ok(None),
            Need::Right(right) | Need::InPerson(right) => right,
            Need::Receipts => Right::Unlimited(Role::Admin),
        };
        let caller = self.identify(headers, need).await?;
        caller.require(right)?;
        if matches!(need, Need::InPerson(_)) && caller.is_api_token() {
            return Err(Error::Forbidden(
                "An API token cannot do that. Sign in to the console.".into(),
            ));
        }
        Ok(Some(caller))
    }

    /// For a reply that goes on: ends once these headers stand for another caller, or for none.
    pub async fn changes(self, headers: HeaderMap, caller: Caller) {
        while self.nixie.rest(RECHECK).await
            && self.identify(&headers, VIEWER).await.is_ok_and(|now| now == caller)
        {}
    }

    async fn identify(&self, headers: &HeaderMap, need: Need) -> Result<Caller> {
        let (store, Tokens { admin, receipts }) = (&self.nixie.store, &self.settings.tokens);
        // Other schemes belong to a proxy in front of us.
        let authorization =
            headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        if let Some((scheme, token)) = authorization.and_then(|value| value.split_once(' '))
            && scheme.eq_ignore_ascii_case("bearer")
        {
            return match sha256(token.trim().as_bytes()) {
                hash if Some(hash) == *admin => {
                    Ok(Caller::unlimited(ADMIN_TOKEN_ACTOR, Role::Admin, Credential::NobodysToken))
                }
                hash if Some(hash) == *receipts && need == Need::Receipts => Ok(Caller::unlimited(
                    RECEIPTS_TOKEN_ACTOR,
                    Role::Admin,
                    Credential::NobodysToken,
                )),
                hash => tokens::caller(store, &hash).await,
            };
        }
        let caller = match CookieJar::from_headers(headers).get(SESSION_COOKIE) {
            Some(cookie) => sessions::caller(store, cookie.value()).await?,
            None => None,
        };
        caller.ok_or(Error::NotSignedIn("Sign in, or send the header Authorization: Bearer TOKEN."))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        request.extensions.get().cloned().ok_or(Error::NotSignedIn("Sign in."))
    }
}

/// The `{id}` of a message that the caller may see.
pub struct OwnMessage(pub MessageId);

/// The same for an operation.
pub struct OwnOperation(pub OperationId);

async fn caller_and_id(request: &mut Parts) -> std::result::Result<(Caller, i64), Response> {
    let Path(id) =
        Path::from_request_parts(request, &()).await.map_err(IntoResponse::into_response)?;
    Ok((Caller::from_request_parts(request, &()).await.map_err(IntoResponse::into_response)?, id))
}

impl FromRequestParts<Arc<Nixie>> for OwnMessage {
    type Rejection = Response;

    async fn from_request_parts(
        request: &mut Parts,
        nixie: &Arc<Nixie>,
    ) -> std::result::Result<Self, Response> {
        let (caller, id) = caller_and_id(request).await?;
        inspect::check_within(nixie, &caller.sight.scope, id)
            .await
            .map(|()| Self(id))
            .map_err(IntoResponse::into_response)
    }
}

impl FromRequestParts<Arc<Nixie>> for OwnOperation {
    type Rejection = Response;

    async fn from_request_parts(
        request: &mut Parts,
        nixie: &Arc<Nixie>,
    ) -> std::result::Result<Self, Response> {
        let (caller, id) = caller_and_id(request).await?;
        operations::check_within(nixie, &caller.sight, id)
            .await
            .map(|()| Self(id))
            .map_err(IntoResponse::into_response)
    }
}
