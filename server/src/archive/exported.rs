//! The lines of Nixie's own export.

use base64::prelude::{BASE64_STANDARD, Engine};
use hex::FromHex;
use nixie_api::{BodyEncoding, Exported, ExportedContent, ExportedRevision, MessageState};

use super::{Capture, Letter, Reading, Revision, without_position};
use crate::message::{
    Content, Envelope,
    digest::{Digest, sha256},
    value::{Author, read_table},
};

const MASKED: &str = "It is masked. Export it again, unmasked.";

pub fn content(envelope: &Envelope, body: &[u8], masked: bool) -> ExportedContent {
    let (text, body_encoding) = match str::from_utf8(body) {
        Ok(text) => (text.into(), BodyEncoding::String),
        Err(_) => (BASE64_STANDARD.encode(body), BodyEncoding::Base64),
    };
    ExportedContent {
        masked,
        delivery_exchange: envelope.exchange.clone(),
        delivery_routing_key: envelope.routing_key.clone(),
        properties: envelope.properties.clone(),
        headers: envelope.headers.to_api(),
        body: text,
        body_encoding,
        body_sha256: (!masked).then(|| hex::encode(sha256(body))),
    }
}

pub(super) fn read(text: &str) -> Result<Reading, String> {
    let line: Exported = serde_json::from_str(text).map_err(|error| {
        format!("the message is not as `nixie export` writes it: {}", without_position(&error))
    })?;
    let Exported { message, content, revisions, .. } = line;
    if content.masked || revisions.iter().any(|revision| revision.content.masked) {
        return Ok(Reading::LeftOut(MASKED));
    } else if revisions.len() as i64 != message.revision {
        return Err(format!(
            "the message has {} of its {} revisions",
            revisions.len(),
            message.revision
        ));
    }
    let uid =
        |text: &str| Digest::from_hex(text).map_err(|_| "a uid is not 32 hex digits".to_owned());
    let revision = |ExportedRevision { actor, note, at, content }| {
        Ok(Revision { actor, note, at, content: read_content(content)? })
    };
    // No attempt of ours will ever end it.
    let state = match message.state {
        MessageState::Replaying => MessageState::InDoubt,
        state => state,
    };
    let letter = Letter {
        uid: uid(&line.uid)?,
        previous_uid: line.previous_uid.as_deref().map(uid).transpose()?,
        state,
        closed_at: message
            .closed_at
            .or(Some(message.captured_at))
            .filter(|_| !state.is_unfinished()),
        may_have_been_sent: line.may_have_been_sent,
        fidelity: line.fidelity,
        received: read_content(content)?,
        revisions: revisions.into_iter().map(revision).collect::<Result<_, String>>()?,
        capture: Some(Capture {
            queue: message.captured_from(),
            broker_host: line.broker_host,
            at: message.captured_at,
            origin: message.origin,
            routing_key: message.routing_key,
        }),
    };
    Ok(Reading::Whole(letter.into(), Vec::new()))
}

fn read_content(content: ExportedContent) -> Result<Content, String> {
    let body = decode(content.body, content.body_encoding)?;
    if content.body_sha256 != Some(hex::encode(sha256(&body))) {
        return Err("the body does not match its `body_sha256`, so it was changed or cut. \
            Import it as it was exported, and edit it in Nixie"
            .into());
    }
    let envelope = Envelope {
        exchange: content.delivery_exchange,
        routing_key: content.delivery_routing_key,
        properties: content.properties,
        headers: read_table(&content.headers, Author::Broker)?,
    };
    Ok(Content { envelope, body })
}

pub(super) fn decode(text: String, encoding: BodyEncoding) -> Result<Vec<u8>, String> {
    match encoding {
        BodyEncoding::String => Ok(text.into()),
        BodyEncoding::Base64 => BASE64_STANDARD
            .decode(text.replace(['\r', '\n'], ""))
            .map_err(|error| format!("the body is not base64: {error}")),
    }
}
