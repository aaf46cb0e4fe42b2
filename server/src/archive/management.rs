//! What the management API's "Get messages" returns. It spells headers as plain JSON, which has fewer types than AMQP.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use nixie_api::{BodyEncoding, Fidelity, MessageState, Properties};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value as Json;

use super::{Letter, Reading, exported::decode, without_position};
use crate::message::{
    Content, Envelope, Table, Value,
    digest::{Digest, digest},
};

const TRUNCATED: &str =
    "Its body is truncated. Get it again through the HTTP API, without `truncate`.";
const NOT_TEXT: &str =
    "A property or its routing key is not UTF-8, and was replaced by a description.";
const STRINGS: &str = "Its string headers may have been byte arrays. They are now strings.";
const INTEGERS: &str =
    "Its whole-number headers may have been timestamps, or narrower. They are now i64.";
const FRACTIONS: &str = "A header has a fraction, and is now f64. If it was a decimal its value is wrong: \
    the API shows 19.99 as 2.1999. A replay holds it until it is edited.";
const VOIDS: &str = "A header is the string \"undefined\", which may have been void.";
const BINARY: &str = "A header was not UTF-8. Its bytes are restored, as a byte array, but it may have been a string.";
const IN_BASE64: &str = "Not UTF-8, base64 is: ";

#[derive(Deserialize)]
struct Item {
    exchange: String,
    routing_key: String,
    /// An empty one comes as an empty list.
    properties: Json,
    payload: String,
    payload_encoding: BodyEncoding,
    payload_bytes: usize,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
    reason: String,
}

/// Equal messages are real twins. So each is told by how many came before it in the file.
#[derive(Default)]
pub struct Fetched(HashMap<Digest, u64>);

impl Fetched {
    pub fn if_meant_by(item: &str) -> Option<Self> {
        let fields: BTreeMap<String, IgnoredAny> = serde_json::from_str(item).ok()?;
        ["payload", "error"].iter().any(|name| fields.contains_key(*name)).then(Self::default)
    }

    pub(super) fn read(&mut self, text: &str) -> Result<Reading, String> {
        let malformed = |error| {
            format!(
                "the message is not as \"Get messages\" returns it: {}",
                without_position(&error)
            )
        };
        let item: Item =
            serde_json::from_str(text).map_err(|error| match serde_json::from_str(text) {
                Ok(Refusal { error, reason }) => {
                    format!("the management API answered {error:?}: {reason}")
                }
                Err(_) => malformed(error),
            })?;
        let body = decode(item.payload, item.payload_encoding)?;
        let mut fields = item.properties.as_object().cloned().unwrap_or_default();
        let is_described = |text: &str| text.starts_with(IN_BASE64);
        if body.len() < item.payload_bytes {
            return Ok(Reading::LeftOut(TRUNCATED));
        } else if body.len() > item.payload_bytes {
            return Err("the body is longer than its `payload_bytes`, so it was changed".into());
        } else if fields
            .values()
            .filter_map(Json::as_str)
            .chain([&*item.routing_key])
            .any(is_described)
        {
            return Ok(Reading::LeftOut(NOT_TEXT));
        }

        let mut damage = BTreeSet::new();
        let headers = match fields.remove("headers").as_ref().map(Value::from) {
            Some(Value::Table(headers)) => mend_headers(headers, &mut damage),
            _ => Table::default(),
        };
        let properties: Properties = serde_json::from_value(fields.into()).map_err(malformed)?;
        let envelope = Envelope {
            exchange: item.exchange,
            routing_key: item.routing_key,
            properties,
            headers,
        };
        let received = Content { envelope, body };
        let letter = Letter {
            uid: self.uid(&received),
            previous_uid: None,
            capture: None,
            state: MessageState::Open,
            closed_at: None,
            may_have_been_sent: false,
            fidelity: match damage.len() {
                0 => Fidelity::Exact,
                _ if damage.contains(FRACTIONS) => Fidelity::DoubtfulValues,
                _ => Fidelity::LostTypes,
            },
            received,
            revisions: Vec::new(),
        };
        Ok(Reading::Whole(letter.into(), damage.into_iter().collect()))
    }

    fn uid(&mut self, Content { envelope, body }: &Content) -> Digest {
        // Each look at a quorum queue raises it.
        let mut envelope = envelope.clone();
        envelope.headers.remove_at("x-delivery-count");
        let own = digest(&[&envelope.encode(), body]);
        let count = self.0.entry(own).and_modify(|count| *count += 1).or_default();
        digest(&[&own, &count.to_be_bytes()])
    }
}

/// The broker's own headers have known types, and a replay strips them anyway.
fn mend_headers(mut headers: Table, damage: &mut BTreeSet<&'static str>) -> Table {
    for (name, value) in &mut headers.0 {
        match (name.as_str(), value) {
            ("x-death", Value::Array(deaths)) => deaths.iter_mut().for_each(mend_death),
            ("x-delivery-count", _) => {}
            (name, _)
                if name.starts_with("x-first-death-") || name.starts_with("x-last-death-") => {}
            (_, value) => mend(value, damage),
        }
    }
    headers
}

fn mend_death(death: &mut Value) {
    if let Value::Table(death) = death
        && let Some(&Value::I64(seconds @ 0..)) = death.get("time")
    {
        death.set("time", Value::Timestamp(seconds.cast_unsigned()));
    }
}

fn mend(value: &mut Value, damage: &mut BTreeSet<&'static str>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mend(item, damage)),
        Value::Table(table) => table.0.iter_mut().for_each(|(_, field)| mend(field, damage)),
        Value::I64(_) => damage.extend([INTEGERS]),
        Value::F64(_) => damage.extend([FRACTIONS]),
        Value::String(text) if text == b"undefined" => damage.extend([VOIDS]),
        Value::String(text) => {
            match text
                .strip_prefix(IN_BASE64.as_bytes())
                .and_then(|rest| BASE64_STANDARD.decode(rest).ok())
            {
                Some(bytes) => {
                    *value = Value::Bytes(bytes);
                    damage.insert(BINARY);
                }
                None => damage.extend([STRINGS]),
            }
        }
        _ => {}
    }
}
