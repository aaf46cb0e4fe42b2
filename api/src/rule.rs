use serde::{Deserialize, Serialize};

use crate::{Action, OperationId, RuleId, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleSettings {
    pub name: String,
    pub query: String,
    /// A replay or a discard.
    pub action: Action,
    /// Such as `1m`: how long after each capture along a chain of deaths it acts.
    #[serde(default)]
    pub delays: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rule {
    pub id: RuleId,
    pub settings: RuleSettings,
    /// Who last saved it.
    pub author: String,
    pub saved_at: Timestamp,
    /// Why, if it is.
    pub paused: Option<String>,
    /// Its last.
    pub operation_id: Option<OperationId>,
    /// How many open messages it is yet to act on.
    pub waiting: i64,
    pub done: i64,
    pub failed_again: i64,
}
