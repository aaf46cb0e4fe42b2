//! What can be read from a message's bytes. All of it can be derived again.

use nixie_api::{Failure, Timestamp};

use super::{
    dedup,
    digest::{Digest, digest},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub framework: String,
    /// The framework's, or else AMQP's.
    pub message_id: Option<String>,
    /// The application's part of a body that is a framework's envelope.
    pub payload: Option<Vec<u8>>,
    /// Whether its consumer may have gone on to retry it, so that this is only a copy.
    pub may_be_retrying: bool,
    pub origin: Option<String>,
    /// The exchange and the key that the consumer saw, if the headers tell them.
    pub exchange: Option<String>,
    pub routing_key: Option<String>,
    pub reason: Option<String>,
    pub message_type: Option<String>,
    pub failure: Failure,
    pub published_at: Option<Timestamp>,
    pub failed_at: Option<Timestamp>,
}

impl Facts {
    /// What the consumer's own code gets. The envelope around it changes with each try.
    pub fn payload_in<'a>(&'a self, body: &'a [u8]) -> &'a [u8] {
        self.payload.as_deref().unwrap_or(body)
    }

    /// The message's own dedup key: its id, or else its payload.
    pub fn dedup_key(&self, body: &[u8]) -> Digest {
        self.message_id
            .as_deref()
            .map_or_else(|| digest(&[b"body", self.payload_in(body)]), dedup::id_key)
    }

    /// The same for messages with the same origin and the same kind of failure.
    pub fn group_key(&self, broker: &str, vhost: &str) -> Digest {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let Failure { kind, message, causes, .. } = &self.failure;
        // Without its line number, so that a release which moves the code keeps the group.
        let top = causes.iter().flat_map(|cause| &cause.frames).find(|frame| !frame.library);
        let top = top.map(|frame| {
            let file = frame.place.rsplit(['/', '\\']).next().unwrap_or_default();
            without_variable_words(&format!("{} {file}", frame.function))
        });
        let (what, detail) = match (kind, message) {
            (None, None) => (text(&self.reason), text(&self.message_type)),
            _ => (text(kind), without_variable_words(message.as_deref().unwrap_or_default())),
        };
        digest(
            &[broker, vhost, &text(&self.origin), &what, &text(&top), &detail].map(str::as_bytes),
        )
    }
}

/// Drops the words with a digit in them: ids, amounts and times.
fn without_variable_words(text: &str) -> String {
    let is_separator = |c: char| !(c.is_ascii_alphanumeric() || c == '-' || c == '_');
    let first_line = text.lines().next().unwrap_or_default();
    first_line
        .split_inclusive(is_separator)
        .map(|piece| match piece.contains(|c: char| c.is_ascii_digit()) {
            true => piece.trim_start_matches(|c| !is_separator(c)),
            false => piece,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(origin: &str, message: &str) -> Digest {
        let failure = Failure { message: Some(message.into()), ..Failure::default() };
        Facts { origin: Some(origin.into()), failure, ..Facts::default() }.group_key("b", "/")
    }

    #[test]
    fn ids_and_amounts_do_not_split_a_group() {
        assert_eq!(key("q", "No order ORD-12 for 4.50"), key("q", "No order ORD-9f3 for 120.00"));
        assert_eq!(key("q", "订单123不存在"), key("q", "订单4不存在"));
        assert_ne!(key("q", "订单1不存在"), key("q", "订单1已取消"));
        assert_ne!(key("q", "No order 1"), key("q", "No customer 1"));
        assert_ne!(key("q", "No order 1"), key("other", "No order 1"));
    }
}
