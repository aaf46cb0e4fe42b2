//! A check that posts a batch of questions to an endpoint of the consumer's.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use reqwest::{Client, header::HeaderMap, redirect::Policy};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{Answer, Question, Status};
use crate::credentials::has_stray_at;

pub struct Endpoint {
    client: Client,
    url: Url,
}

#[derive(Deserialize)]
struct Reply {
    statuses: Vec<String>,
}

impl Endpoint {
    /// No error repeats the URL or a header's value, which may hold a secret.
    pub fn new(url: &str, headers: &BTreeMap<String, String>) -> anyhow::Result<Self> {
        let parsed = Url::parse(url).ok().filter(|_| !has_stray_at(url));
        let url = parsed.context("its URL is not of the form https://HOST/PATH")?;
        let header = |(name, value): (&String, &String)| {
            (name.parse().ok().zip(value.parse().ok()))
                .ok_or(anyhow!("HTTP cannot carry its header {name:?}"))
        };
        let headers: HeaderMap = headers.iter().map(header).collect::<anyhow::Result<_>>()?;
        let client = Client::builder().default_headers(headers).redirect(Policy::none()).no_proxy();
        Ok(Self { client: client.build()?, url })
    }

    pub async fn ask(&self, questions: &[&Question]) -> Result<Vec<Answer>, String> {
        let items = questions.iter().map(|Question { fields, values, .. }| {
            BTreeMap::from_iter(fields.iter().map(ToString::to_string).zip(values))
        });
        let items = Vec::from_iter(items);
        let request = self.client.post(self.url.clone()).json(&json!({"items": items}));
        let response = request.send().await.map_err(|error| {
            let error = anyhow::Error::from(error.without_url());
            format!("The endpoint cannot be reached ({}).", error.root_cause())
        })?;
        if !response.status().is_success() {
            return Err(format!("The endpoint answered {}.", response.status()));
        }
        match response.json().await {
            Ok(Reply { statuses }) if statuses.len() == questions.len() => {
                Ok(statuses.iter().map(|status| Status::read(status)).collect())
            }
            _ => Err("The endpoint did not answer with `statuses`, one for each item.".into()),
        }
    }
}
