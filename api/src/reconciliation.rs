use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{DiscrepancyId, Json, Message, MessageId, OperationId, RunId, Timestamp};

words! {
    pub enum DiscrepancyKind {
        MissingLeft,
        MissingRight,
        Mismatch,
        /// A side has more than one row with the key.
        Duplicated,
    }
}

words! {
    pub enum DiscrepancyState {
        /// A difference that has not yet outlasted the grace period.
        Pending,
        Open,
        Dismissed,
        /// The sides agree again.
        Resolved,
    }
}

words! {
    pub enum RunState {
        Waiting,
        Running,
        Done,
        Failed,
    }
}

words! {
    pub enum RunCause {
        Schedule,
        /// At the end of the grace period of what the run before it found.
        SecondLook,
        Request,
        RequestAcceptingShrinking,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reconciliation {
    pub name: String,
    pub is_outbox_watch: bool,
    /// In words. Without one, it runs only on request.
    pub schedule: Option<String>,
    pub next_run_at: Option<Timestamp>,
    pub last_run: Option<Run>,
    /// How many of its present differences are in each state.
    pub states: BTreeMap<DiscrepancyState, i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Run {
    pub id: RunId,
    pub reconciliation: String,
    pub state: RunState,
    pub cause: RunCause,
    /// Who asked for it.
    pub actor: Option<String>,
    pub problem: Option<String>,
    pub left_rows: Option<i64>,
    pub right_rows: Option<i64>,
    /// The columns that both sides had, separated by commas.
    pub compared: Option<String>,
    pub differences: i64,
    /// How many of those are still in their grace period.
    pub pending: i64,
    pub opened: i64,
    pub resolved: i64,
    /// Its automatic repair.
    pub operation_id: Option<OperationId>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RunRequest {
    /// Takes a side that has lost over half of its rows for whole.
    pub accept_shrinking: bool,
}

/// Each column's value.
pub type Row = BTreeMap<String, Json>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Discrepancy {
    pub id: DiscrepancyId,
    pub reconciliation: String,
    #[cfg_attr(feature = "sqlx", sqlx(rename = "row_key"))]
    pub key: String,
    pub kind: DiscrepancyKind,
    pub state: DiscrepancyState,
    /// Those that differ, in a mismatch.
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub columns: Vec<String>,
    /// The first row that each side has under the key.
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub left: Option<Row>,
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub right: Option<Row>,
    pub left_count: i64,
    pub right_count: i64,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub note: Option<String>,
    /// Who last dismissed it, and why.
    pub dismissed_by: Option<String>,
    pub reason: Option<String>,
    /// Whether the config has a repair for its kind.
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub can_be_repaired: bool,
    /// How many automatic repairs it has had, and the last of them.
    pub repairs: i64,
    pub operation_id: Option<OperationId>,
    /// Why its last automatic repair did nothing, or its `after_confirm` failed.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DiscrepancyDetail {
    pub discrepancy: Discrepancy,
    /// The dead letters with its key, and what was built for it.
    pub messages: Vec<Message>,
}

/// What to dismiss or to repair. Only a dismissal takes a reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Discrepancies {
    pub ids: Vec<DiscrepancyId>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Note {
    pub note: String,
}

/// The messages whose replay would repair some discrepancies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RepairOffer {
    pub ids: Vec<MessageId>,
    pub left_out: Vec<Unrepaired>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Unrepaired {
    pub id: DiscrepancyId,
    pub reason: String,
}
