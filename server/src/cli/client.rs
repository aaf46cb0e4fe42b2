//! Asks the server, as the owner of a token.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use nixie_api::Problem;
use reqwest::{Method, RequestBuilder, Response, redirect::Policy};
use serde::{Serialize, de::DeserializeOwned};
use url::{Host, Url};

use super::output;
use crate::secrets;

pub const DEFAULT_URL: &str = "http://127.0.0.1:8080";
const CONNECTING: Duration = Duration::from_secs(10);
/// How long a command that waits puts up with a server that is away, as during a restart.
const OUTAGE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Server {
    /// The server's address. Its API token comes from NIXIE_TOKEN, or the file that NIXIE_TOKEN_FILE names.
    #[arg(long, env = "NIXIE_URL", hide_env_values = true, default_value = DEFAULT_URL, global = true, display_order = 100)]
    url: String,
}

pub struct Client {
    http: reqwest::Client,
    /// Without a slash at its end.
    pub console: String,
    token: String,
}

/// Asking again may help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Away(String);

impl Server {
    pub fn connect(&self) -> anyhow::Result<Client> {
        let url = Url::parse(self.url.trim())
            .ok()
            .filter(|url| url.scheme().starts_with("http") && url.password().is_none());
        let url = url.context("NIXIE_URL or --url is not of the form http://HOST:PORT")?;
        let token = secrets::variable("NIXIE_TOKEN")?
            .context("set NIXIE_TOKEN to an API token; make one on the console's Account page")?;
        let mut http =
            reqwest::Client::builder().connect_timeout(CONNECTING).redirect(Policy::none());
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if is_local {
            http = http.no_proxy();
        }
        let console = url.as_str().trim_end_matches('/').trim_end_matches("/api/v1").into();
        Ok(Client { http: http.build()?, console, token: token.trim().into() })
    }
}

impl Client {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/v1{path}", self.console)).bearer_auth(&self.token)
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &(impl Serialize + ?Sized),
    ) -> anyhow::Result<T> {
        self.ask(self.request(Method::GET, path).query(query)).await
    }

    /// The same, through a short outage.
    pub async fn poll<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &(impl Serialize + ?Sized),
    ) -> anyhow::Result<T> {
        let deadline = tokio::time::Instant::now() + OUTAGE;
        loop {
            match self.ask(self.request(Method::GET, path).query(query).timeout(OUTAGE)).await {
                Err(error) if error.is::<Away>() && tokio::time::Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
                answer => return answer,
            }
        }
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.ask(self.request(Method::POST, path).json(body).timeout(OUTAGE)).await
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let bytes = self.send(request).await?.bytes().await.map_err(|error| self.away(error))?;
        serde_json::from_slice(&bytes).map_err(|_| {
            anyhow!(
                "{} does not answer as this version of Nixie does; check NIXIE_URL",
                self.console
            )
        })
    }

    /// Any reply but a success is an error, in the server's own words.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.send().await.map_err(|error| self.away(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let words = match response.json().await {
            Ok(Problem { detail, .. }) => detail,
            Err(_) => format!(
                "{} answered {status}, and not as Nixie does; check NIXIE_URL",
                self.console
            ),
        };
        match status.is_server_error() {
            true => Err(Away(words).into()),
            false => bail!(words),
        }
    }

    pub fn away(&self, error: reqwest::Error) -> anyhow::Error {
        let error = anyhow::Error::from(error.without_url());
        Away(format!(
            "cannot reach Nixie at {} ({}); check NIXIE_URL",
            self.console,
            error.root_cause()
        ))
        .into()
    }

    /// To standard output: exactly, unless that is a terminal.
    pub async fn print(&self, mut response: Response) -> anyhow::Result<()> {
        let (is_terminal, mut unshown) = (output::is_terminal(), Vec::new());
        let show = |lines: &[u8]| {
            output::say(String::from_utf8_lossy(lines).trim_end_matches(['\r', '\n']))
        };
        while let Some(chunk) =
            response.chunk().await.context("the reply was cut short, so the output is not whole")?
        {
            match memchr::memrchr(b'\n', &chunk) {
                _ if !is_terminal => output::write(&chunk)?,
                Some(end) => {
                    show(&[&unshown, &chunk[..end]].concat())?;
                    unshown = chunk[end + 1..].into();
                }
                None => unshown.extend(&chunk),
            }
        }
        if unshown.is_empty() { Ok(()) } else { show(&unshown) }
    }
}
