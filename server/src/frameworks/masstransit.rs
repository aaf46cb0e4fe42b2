//! MassTransit. Its consumer reads the id and the redelivery count from the envelope in the body.

use super::{Framework, Replay, Row, time};
use crate::{
    message::{Content, facts::Facts, outgoing::Change},
    payload::json,
};

const ENVELOPE: &str = "application/vnd.masstransit";
/// What its inbox knows a redelivered message by.
const ORIGINAL_ID: &str = "MT-OriginalMessageId";

// MT-Fault-Address stays: it is where the sender wants faults to go.
const ROW: &str = r#"
name = "masstransit"
recognise = ["MT-Reason"]
id = "MessageId"
message_type = "MT-Fault-MessageType"
error_type = "MT-Fault-ExceptionType"
error_text = "MT-Fault-Message"
trace = "MT-Fault-StackTrace"
failed_at = "MT-Fault-Timestamp"
origin = "MT-Fault-InputAddress"
queue_suffixes = ["_error", "_skipped"]
strip = ["MT-Reason", "MT-Fault-ConsumerType", "MT-Fault-MessageType", "MT-Fault-RetryCount", "MT-Host-*", "MT-Redelivery-Count"]
"#;

pub fn framework() -> Framework {
    Framework { row: Row::written(ROW), recognises: has_envelope, read, prepare }
}

fn content_type(content: &Content) -> &str {
    content.envelope.properties.content_type.as_deref().unwrap_or_default()
}

fn has_envelope(content: &Content) -> bool {
    content_type(content).strip_prefix(ENVELOPE).is_some_and(|format| format.starts_with("+json"))
}

fn read(content: &Content, facts: &mut Facts) {
    let body: &[u8] = if has_envelope(content) { &content.body } else { &[] };
    let original_id = content.envelope.headers.text(ORIGINAL_ID).map(String::from);
    facts.message_id = (original_id.or_else(|| json::text(body, &["headers", ORIGINAL_ID])))
        .or_else(|| json::text(body, &["messageId"]))
        .or(facts.message_id.take());
    let listed = || json::get::<Vec<String>>(body, &["messageType"])?.into_iter().next();
    facts.message_type = facts.message_type.take().or_else(listed);
    facts.published_at =
        facts.published_at.or_else(|| time::parse(&json::text(body, &["sentTime"])?));
    facts.payload = json::span(body, &["message"]).map(|span| body[span].to_vec());
}

fn prepare(replay: &mut Replay<'_>) {
    if let (Some(original), Some(new_id)) =
        (replay.content.envelope.headers.at_mut(ORIGINAL_ID), replay.new_id)
    {
        *original = new_id.into();
    }
    if has_envelope(replay.content) {
        replay.reset_in_body(&["headers", "MT-Redelivery-Count"]);
        replay.renew_id_in_body(&["messageId"]);
        replay.renew_id_in_body(&["headers", ORIGINAL_ID]);
    } else if replay.new_id.is_some() && content_type(replay.content).starts_with(ENVELOPE) {
        let warning = "Its envelope is not JSON, so the id inside it, which the consumer goes by, stays the old one.";
        replay.changes.push(Change::Warning(warning.into()));
    }
}
