use serde::{Deserialize, Serialize};

use crate::{QueueId, Timestamp};

words! {
    pub enum Health {
        Capturing,
        /// Capture failed, and is trying again.
        Retrying,
        /// Capture gave up to protect the queue's messages, until someone resumes it.
        Stopped,
        /// No running server is capturing it.
        Idle,
    }
}

/// A dead-letter queue that is, or was, mirrored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Queue {
    pub id: QueueId,
    pub broker: String,
    pub vhost: String,
    pub name: String,
    pub health: Health,
    /// What is wrong, and what to do about it.
    pub problem: Option<String>,
    pub captured: i64,
    pub last_captured_at: Option<Timestamp>,
}
