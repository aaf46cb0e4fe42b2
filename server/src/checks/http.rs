//! A check that posts a batch of questions to an endpoint of the consumer's.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::{Answer, Question, Status};
use crate::external::endpoint::{self, Endpoint};

const MOST_REPLY_MIB: usize = 16;

#[derive(Deserialize)]
struct Reply {
    statuses: Vec<String>,
}

pub async fn ask(
    Endpoint { client, url }: &Endpoint,
    questions: &[&Question],
) -> Result<Vec<Answer>, String> {
    let items = questions.iter().map(|Question { fields, values, .. }| {
        BTreeMap::from_iter(fields.iter().map(ToString::to_string).zip(values))
    });
    let response =
        endpoint::send(client.post(url.clone()).json(&json!({"items": Vec::from_iter(items)})))
            .await?;
    let reply = endpoint::read_body(response, MOST_REPLY_MIB).await?;
    match serde_json::from_slice::<Reply>(&reply) {
        Ok(Reply { statuses }) if statuses.len() == questions.len() => {
            Ok(statuses.iter().map(|status| Status::read(status)).collect())
        }
        _ => Err("The endpoint did not answer with `statuses`, one for each item.".into()),
    }
}
