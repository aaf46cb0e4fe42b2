//! The management API, which alone knows a queue's length limit.

use std::time::Duration;

use anyhow::Context;
use lapin::{
    tcp::{OwnedIdentity, OwnedTLSConfig},
    uri::AMQPUri,
};
use reqwest::{Certificate, Client, Identity, StatusCode, redirect::Policy};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::{Error, Result};
use crate::credentials::has_stray_at;

/// What a queue holds before it pushes its oldest messages out or refuses new ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limit {
    pub messages: Option<u64>,
    pub bytes: Option<u64>,
    /// The ready messages and their bytes, some seconds ago.
    pub last_counted: Option<(u64, u64)>,
    /// It does not for a new queue, nor without statistics. Then only the queue's arguments count.
    pub knows_policy: bool,
}

pub struct Management {
    client: Client,
    /// With the credentials, which reqwest moves into a header.
    url: Url,
}

#[derive(Deserialize)]
struct QueueInfo {
    #[serde(rename = "type", default)]
    kind: String,
    arguments: Map<String, Value>,
    effective_policy_definition: Option<Value>,
    messages_ready: Option<u64>,
    message_bytes_ready: Option<u64>,
}

impl Management {
    /// Signs in as the broker's user, unless the URL names another.
    pub fn new(url: &str, broker: &AMQPUri, tls: &OwnedTLSConfig) -> anyhow::Result<Self> {
        let parsed = Url::parse(url)
            .ok()
            .filter(|parsed| parsed.scheme().starts_with("http") && !has_stray_at(url));
        let mut url = parsed.context("the management URL is not of the form http://HOST:15672")?;
        if url.username().is_empty() {
            let user = &broker.authority.userinfo;
            // These setters encode all but the percent sign itself. An HTTP URL never refuses them.
            let _ = url.set_username(&user.username.replace('%', "%25"));
            let _ = url.set_password(Some(&user.password.replace('%', "%25")));
        }

        let mut client =
            Client::builder().timeout(Duration::from_secs(10)).redirect(Policy::none()).no_proxy();
        if let Some(ca) = &tls.cert_chain {
            client = client.tls_certs_merge(Certificate::from_pem_bundle(ca.as_bytes())?);
        }
        if let Some(OwnedIdentity::PKCS8 { pem, key }) = &tls.identity {
            client = client.identity(Identity::from_pem(&[pem, &b"\n"[..], key].concat())?);
        }
        Ok(Self { client: client.build()?, url })
    }

    pub async fn is_stream(&self, vhost: &str, queue: &str) -> Result<bool> {
        Ok(self.queue(vhost, queue).await?.kind == "stream")
    }

    pub async fn limit(&self, vhost: &str, queue: &str) -> Result<Limit> {
        let info = self.queue(vhost, queue).await?;
        let policy = info.effective_policy_definition.as_ref();
        let lowest = |name: &str| {
            let limits = [
                info.arguments.get(&format!("x-{name}")),
                policy.and_then(|policy| policy.get(name)),
            ];
            limits.into_iter().flatten().filter_map(Value::as_u64).min()
        };
        Ok(Limit {
            messages: lowest("max-length"),
            bytes: lowest("max-length-bytes"),
            last_counted: info.messages_ready.zip(info.message_bytes_ready),
            knows_policy: policy.is_some(),
        })
    }

    async fn queue(&self, vhost: &str, queue: &str) -> Result<QueueInfo> {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty();
            if self.url.path().trim_end_matches('/').ends_with("/api") {
                path.pop();
            }
            path.extend(["api", "queues", vhost, queue]);
        }
        let fetch = async { self.client.get(url).send().await?.error_for_status()?.json().await };
        fetch.await.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: reqwest::Error) -> Error {
        let api = format!("The management API at {}", self.url.origin().ascii_serialization());
        match error.status() {
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Error::Refused(format!(
                "{api} refused the login. Check the password, and give the user the tag \"management\"."
            )),
            Some(StatusCode::NOT_FOUND) => Error::Refused(format!(
                "{api} does not know the queue. Check that the URL is that of the same broker."
            )),
            _ => {
                let error = anyhow::Error::from(error.without_url());
                Error::Unavailable(format!("{api} cannot be reached ({}).", error.root_cause()))
            }
        }
    }
}
