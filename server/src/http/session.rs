//! Signing in and out.

use axum::{
    Extension, Json,
    extract::{State, rejection::JsonRejection},
    http::{HeaderMap, header},
    response::NoContent,
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use nixie_api::{PasswordChange, Session, Setup, SignIn, SignInLink, SignInMethods};

use super::{
    Shared,
    client::Client,
    gate::{Gate, SESSION_COOKIE},
    route::{Need, Route, VIEWER, VIEWER_IN_PERSON, get, post, put},
};
use crate::{
    Error, Result,
    access::{
        Caller,
        sessions::{self, SignedIn},
    },
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/sign-in", Need::Nothing, list_methods, "List the ways to sign in"),
        post("/sign-in", Need::Nothing, sign_in, "Sign in with a password"),
        post("/setup", Need::Nothing, set_up, "Create the first administrator"),
        post("/sign-in-link", Need::Nothing, follow_link, "Sign in with a one-time link"),
        post("/sign-out", Need::Nothing, sign_out, "Sign out"),
        get("/session", VIEWER, show, "Tell who the caller is"),
        put("/password", VIEWER_IN_PERSON, set_password, "Set one's own password"),
    ]
}

type Secret<T> = std::result::Result<Json<T>, JsonRejection>;
type Reply = Result<(CookieJar, Json<Session>)>;

/// The parser's own error could quote the password.
fn read<T>(request: Secret<T>, fields: &str) -> Result<T> {
    let malformed = |_| Error::Invalid(format!("Send application/json with the strings {fields}."));
    request.map(|Json(request)| request).map_err(malformed)
}

fn methods(gate: &Gate) -> SignInMethods {
    let settings = gate.settings.provider.as_ref().map(|provider| &provider.settings);
    SignInMethods {
        passwords: settings.is_none_or(|settings| settings.passwords != Some(false)),
        provider: settings.map(|settings| settings.name.clone().unwrap_or("single sign-on".into())),
    }
}

fn check_passwords_are_on(gate: &Gate) -> Result<()> {
    match methods(gate).passwords {
        true => Ok(()),
        false => Err(Error::Forbidden(
            "Passwords are switched off. Sign in through the provider.".into(),
        )),
    }
}

async fn list_methods(Extension(gate): Extension<Gate>) -> Json<SignInMethods> {
    Json(methods(&gate))
}

async fn show(caller: Caller) -> Json<Session> {
    Json(caller.session())
}

async fn set_up(State(nixie): Shared, headers: HeaderMap, request: Secret<Setup>) -> Reply {
    let request = read(request, "`token`, `name` and `password`")?;
    Ok(welcome(sessions::set_up(&nixie.store, request).await?, &headers))
}

async fn sign_in(
    Extension(gate): Extension<Gate>,
    Client(from): Client,
    headers: HeaderMap,
    request: Secret<SignIn>,
) -> Reply {
    check_passwords_are_on(&gate)?;
    let request = read(request, "`name` and `password`")?;
    Ok(welcome(sessions::sign_in(&gate.nixie.store, request, from).await?, &headers))
}

async fn follow_link(
    State(nixie): Shared,
    headers: HeaderMap,
    request: Secret<SignInLink>,
) -> Reply {
    let request = read(request, "`token`")?;
    Ok(welcome(sessions::follow_link(&nixie.store, &request.token).await?, &headers))
}

async fn set_password(
    Extension(gate): Extension<Gate>,
    caller: Caller,
    Client(from): Client,
    headers: HeaderMap,
    request: Secret<PasswordChange>,
) -> Reply {
    check_passwords_are_on(&gate)?;
    let request = read(request, "`current` and `new`")?;
    Ok(welcome(sessions::set_password(&gate.nixie.store, &caller, request, from).await?, &headers))
}

async fn sign_out(State(nixie): Shared, jar: CookieJar) -> Result<(CookieJar, NoContent)> {
    if let Some(cookie) = jar.get(SESSION_COOKIE) {
        sessions::sign_out(&nixie.store, cookie.value()).await?;
    }
    Ok((jar.remove(SESSION_COOKIE), NoContent))
}

fn welcome(
    SignedIn { caller, session_token }: SignedIn,
    request: &HeaderMap,
) -> (CookieJar, Json<Session>) {
    // TLS ends at a proxy, so only the browser's own word tells that it is in use.
    let over_tls =
        request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    (CookieJar::new().add(cookie(session_token, over_tls)), Json(caller.session()))
}

pub fn cookie(session_token: String, over_tls: bool) -> Cookie<'static> {
    Cookie::build((SESSION_COOKIE, session_token))
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(over_tls)
        .build()
}
