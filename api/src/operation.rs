use std::{collections::BTreeMap, num::NonZeroU32};

use serde::{Deserialize, Serialize};

use crate::{MessageId, OperationId, Timestamp};

words! {
    pub enum Action {
        Replay,
        Discard,
        Restore,
        /// Says of messages in doubt that they did reach their target.
        SettleSent,
        /// Says of messages in doubt that they did not.
        SettleNotSent,
    }
}

words! {
    pub enum OperationState {
        Planning,
        Planned,
        Running,
        Paused,
        Done,
        Cancelled,
        Expired,
    }
}

words! {
    /// What a plan will do with one message.
    pub enum Verdict {
        /// Publish it.
        Send,
        /// Carry out an action other than a replay.
        Apply,
        /// Close it once its twin is sent.
        Duplicate,
        /// Leave it open, unless an operator forces it.
        Held,
        /// Leave it alone.
        Blocked,
    }
}

words! {
    /// What an operation did with one message.
    pub enum Outcome {
        Pending,
        Done,
        Skipped,
        Failed,
        InDoubt,
    }
}

/// Asks for a plan. It takes either `ids` or `query`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OperationRequest {
    pub action: Action,
    pub ids: Option<Vec<MessageId>>,
    pub query: Option<String>,
    pub reason: Option<String>,
    /// The queue to replay to, in place of each message's origin.
    pub target: Option<String>,
    /// Sends held messages too. Needs a `reason`.
    #[serde(default)]
    pub force: bool,
    /// Gives each edited message a new message id.
    #[serde(default)]
    pub new_ids: bool,
    /// Allows the default exchange, which changes the routing key, where ours is not permitted.
    #[serde(default)]
    pub allow_default_exchange: bool,
    /// At most this many messages a second.
    pub rate: Option<NonZeroU32>,
    /// Whether to send 1, 10 and 100 first, and pause if they die again. On unless `false`.
    pub ramp: Option<bool>,
}

impl OperationRequest {
    /// A request with every option at its default, and no selection yet.
    pub fn new(action: Action) -> Self {
        Self {
            action,
            ids: None,
            query: None,
            reason: None,
            target: None,
            force: false,
            new_ids: false,
            allow_default_exchange: false,
            rate: None,
            ramp: None,
        }
    }

    pub fn needs_reason(&self) -> bool {
        self.force || matches!(self.action, Action::SettleSent | Action::SettleNotSent)
    }
}

/// The optional body of a start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartRequest {
    /// Replaces the reason that the plan was made with.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub id: OperationId,
    pub state: OperationState,
    /// Why it is paused or waiting.
    pub note: Option<String>,
    /// Who planned it.
    pub actor: String,
    pub action: Action,
    pub request: OperationRequest,
    pub plan: BTreeMap<Verdict, i64>,
    pub summary: PlanSummary,
    pub outcome: Outcomes,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

/// A plan in words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanSummary {
    pub lines: Vec<PlanLine>,
    /// Each way in which the messages sent will differ from the ones captured, and for how many.
    pub changes: BTreeMap<String, i64>,
    /// Each reason why a consumer may not run what is sent, and for how many.
    pub warnings: BTreeMap<String, i64>,
    /// How many of the messages to send were edited.
    pub edited: i64,
}

/// The messages of a plan that share a verdict, a target and a reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanLine {
    pub verdict: Verdict,
    pub target: Option<Target>,
    pub reason: Option<String>,
    pub count: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target {
    pub broker: String,
    pub vhost: String,
    pub queue: String,
}

/// These always add up to the number of messages in the plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Outcomes {
    pub done: i64,
    pub skipped: i64,
    pub failed: i64,
    pub in_doubt: i64,
    pub pending: i64,
}

impl Outcomes {
    pub fn total(self) -> i64 {
        self.done + self.skipped + self.failed + self.in_doubt + self.pending
    }
}

/// One message of an operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct OperationItem {
    /// The message's id.
    pub id: MessageId,
    /// The revision that was planned.
    pub revision: i64,
    pub verdict: Verdict,
    pub outcome: Outcome,
    /// Why it has that outcome or, while it is pending, that verdict.
    pub reason: Option<String>,
    /// The twin that the reason speaks of.
    pub related_id: Option<MessageId>,
}
