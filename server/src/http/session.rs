//! Signing in and out, and telling who makes a request.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{Request, State, rejection::JsonRejection},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::Response,
    routing::{get, post},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use nixie_api::{Session, Setup, SignIn, SignInLink};

use super::{Routes, Shared, publishing::RECEIPTS};
use crate::{
    Error, Nixie, Result,
    access::{self, ADMIN_TOKEN_ACTOR, RECEIPTS_TOKEN_ACTOR, SignedIn},
    message::digest::sha256,
};

/// It names no path, and so belongs to `/api/v1` under whatever path a proxy serves that.
const COOKIE: &str = "nixie_session";
const RECHECK: Duration = Duration::from_secs(2);

/// Who the audit names for this request.
#[derive(Clone)]
pub struct Actor(pub String);

/// Bearer tokens.
pub struct Tokens {
    pub admin: Option<String>,
    /// It can only post receipts, so that consumers need not hold the other.
    pub receipts: Option<String>,
}

#[derive(Clone)]
pub struct Gate {
    nixie: Arc<Nixie>,
    /// Comparing hashes takes a time that tells nothing of the token.
    admin_hash: Option<[u8; 32]>,
    receipts_hash: Option<[u8; 32]>,
}

impl Gate {
    pub fn new(nixie: Arc<Nixie>, Tokens { admin, receipts }: Tokens) -> Self {
        let [admin_hash, receipts_hash] = [admin, receipts].map(|token| {
            let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty())?;
            Some(sha256(token.as_bytes()))
        });
        Self { nixie, admin_hash, receipts_hash }
    }

    /// For a reply that goes on: ends once the request with these headers would be refused.
    pub async fn signed_out(self, headers: HeaderMap) {
        while self.nixie.rest(RECHECK).await && self.actor(&headers, "").await.is_ok() {}
    }

    async fn actor(&self, headers: &HeaderMap, path: &str) -> Result<String> {
        // Other schemes belong to a proxy in front of us.
        let authorization =
            headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        if let Some((scheme, token)) = authorization.and_then(|value| value.split_once(' '))
            && scheme.eq_ignore_ascii_case("bearer")
        {
            return match Some(sha256(token.trim().as_bytes())) {
                hash if hash == self.admin_hash => Ok(ADMIN_TOKEN_ACTOR.into()),
                hash if hash == self.receipts_hash && path == RECEIPTS => {
                    Ok(RECEIPTS_TOKEN_ACTOR.into())
                }
                _ => Err(Error::NotSignedIn(
                    "The bearer token is not the server's NIXIE_ADMIN_TOKEN.",
                )),
            };
        }
        let user = match CookieJar::from_headers(headers).get(COOKIE) {
            Some(cookie) => access::session_user(&self.nixie.store, cookie.value()).await?,
            None => None,
        };
        user.ok_or(Error::NotSignedIn("Sign in, or send the header Authorization: Bearer TOKEN."))
    }
}

pub async fn require_sign_in(
    State(gate): State<Gate>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let actor = gate.actor(request.headers(), request.uri().path()).await?;
    request.extensions_mut().insert(Actor(actor));
    Ok(next.run(request).await)
}

pub fn private_routes() -> Routes {
    Routes::new().route("/session", get(async |Extension(Actor(actor))| Json(Session { actor })))
}

pub fn open_routes() -> Routes {
    Routes::new()
        .route("/setup", post(set_up))
        .route("/sign-in", post(sign_in))
        .route("/sign-in-link", post(follow_link))
        .route("/sign-out", post(sign_out))
}

type Secret<T> = std::result::Result<Json<T>, JsonRejection>;
type Reply = Result<(CookieJar, Json<Session>)>;

/// The parser's own error could quote the password.
fn read<T>(request: Secret<T>, fields: &str) -> Result<T> {
    let malformed = |_| Error::Invalid(format!("Send application/json with the strings {fields}."));
    request.map(|Json(request)| request).map_err(malformed)
}

async fn set_up(State(nixie): Shared, headers: HeaderMap, request: Secret<Setup>) -> Reply {
    let request = read(request, "`token`, `name` and `password`")?;
    Ok(welcome(access::set_up(&nixie.store, request).await?, &headers))
}

async fn sign_in(State(nixie): Shared, headers: HeaderMap, request: Secret<SignIn>) -> Reply {
    let request = read(request, "`name` and `password`")?;
    Ok(welcome(access::sign_in(&nixie.store, request).await?, &headers))
}

async fn follow_link(
    State(nixie): Shared,
    headers: HeaderMap,
    request: Secret<SignInLink>,
) -> Reply {
    let request = read(request, "`token`")?;
    Ok(welcome(access::follow_link(&nixie.store, &request.token).await?, &headers))
}

async fn sign_out(State(nixie): Shared, jar: CookieJar) -> Result<(CookieJar, StatusCode)> {
    if let Some(cookie) = jar.get(COOKIE) {
        access::sign_out(&nixie.store, cookie.value()).await?;
    }
    Ok((jar.remove(COOKIE), StatusCode::NO_CONTENT))
}

fn welcome(
    SignedIn { user, session_token }: SignedIn,
    request: &HeaderMap,
) -> (CookieJar, Json<Session>) {
    // TLS ends at a proxy, so only the browser's own word tells that it is in use.
    let over_tls =
        request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie = Cookie::build((COOKIE, session_token)).http_only(true).same_site(SameSite::Strict);
    (CookieJar::new().add(cookie.secure(over_tls)), Json(Session { actor: user }))
}
