//! Turns a dead letter back into the message that its consumer first saw.

use std::{borrow::Cow, fmt};

use uuid::Uuid;

use super::{
    Content, Envelope, Value,
    digest::{Digest, digest},
    facts::Facts,
    short::MOST_BYTES,
};

pub const ATTEMPT_HEADER: &str = "x-nixie-attempt";
pub const KEY_HEADER: &str = "x-nixie-key";
/// Extra routing keys. They make no copies through a fanout exchange, but do through the default.
const CC_HEADER: &str = "CC";
const EXCHANGE_PREFIX: &str = "nixie.replay.";
const PERSISTENT: u8 = 2;

/// Left on, these would spend the retry budget or make the broker drop the message as a cycle.
const STRIPPED_HEADERS: [&str; 18] = [
    "x-death",
    "x-first-death-exchange",
    "x-first-death-queue",
    "x-first-death-reason",
    "x-last-death-exchange",
    "x-last-death-queue",
    "x-last-death-reason",
    "x-delivery-count",
    "x-acquired-count",
    "BCC",
    "x-exception-message",
    "x-exception-stacktrace",
    "x-exception-time",
    "x-exception-type",
    "x-original-exchange",
    "x-original-queue",
    "x-original-routingKey",
    "retry-count",
];

/// Whether the replay, not an editor, decides what becomes of the header.
pub fn is_fixed_header(name: &str) -> bool {
    STRIPPED_HEADERS.contains(&name) || [ATTEMPT_HEADER, KEY_HEADER, CC_HEADER].contains(&name)
}

/// The name of our fanout exchange for a queue.
pub fn exchange_for(queue: &str) -> String {
    let name = format!("{EXCHANGE_PREFIX}{queue}");
    if name.len() <= MOST_BYTES {
        return name;
    }
    let hash = hex::encode(digest(&[queue.as_bytes()]));
    format!("{}{hash}", &name[..name.floor_char_boundary(MOST_BYTES - hash.len())])
}

/// The queue behind one of our exchanges, unless its name was too long to keep.
pub fn queue_behind(exchange: &str) -> Option<&str> {
    // Cutting between characters leaves a name up to three bytes short of the limit.
    exchange.strip_prefix(EXCHANGE_PREFIX).filter(|_| exchange.len() < MOST_BYTES - 3)
}

/// How a replay reaches its queue, and no other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    OwnExchange,
    DefaultExchange,
}

/// The way that a message goes.
pub struct Address<'a> {
    pub queue: &'a str,
    pub route: Route,
    pub routing_key: &'a str,
    /// Who the broker knows us as. It closes the channel on anyone else's `user_id`.
    pub user: Option<&'a str>,
}

/// A way in which the message sent differs from the one captured.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    RemovesHeader(Cow<'static, str>),
    RemovesUserId,
    MakesPersistent,
    AddsOurHeaders,
    ThroughOwnExchange,
    ThroughDefaultExchange,
    ChangesRoutingKey,
    GuessesRoutingKey,
    NewId,
    Edited,
    /// One that a framework needs, in words.
    Other(String),
    /// No change, but a reason to think again.
    Warning(String),
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RemovesHeader(name) => write!(f, "Removes the header {name}"),
            Self::RemovesUserId => f.write_str("Removes user_id, which names another user"),
            Self::MakesPersistent => f.write_str("Makes the message persistent"),
            Self::AddsOurHeaders => write!(f, "Sets the headers {ATTEMPT_HEADER} and {KEY_HEADER}"),
            Self::ThroughOwnExchange => {
                write!(f, "Arrives from the exchange {EXCHANGE_PREFIX}<queue>")
            }
            Self::ThroughDefaultExchange => f.write_str("Arrives from the default exchange"),
            Self::ChangesRoutingKey => f.write_str("Changes the routing key to the queue's name"),
            Self::GuessesRoutingKey => {
                f.write_str("Uses the dead letter's routing key, as no header names the original")
            }
            Self::NewId => f.write_str("Gives it a new message id"),
            Self::Edited => f.write_str("Sends the edited revision"),
            Self::Other(words) | Self::Warning(words) => f.write_str(words),
        }
    }
}

/// Takes the deaths off a replay and puts our headers on, and lists what that changed.
pub fn renew(
    envelope: &mut Envelope,
    attempt: Uuid,
    key: &Digest,
    new_id: Option<&str>,
) -> Vec<Change> {
    let mut changes = vec![Change::AddsOurHeaders];
    envelope.headers.0.retain(|(name, _)| {
        let found = STRIPPED_HEADERS.iter().find(|stripped| *stripped == name);
        changes.extend(found.map(|name| Change::RemovesHeader((*name).into())));
        found.is_none()
    });
    envelope.headers.set(ATTEMPT_HEADER, attempt.to_string().as_str().into());
    envelope.headers.set(KEY_HEADER, Value::String(hex::encode(key).into()));
    if let Some(id) = new_id {
        envelope.properties.message_id = Some(id.to_owned());
        changes.push(Change::NewId);
    }
    changes
}

/// The least that any publish needs to reach one queue and stay there, and what that changed.
pub fn address(envelope: &mut Envelope, to: &Address<'_>) -> Vec<Change> {
    let mut changes = Vec::new();
    let properties = &mut envelope.properties;
    if properties.user_id.take_if(|user| Some(user.as_str()) != to.user).is_some() {
        changes.push(Change::RemovesUserId);
    }
    if properties.delivery_mode.replace(PERSISTENT) != Some(PERSISTENT) {
        changes.push(Change::MakesPersistent);
    }
    if to.route == Route::DefaultExchange {
        if envelope.headers.remove_at(CC_HEADER) {
            changes.push(Change::RemovesHeader(CC_HEADER.into()));
        }
        changes.push(Change::ThroughDefaultExchange);
        changes.extend((to.routing_key != to.queue).then_some(Change::ChangesRoutingKey));
        envelope.exchange = String::new();
        envelope.routing_key = to.queue.to_owned();
    } else {
        changes.push(Change::ThroughOwnExchange);
        envelope.exchange = exchange_for(to.queue);
        envelope.routing_key = to.routing_key.to_owned();
    }
    changes
}

/// Equal for twins. Headers and a framework's envelope count only once edited, since each copy has
/// its own tracing and retry counts.
pub fn fingerprint(content: &Content, facts: &Facts, routing_key: &str, edited: bool) -> Digest {
    let edited_headers = edited.then(|| {
        let mut kept: Vec<_> =
            content.envelope.headers.0.iter().filter(|(name, _)| !is_fixed_header(name)).collect();
        kept.sort_by_key(|(name, _)| name);
        postcard::to_vec(&kept).expect("every length in a header is known")
    });
    digest(&[
        if edited { &content.body } else { facts.payload_in(&content.body) },
        facts.origin.as_deref().unwrap_or_default().as_bytes(),
        routing_key.as_bytes(),
        facts.message_type.as_deref().unwrap_or_default().as_bytes(),
        &edited_headers.unwrap_or_default(),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_queue_names_get_distinct_exchanges_that_fit() {
        let [a, b] = ["a", "b"].map(|end| exchange_for(&format!("{}{end}", "队".repeat(84))));
        assert!(a != b && a.len() <= 255);
        assert_eq!(queue_behind(&a), None);
        assert_eq!(queue_behind(&exchange_for("orders")), Some("orders"));
    }

    #[test]
    fn cc_is_kept_only_where_it_makes_no_copies() {
        for (route, kept) in [(Route::OwnExchange, true), (Route::DefaultExchange, false)] {
            let mut envelope = Envelope::default();
            envelope.headers.set("CC", Value::Array(vec!["audit".into()]));
            let changes = address(
                &mut envelope,
                &Address { queue: "q", route, routing_key: "q", user: None },
            );
            assert_eq!(envelope.headers.get("CC").is_some(), kept);
            assert_eq!(changes.contains(&Change::RemovesHeader("CC".into())), !kept);
        }
    }
}
