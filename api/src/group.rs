use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{GroupId, Message, MessageState, Timestamp};

/// Messages with the same origin and the same kind of failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Group {
    pub id: GroupId,
    /// How many of its messages match the search.
    pub count: i64,
    /// The same, by state. The fields below are of the whole group.
    pub states: BTreeMap<MessageState, i64>,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// When it last came back after being cleared.
    pub regressed_at: Option<Timestamp>,
    /// Its failures in each of the last 24 hours. The present hour is last.
    pub trend: Vec<i64>,
    #[serde(flatten)]
    pub annotation: Annotation,
    pub latest: Message,
}

/// In a request, what is left out stays as it is, and an empty text clears it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Annotation {
    pub note: Option<String>,
    pub owner: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupDetail {
    #[serde(flatten)]
    pub group: Group,
    /// How many of its newest messages were compared.
    pub sampled: usize,
    pub shared: Vec<SharedValue>,
}

/// A value that nearly all of the sample has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SharedValue {
    /// As a search names it, such as `body.currency`.
    pub field: String,
    /// Spelled as in JSON, so that `"null"` differs from `null`.
    pub value: String,
    pub count: usize,
}
