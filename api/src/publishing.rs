use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// The switch that stops every replay and return.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Publishing {
    pub stopped: Option<Stop>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Stop {
    pub actor: String,
    pub at: Timestamp,
    pub reason: Option<String>,
}

/// A consumer's word that it has done the work of these replays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Receipts {
    /// Each is the value of the header `x-nixie-attempt`.
    pub attempts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReceiptsTaken {
    /// Those that name no attempt.
    pub unknown: Vec<String>,
}
