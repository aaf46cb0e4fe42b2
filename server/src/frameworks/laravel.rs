//! Laravel's queues on RabbitMQ. The job's id, name and deadline are in the body.

use super::{Framework, Replay, Row, time};
use crate::{
    message::{Content, facts::Facts},
    payload::json,
};

const ROW: &str = r#"
name = "laravel"
recognise = ["laravel"]
reset = ["laravel.attempts"]
"#;

pub fn framework() -> Framework {
    Framework { read, prepare, ..Row::written(ROW).into() }
}

fn read(content: &Content, facts: &mut Facts) {
    facts.message_id = json::text(&content.body, &["uuid"]).or(facts.message_id.take());
    facts.message_type = json::text(&content.body, &["displayName"]);
}

fn prepare(replay: &mut Replay<'_>) {
    let deadline = json::get(&replay.content.body, &["retryUntil"]).and_then(time::since_1970);
    replay.check_deadline("retryUntil", deadline);
    replay.renew_id_in_body(&["uuid"]);
}
