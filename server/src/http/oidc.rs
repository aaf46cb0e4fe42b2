//! The two steps of a sign-in through the provider. A browser follows both, so each ends in a redirect.

use axum::{Extension, extract::Query, response::Redirect};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use nixie_api::Refusal;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::Client,
    gate::Gate,
    route::{Need, Route, get},
    session,
};
use crate::{
    Error, Result, access,
    message::digest::sha256,
    oidc::{CALLBACK_PATH, Pending, Provider, log_failure},
};

const PENDING_COOKIE: &str = "nixie_sign_in";
/// A cookie holds 4 KB.
const MOST_PAGE_BYTES: usize = 1000;

pub fn routes() -> Vec<Route> {
    vec![
        get("/oidc", Need::Nothing, begin, "Begin a sign-in through the provider"),
        get(CALLBACK_PATH, Need::Nothing, finish, "Finish that sign-in"),
    ]
}

fn provider(gate: &Gate) -> Result<&Provider> {
    gate.settings
        .provider
        .as_ref()
        .ok_or(Error::Conflict("No OpenID Connect provider is configured.".into()))
}

fn is_over_tls(provider: &Provider) -> bool {
    provider.console_url().starts_with("https:")
}

fn refuse(provider: &Provider, refusal: Refusal) -> Redirect {
    Redirect::to(&format!("{}/sign-in?refusal={refusal}", provider.console_url()))
}

#[derive(Deserialize, JsonSchema)]
struct Wish {
    /// The page of the console to come back to.
    page: Option<String>,
}

async fn begin(
    Extension(gate): Extension<Gate>,
    Query(Wish { page }): Query<Wish>,
) -> Result<(CookieJar, Redirect)> {
    let provider = provider(&gate)?;
    let Ok((url, pending)) = provider.begin().await.inspect_err(log_failure) else {
        return Ok((CookieJar::new(), refuse(provider, Refusal::Failed)));
    };
    let page = page.filter(|page| page.len() <= MOST_PAGE_BYTES).unwrap_or_default();
    let cookie = Cookie::build((PENDING_COOKIE, serde_json::json!([pending, page]).to_string()));
    // A strict one would not come back from the provider's site.
    let cookie = cookie.http_only(true).same_site(SameSite::Lax).secure(is_over_tls(provider));
    Ok((CookieJar::new().add(cookie), Redirect::to(&url)))
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    state: Option<String>,
    code: Option<String>,
    error: Option<String>,
}

async fn finish(
    Extension(gate): Extension<Gate>,
    Client(from): Client,
    jar: CookieJar,
    Query(Answer { state, code, error }): Query<Answer>,
) -> Result<(CookieJar, Redirect)> {
    let provider = provider(&gate)?;
    let pending = jar
        .get(PENDING_COOKIE)
        .and_then(|cookie| serde_json::from_str::<(Pending, String)>(cookie.value()).ok());
    let pending = pending.filter(|(pending, _)| {
        state.is_some_and(|state| {
            sha256(state.as_bytes()) == sha256(pending.state.secret().as_bytes())
        })
    });
    let jar = jar.remove(PENDING_COOKIE);
    let Some((pending, page)) = pending else { return Ok((jar, refuse(provider, Refusal::Stale))) };
    let Some(code) = code else {
        tracing::warn!(error, "The OpenID Connect provider refused a sign-in");
        return Ok((jar, refuse(provider, Refusal::Denied)));
    };
    Ok(match access::provider::sign_in(&gate.nixie.store, provider, pending, code, from).await? {
        Ok(signed_in) => {
            // After our own address and a slash, it cannot lead to another site.
            let page = Some(page.trim_start_matches('/'))
                .filter(|page| page.bytes().all(|byte| byte.is_ascii_graphic()));
            let cookie = session::cookie(signed_in.session_token, is_over_tls(provider));
            (
                jar.add(cookie),
                Redirect::to(&format!("{}/{}", provider.console_url(), page.unwrap_or_default())),
            )
        }
        Err(refusal) => (jar, refuse(provider, refusal)),
    })
}
