//! Calls to the API. Every failure becomes a [`Problem`] that can be shown as it is.

use gloo_net::http::{Request, RequestBuilder, Response};
use nixie_api::{Edit, MessageId, Problem, SavedRevision};
use serde::{Serialize, de::DeserializeOwned};
use web_sys::{AbortSignal, File};

use crate::{links, session};

pub type Result<T> = std::result::Result<T, Problem>;

pub const UNAUTHORIZED: u16 = 401;
pub const STALE: u16 = 412;

pub fn url(path: &str) -> String {
    links::to(&format!("/api/v1{path}"))
}

pub async fn get<T: DeserializeOwned>(path: &str, abort: Option<&AbortSignal>) -> Result<T> {
    parse(send(Request::get(&url(path)).abort_signal(abort).build()).await?).await
}

pub async fn delete(path: &str) -> Result<()> {
    send(Request::delete(&url(path)).build()).await.map(drop)
}

pub async fn get_bytes(path: &str) -> Result<Vec<u8>> {
    send(Request::get(&url(path)).build()).await?.binary().await.map_err(unreachable)
}

pub async fn post<T: DeserializeOwned>(path: &str, body: &impl Serialize) -> Result<T> {
    parse(send(Request::post(&url(path)).json(body)).await?).await
}

pub async fn put(path: &str, body: &impl Serialize) -> Result<()> {
    send(Request::put(&url(path)).json(body)).await.map(drop)
}

/// A PUT whose reply is read.
pub async fn put_for<T: DeserializeOwned>(path: &str, body: &impl Serialize) -> Result<T> {
    parse(send(Request::put(&url(path)).json(body)).await?).await
}

pub async fn patch<T: DeserializeOwned>(path: &str, body: &impl Serialize) -> Result<T> {
    parse(send(Request::patch(&url(path)).json(body)).await?).await
}

/// A POST with a reply that nobody reads.
pub async fn submit(path: &str, body: &impl Serialize) -> Result<()> {
    send(Request::post(&url(path)).json(body)).await.map(drop)
}

/// A POST with nothing to say, and a reply that nobody reads.
pub async fn tell(path: &str) -> Result<()> {
    send(Request::post(&url(path)).build()).await.map(drop)
}

pub async fn save_revision(id: MessageId, based_on: i64, edit: &Edit) -> Result<SavedRevision> {
    let request = Request::post(&url(&format!("/messages/{id}/revisions")));
    parse(send(if_match(request, based_on).json(edit)).await?).await
}

pub async fn upload_body(id: MessageId, based_on: i64, file: File) -> Result<SavedRevision> {
    let request = Request::put(&url(&format!("/messages/{id}/body")));
    parse(send(if_match(request, based_on).body(file)).await?).await
}

fn if_match(request: RequestBuilder, revision: i64) -> RequestBuilder {
    request.header("If-Match", &format!("\"{revision}\""))
}

async fn send(request: std::result::Result<Request, gloo_net::Error>) -> Result<Response> {
    let response = request.map_err(unreachable)?.send().await.map_err(unreachable)?;
    if response.ok() {
        return Ok(response);
    }
    if response.status() == UNAUTHORIZED {
        session::expired();
        if !response.url().contains("/sign-in") && !response.url().ends_with("/setup") {
            return Err(Problem {
                status: UNAUTHORIZED,
                ..problem("Your session had ended. Try that again.")
            });
        }
    }
    // A proxy in between answers in its own way.
    let status = response.status();
    Err(response.json().await.unwrap_or_else(|_| problem(format!("The server answered {status}."))))
}

async fn parse<T: DeserializeOwned>(response: Response) -> Result<T> {
    from_json(&response.text().await.map_err(unreachable)?)
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut json = serde_json::Deserializer::from_str(text);
    // A header may nest 64 deep, and each level is two in JSON.
    json.disable_recursion_limit();
    T::deserialize(&mut json)
        .map_err(|_| problem("The server's answer is not what this page expects. Reload it."))
}

fn unreachable(_: gloo_net::Error) -> Problem {
    problem("Nixie cannot be reached. Check that it runs, and your connection.")
}

/// One that arose in the browser.
pub fn problem(detail: impl Into<String>) -> Problem {
    Problem { status: 0, title: String::new(), detail: detail.into(), position: None }
}
