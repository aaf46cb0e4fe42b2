//! Symfony Messenger. Its stamps are JSON in headers, or by default PHP-serialized in the body.
//! That is only ever searched as bytes, never deserialized.
//!
//! A replay must not carry the stamp that says it was sent to the failure transport: if it then
//! failed again, Messenger would not send it there a second time, and it would be lost.

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use serde_json::Value as Json;

use super::{Framework, Replay, Row, rabbitmq, time};
use crate::message::{Content, facts::Facts, outgoing::Change};

const STAMP_HEADER: &str = r"X-Message-Stamp-Symfony\Component\Messenger\Stamp\";

const ROW: &str = r#"
name = "symfony-messenger"
recognise = ['X-Message-Stamp-Symfony\Component\Messenger\Stamp\SentToFailureTransportStamp']
message_type = "type"
strip = [
    'X-Message-Stamp-Symfony\Component\Messenger\Stamp\SentToFailureTransportStamp',
    'X-Message-Stamp-Symfony\Component\Messenger\Stamp\ErrorDetailsStamp',
]
"#;

// As they stand in the body, where PHP's addslashes has escaped quotes, backslashes and NUL.
const ENVELOPE: &[u8] = br#"O:36:\"Symfony\\Component\\Messenger\\Envelope\""#;
const MESSAGE: &[u8] = br#"Envelope\0message\";"#;
const FAILED_KEY: &[u8] = br#"Stamp\\SentToFailureTransportStamp\";a:"#;
/// Removing the stamp would renumber PHP's back-references. Filed under another key of the same
/// length, it is never found.
const REPLAYED_KEY: &[u8] = br#"Stamp\\ReplayedFromFailedTransport\";a:"#;

pub fn framework() -> Framework {
    Framework { row: Row::written(ROW), recognises, read, prepare }
}

fn recognises(content: &Content) -> bool {
    let mut names = content.envelope.headers.0.iter().map(|(name, _)| name);
    names.any(|name| name.starts_with(STAMP_HEADER)) || serialized(&content.body).is_some()
}

/// The serialized envelope. It is in base64 where it was not valid UTF-8.
fn serialized(body: &[u8]) -> Option<Vec<u8>> {
    if body.starts_with(ENVELOPE) {
        return Some(body.to_vec());
    }
    let start = body.starts_with(b"TzozNjpc").then(|| BASE64_STANDARD.decode(body).ok());
    start?.filter(|decoded| decoded.starts_with(ENVELOPE))
}

fn read(content: &Content, facts: &mut Facts) {
    let was_moved = match serialized(&content.body) {
        Some(envelope) => read_serialized(&envelope, facts).is_some(),
        None => read_headers(content, facts).is_some(),
    };
    // Messenger also rejects each try that it goes on to retry.
    facts.may_be_retrying = !was_moved && facts.reason.as_deref() == Some("rejected");
    // The stamp names a transport, not a queue, but Messenger sends with the queue as the key.
    if was_moved {
        (facts.origin, facts.routing_key, facts.reason) =
            (Some(content.envelope.routing_key.clone()), None, None);
    }
}

/// `None` unless Messenger itself moved the message to the failure transport.
fn read_serialized(envelope: &[u8], facts: &mut Facts) -> Option<()> {
    let (stamps, message) = envelope.split_at(memmem::find(envelope, MESSAGE)? + MESSAGE.len());
    facts.message_type = counted_text(message);
    facts.payload = Some(without_references(message));
    rabbitmq::forget_waits(facts);
    let last = |class: &str, property: &str| {
        let name = format!(r#"{class}\0{property}\";"#);
        counted_text(&stamps[memmem::rfind(stamps, name.as_bytes())? + name.len()..])
    };
    facts.failure.kind = last("ErrorDetailsStamp", "exceptionClass");
    facts.failure.message = last("ErrorDetailsStamp", "exceptionMessage");
    facts.failure.trace = last("FlattenException", "traceAsString");
    memmem::find(stamps, FAILED_KEY).map(drop)
}

/// The same, where the stamps are in headers.
fn read_headers(content: &Content, facts: &mut Facts) -> Option<()> {
    let last = |stamp: &str| {
        let stamps = content.envelope.headers.text(&format!("{STAMP_HEADER}{stamp}"))?;
        serde_json::from_str::<Vec<Json>>(&stamps).ok()?.pop()
    };
    let text =
        |stamp: &Option<Json>, path| stamp.as_ref()?.pointer(path)?.as_str().map(String::from);
    let error = last("ErrorDetailsStamp");
    facts.failure.kind = text(&error, "/exceptionClass");
    facts.failure.message = text(&error, "/exceptionMessage");
    facts.failure.trace = text(&error, "/flattenException/trace_as_string");
    rabbitmq::forget_waits(facts);
    facts.failed_at =
        text(&last("RedeliveryStamp"), "/redeliveredAt").and_then(|at| time::parse(&at));
    last("SentToFailureTransportStamp").map(drop)
}

/// PHP numbers a back-reference across the whole envelope, so it changes as stamps are added.
fn without_references(message: &[u8]) -> Vec<u8> {
    let is_reference = |piece: &&[u8]| matches!(piece, [b'r' | b'R', b':', number @ .., b';'] if number.iter().all(u8::is_ascii_digit));
    message
        .split_inclusive(|byte| *byte == b';')
        .filter(|piece| !is_reference(piece))
        .flatten()
        .copied()
        .collect()
}

/// Reads the text of `s:5:\"hello\"` or `O:3:\"App\"`. The count is of its unescaped bytes.
fn counted_text(escaped: &[u8]) -> Option<String> {
    let rest = escaped.strip_prefix(b"s:").or(escaped.strip_prefix(b"O:"))?;
    let (count, rest) = rest.split_at(rest.iter().position(|byte| *byte == b':')?);
    let mut bytes = rest.strip_prefix(br#":\""#)?.iter().copied();
    let unescaped = std::iter::from_fn(|| match bytes.next()? {
        b'\\' => bytes.next().map(|byte| if byte == b'0' { 0 } else { byte }),
        byte => Some(byte),
    });
    let text: Vec<_> = unescaped.take(str::from_utf8(count).ok()?.parse().ok()?).collect();
    Some(String::from_utf8_lossy(&text).into())
}

fn prepare(replay: &mut Replay<'_>) {
    let Some(mut envelope) = serialized(&replay.content.body) else { return };
    let stamps = &envelope[..memmem::find(&envelope, MESSAGE).unwrap_or(0)];
    let places: Vec<_> = memmem::find_iter(stamps, FAILED_KEY).collect();
    for &place in &places {
        envelope[place..][..FAILED_KEY.len()].copy_from_slice(REPLAYED_KEY);
    }
    if !places.is_empty() {
        let body = &mut replay.content.body;
        *body = if body.starts_with(ENVELOPE) {
            envelope
        } else {
            BASE64_STANDARD.encode(envelope).into()
        };
        let words =
            "Hides SentToFailureTransportStamp in the body, so that a second failure is kept";
        replay.changes.push(Change::Other(words.into()));
    }
    if replay.edited {
        let warning = "Its body is PHP-serialized. An edit breaks it, unless each string keeps its stated length.";
        replay.changes.push(Change::Warning(warning.into()));
    }
}
