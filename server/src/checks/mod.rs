//! Asks a consumer's own records whether it has done a piece of work.

mod asker;
mod http;
mod sql;

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::bail;
use serde::Deserialize;

pub use asker::{Asker, Question};

use crate::{external::endpoint::Endpoint, query::Field};

/// An `[origins.check]` table of the config file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    url: String,
    query: Option<String>,
    fields: Option<Vec<Field>>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    settle_after: Option<Duration>,
}

pub struct Check {
    records: Records,
    /// What a question about one message holds. Empty for an endpoint that names none.
    fields: Vec<Field>,
    timeout: Duration,
    /// How long a message can be with the consumer and not in its records. Only its owner can know.
    pub settle_after: Option<Duration>,
}

enum Records {
    Sql(sql::Query),
    Http(Endpoint),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Status {
    NotDone,
    InProgress,
    Done,
}

/// The error is a sentence that holds nothing of the message.
pub type Answer = Result<Status, String>;

impl Check {
    pub fn new(settings: Settings, folder: &Path) -> anyhow::Result<Self> {
        let Settings { url, query, fields, headers, timeout, settle_after } = settings;
        let is_http = Endpoint::is_meant_by(&url);
        let (records, fields) = match (query, fields) {
            (None, fields) if is_http => {
                (Records::Http(Endpoint::new(&url, &headers)?), fields.unwrap_or_default())
            }
            (Some(query), None) if !is_http && headers.is_empty() => {
                let (query, fields) = sql::Query::new(url.trim(), &query, folder)?;
                (Records::Sql(query), fields)
            }
            _ => bail!(
                "a database's URL goes with `query`, and an HTTP URL with `fields` and `headers`"
            ),
        };
        Ok(Self {
            records,
            fields,
            timeout: timeout.unwrap_or(Duration::from_secs(10)),
            settle_after,
        })
    }

    /// An endpoint is asked by the business key, unless its settings say otherwise.
    pub fn fields<'a>(&'a self, business_key: Option<&'a [Field]>) -> &'a [Field] {
        match &self.fields[..] {
            [] => business_key.unwrap_or(&[Field::MessageId]),
            own => own,
        }
    }

    /// The outer error is the whole check's.
    async fn ask(&self, questions: &[&Question]) -> Result<Vec<Answer>, String> {
        let asking = async {
            match &self.records {
                Records::Sql(query) => {
                    let values = Vec::from_iter(questions.iter().map(|one| &one.values[..]));
                    query.ask(&values, self.timeout).await
                }
                Records::Http(endpoint) => http::ask(endpoint, questions).await,
            }
        };
        let answers = tokio::time::timeout(self.timeout, asking).await;
        answers.map_err(|_| format!("No answer came within {:?}.", self.timeout))?
    }
}

impl Status {
    /// A word that we do not know may well mean "done".
    fn read(word: &str) -> Answer {
        let status = word.trim().replace([' ', '-'], "_").parse();
        status.map_err(|_| "They gave a status other than done, in_progress and not_done.".into())
    }
}
