//! Watermill. Its consumer refuses a message that has any header other than a string.

use super::{Framework, Replay, Row};
use crate::message::{Value, outgoing::Change};

// Its `topic_poisoned` names a topic, which need not be a queue, so the origin stays unknown.
const ROW: &str = r#"
name = "watermill"
recognise = ["_watermill_message_uuid"]
id = "_watermill_message_uuid"
error_text = "reason_poisoned"
strip = ["topic_poisoned", "handler_poisoned", "subscriber_poisoned"]
"#;

pub fn framework() -> Framework {
    Framework { prepare, ..Row::written(ROW).into() }
}

fn prepare(replay: &mut Replay<'_>) {
    let headers = &mut replay.content.envelope.headers.0;
    let refused = headers.extract_if(.., |(_, value)| !matches!(value, Value::String(_)));
    replay.changes.extend(refused.map(|(name, _)| Change::RemovesHeader(name.into())));
}
