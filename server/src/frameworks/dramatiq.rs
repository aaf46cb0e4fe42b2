//! Dramatiq, which keeps everything in the body. A rejection cannot change the body, so the trace
//! is that of the last retry but one.

use super::{Framework, Replay, Row, time};
use crate::{
    message::{Content, facts::Facts},
    payload::json,
};

const ROW: &str = r#"
name = "dramatiq"
recognise = []
queue_suffixes = [".XQ"]
"#;

/// A retry is a new publish, which keeps the options and no header.
const ATTEMPT_OPTION: &str = "nixie_attempt";

pub fn framework() -> Framework {
    Framework { row: Row::written(ROW), recognises, read, prepare }
}

/// Its encoder writes `queue_name` first, which spares parsing every other body.
fn recognises(Content { body, .. }: &Content) -> bool {
    let first_key = body.trim_ascii_start().strip_prefix(b"{").map(<[u8]>::trim_ascii_start);
    first_key.is_some_and(|key| key.starts_with(b"\"queue_name\""))
        && json::span(body, &["actor_name"]).is_some()
}

fn read(Content { body, .. }: &Content, facts: &mut Facts) {
    facts.message_id = json::text(body, &["message_id"]);
    facts.message_type = json::text(body, &["actor_name"]);
    facts.published_at = json::get(body, &["message_timestamp"]).and_then(time::since_1970);
    facts.failure.trace =
        json::text(body, &["options", "traceback"]).or(facts.failure.trace.take());
    facts.attempt = json::text(body, &["options", ATTEMPT_OPTION]);
    let arguments =
        ["args", "kwargs"].map(|key| json::span(body, &[key]).map_or(&[][..], |span| &body[span]));
    facts.payload = Some(arguments.concat());
}

fn prepare(replay: &mut Replay<'_>) {
    replay.reset_in_body(&["options", "retries"]);
    for key in ["traceback", "requeue_timestamp", "eta", ATTEMPT_OPTION] {
        replay.remove_from_body(&["options"], key);
    }
    replay.add_attempt_to_body(&["options"], ATTEMPT_OPTION);
    replay.renew_id_in_body(&["message_id"]);
}
