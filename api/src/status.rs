use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Action, Health, Message, MessageState, OperationId, OperationState, Outcomes, Stop, Timestamp,
};

/// What the console keeps in view. When it changes, pages load again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Status {
    /// The installation's, such as "production".
    pub name: Option<String>,
    pub stopped: Option<Stop>,
    /// Set while this server cannot write to its database, and so captures nothing.
    pub alarm: Option<String>,
    /// How many queues have each health.
    pub queues: BTreeMap<Health, i64>,
    /// How many messages are in each state.
    pub states: BTreeMap<MessageState, i64>,
    pub operations: Vec<Underway>,
    /// The operations that await their start.
    pub plans: Vec<OperationId>,
    pub last_audit_id: i64,
    /// Empty for a user who is limited to some origins.
    pub defences: Defences,
}

/// The state of reconciliations, rules and alerts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Defences {
    /// How many are open in each reconciliation.
    pub discrepancies: BTreeMap<String, i64>,
    /// Why, for each reconciliation whose last run failed.
    pub failed_runs: BTreeMap<String, String>,
    /// Why, for each rule that is paused.
    pub paused_rules: BTreeMap<String, String>,
    /// How many alerts each destination has refused and not yet taken.
    pub undelivered_alerts: BTreeMap<String, i64>,
    /// It changes with each run and each delivery of an alert.
    pub activity: i64,
}

impl Status {
    pub fn count(&self, state: MessageState) -> i64 {
        self.states.get(&state).copied().unwrap_or(0)
    }
}

/// An operation that is being planned, awaits approval, runs or is paused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Underway {
    pub id: OperationId,
    pub action: Action,
    pub state: OperationState,
    pub note: Option<String>,
    /// The search that selected its messages, or those of the operation that it follows.
    pub query: Option<String>,
    #[cfg_attr(feature = "sqlx", sqlx(flatten))]
    pub outcome: Outcomes,
    pub failed_again: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Overview {
    pub activity: Activity,
    /// The first that was captured.
    pub oldest_open: Option<Message>,
}

/// Counts for equal steps of time, of which the last holds the present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Activity {
    pub from: Timestamp,
    pub step_minutes: i64,
    /// By the time of their failure.
    pub arrivals: Vec<i64>,
    /// By the state that closed them. One that fails again has counted as replayed too.
    pub outcomes: BTreeMap<MessageState, Vec<i64>>,
}
