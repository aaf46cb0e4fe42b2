use serde::{Deserialize, Serialize};

use crate::{QueueId, Target, Timestamp};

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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Queue {
    pub id: QueueId,
    pub broker: String,
    pub vhost: String,
    pub name: String,
    pub health: Health,
    /// What is wrong, and what to do about it.
    pub problem: Option<String>,
    /// Whether an administrator started or stopped it. Either overrides the config.
    pub picked: Option<bool>,
    pub captured: i64,
    pub last_captured_at: Option<Timestamp>,
}

impl Queue {
    pub fn target(&self) -> Target {
        Target { broker: self.broker.clone(), vhost: self.vhost.clone(), queue: self.name.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Discovery {
    pub items: Vec<FoundQueue>,
    /// Why a virtual host could not be looked at.
    pub problems: Vec<String>,
}

/// A queue on the broker that looks like a dead-letter queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FoundQueue {
    #[serde(flatten)]
    pub queue: Target,
    /// Some seconds ago.
    pub depth: Option<u64>,
    /// The queues that dead-letter to it.
    pub feeders: Vec<String>,
    pub mirrored: bool,
    /// Why to look before emptying it.
    pub caution: Option<String>,
}
