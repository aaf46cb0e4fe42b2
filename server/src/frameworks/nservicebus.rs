//! NServiceBus. From 7.5, an endpoint acknowledges a retry that asks for it.

use super::{Framework, Replay, Row};
use crate::message::{Table, outgoing::Change};

const ROW: &str = r#"
name = "nservicebus"
recognise = ["NServiceBus.MessageId"]
id = "NServiceBus.MessageId"
message_type = "NServiceBus.EnclosedMessageTypes"
error_type = "NServiceBus.ExceptionInfo.ExceptionType"
error_text = "NServiceBus.ExceptionInfo.Message"
trace = "NServiceBus.ExceptionInfo.StackTrace"
failed_at = "NServiceBus.TimeOfFailure"
origin = "NServiceBus.FailedQ"
strip = ["NServiceBus.ExceptionInfo.*", "NServiceBus.Retries*", "NServiceBus.FLRetries", "ServiceControl.EditOf"]
"#;
const RETRY_ID: &str = "ServiceControl.Retry.UniqueMessageId";

pub(super) fn framework() -> Framework {
    Framework { prepare, ..Row::written(ROW).into() }
}

/// The acknowledgement goes to the error queue, the one place where the endpoint has shown that it
/// can send. If sending it failed, the endpoint would handle the message again.
fn prepare(replay: &mut Replay<'_>) {
    let headers = &mut replay.content.envelope.headers;
    if headers.get("NServiceBus.FailedQ").is_some() {
        headers.set(RETRY_ID, replay.attempt.to_string().as_str().into());
        headers.set("ServiceControl.Retry.AcknowledgementQueue", replay.dead_letter_queue.into());
        let words = "Sets the ServiceControl.Retry headers, which ask the endpoint for a receipt";
        replay.changes.push(Change::Other(words.into()));
    }
}

/// The retry that it names, if these are the headers of an acknowledgement.
pub fn acknowledged(headers: &Table) -> Option<String> {
    headers.get("ServiceControl.Retry.Successful")?;
    Some(headers.text(RETRY_ID).unwrap_or_default().into())
}
