//! What can be read from a message's bytes. All of it can be derived again.

use nixie_api::{Failure, Timestamp};

use super::{
    dedup,
    digest::{Digest, digest},
    gist::gist,
};

const SUMMARY_BYTES: usize = 1000;

/// As much of a derived text as lists show. All of it stays in the message.
pub fn summary(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(|text| &text[..text.floor_char_boundary(SUMMARY_BYTES)])
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub framework: String,
    /// The framework's, or else AMQP's.
    pub message_id: Option<String>,
    /// The application's part of a body that is a framework's envelope.
    pub payload: Option<Vec<u8>>,
    /// The attempt that it names, where its framework's retries drop our header.
    pub attempt: Option<String>,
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

    pub fn payload_key(&self, body: &[u8]) -> Digest {
        digest(&[b"body", self.payload_in(body)])
    }

    /// The message's own dedup key: its id, or else its payload.
    pub fn dedup_key(&self, body: &[u8]) -> Digest {
        self.message_id.as_deref().map_or_else(|| self.payload_key(body), dedup::id_key)
    }

    /// When it failed. Another machine's clock may be ahead of ours.
    pub fn failed_by(&self, captured_at: Timestamp) -> Timestamp {
        self.failed_at.map_or(captured_at, |at| at.min(captured_at))
    }

    /// The same for messages with the same origin and the same kind of failure.
    pub fn group_key(&self, broker: &str, vhost: &str) -> Digest {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let Failure { kind, message, causes, .. } = &self.failure;
        // Without its line number, so that a release which moves the code keeps the group.
        let top = causes.iter().flat_map(|cause| &cause.frames).find(|frame| !frame.library);
        let top = top.map(|frame| {
            let file = frame.place.rsplit(['/', '\\']).next().unwrap_or_default();
            gist(&format!("{} {file}", frame.function))
        });
        let (what, detail) = match (kind, message) {
            (None, None) => (text(&self.reason), text(&self.message_type)),
            _ => (text(kind), gist(message.as_deref().unwrap_or_default())),
        };
        digest(
            &[broker, vhost, &text(&self.origin), &what, &text(&top), &detail].map(str::as_bytes),
        )
    }
}
