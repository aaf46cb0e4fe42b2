use serde::{Deserialize, Serialize};

use crate::{GroupId, Header, MessageId, OperationId, Target, Timestamp};

words! {
    pub enum MessageState {
        Open,
        Replaying,
        Replayed,
        InDoubt,
        FailedAgain,
        Processed,
        Discarded,
        Duplicate,
        Returned,
    }
}

impl MessageState {
    /// Whether Nixie or a person has yet to decide what becomes of it.
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Open | Self::Replaying | Self::InDoubt)
    }
}

/// A message as a list shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Message {
    pub id: MessageId,
    pub state: MessageState,
    pub broker: String,
    pub vhost: String,
    /// The dead-letter queue that it was captured from.
    pub queue: String,
    /// The queue where it failed.
    pub origin: Option<String>,
    pub routing_key: String,
    /// The broker's reason: `rejected`, `expired`, `maxlen` or `delivery_limit`.
    pub reason: Option<String>,
    pub message_id: Option<String>,
    pub message_type: Option<String>,
    pub framework: String,
    pub group_id: GroupId,
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub failure: Failure,
    /// 0 until someone edits it.
    pub revision: i64,
    /// The message whose replay died as this one.
    pub previous_id: Option<MessageId>,
    pub published_at: Option<Timestamp>,
    pub failed_at: Option<Timestamp>,
    pub captured_at: Timestamp,
    /// Since when it has been neither open, replaying nor in doubt.
    pub closed_at: Option<Timestamp>,
    /// Its value for each `column` that a list was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub columns: Vec<Option<String>>,
}

impl Message {
    pub fn captured_from(&self) -> Target {
        Target { broker: self.broker.clone(), vhost: self.vhost.clone(), queue: self.queue.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Failure {
    #[serde(rename = "type")]
    #[cfg_attr(feature = "sqlx", sqlx(rename = "failure_type"))]
    pub kind: Option<String>,
    #[cfg_attr(feature = "sqlx", sqlx(rename = "failure_message"))]
    pub message: Option<String>,
    /// Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub trace: Option<String>,
    /// The trace, parsed. The root cause is first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Cause {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub message: Option<String>,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Frame {
    pub function: String,
    /// The file and the line. Either this or `function` may be empty.
    pub place: String,
    /// Whether it is in the runtime or a well-known library, not in the application.
    pub library: bool,
}

/// A message with the content of its current revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MessageDetail {
    #[serde(flatten)]
    pub summary: Message,
    /// The values of its origin's business key, if it has them all.
    pub business_key: Option<Vec<String>>,
    pub properties: Properties,
    pub headers: Vec<Header>,
    /// The names of the headers that a replay removes or sets, and that an edit cannot touch.
    pub fixed_headers: Vec<String>,
    pub body: Body,
    /// Whether any of it is hidden.
    pub masked: bool,
    /// Newest first.
    pub history: Vec<HistoryEntry>,
}

/// The AMQP properties, other than the headers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Properties {
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    pub delivery_mode: Option<u8>,
    pub priority: Option<u8>,
    pub correlation_id: Option<String>,
    pub reply_to: Option<String>,
    pub expiration: Option<String>,
    pub message_id: Option<String>,
    pub timestamp: Option<u64>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub user_id: Option<String>,
    pub app_id: Option<String>,
    pub cluster_id: Option<String>,
}

/// A body, laid out for reading. The exact bytes are at `/messages/{id}/body`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Body {
    pub format: BodyFormat,
    pub text: String,
    /// Whether `text` shows only the start of the body.
    pub truncated: bool,
    /// What was undone to get the text, such as `gzip` and `GBK`.
    pub encodings: Vec<String>,
    /// Whether an edit of its text can be encoded back.
    pub editable: bool,
    /// Why it could not be decoded.
    pub problem: Option<String>,
    pub size: usize,
    /// Its size once it is decompressed.
    pub decoded_size: usize,
    /// None if any of it is masked: a short secret could be guessed from it.
    pub sha256: Option<String>,
}

words! {
    pub enum BodyFormat {
        Json,
        Xml,
        Text,
        /// This and the next two are shown as JSON.
        MessagePack,
        Cbor,
        Protobuf,
        /// Shown as a hex dump.
        Binary,
    }
}

impl BodyFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::Xml => "XML",
            Self::Text => "Text",
            Self::MessagePack => "MessagePack",
            Self::Cbor => "CBOR",
            Self::Protobuf => "Protobuf",
            Self::Binary => "Binary",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HistoryEntry {
    pub at: Timestamp,
    pub kind: HistoryKind,
    /// What happened, in plain words.
    pub text: String,
    /// Why, as a person or the plan gave it.
    pub reason: Option<String>,
    pub actor: Option<String>,
    pub revision: Option<i64>,
    pub operation_id: Option<OperationId>,
    /// Another message that the entry speaks of.
    pub related_id: Option<MessageId>,
}

words! {
    pub enum HistoryKind {
        Published,
        Died,
        Captured,
        Edited,
        Sent,
        Processed,
        Changed,
        Skipped,
        Failed,
        InDoubt,
    }
}
