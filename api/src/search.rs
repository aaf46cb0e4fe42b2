use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Message, MessageState};

pub const MOST_FACETS: usize = 12;

/// How the matches of a search divide. Each list has the largest few, largest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Facets {
    /// As if the search named no state.
    pub states: BTreeMap<MessageState, i64>,
    pub origins: Vec<Facet<String>>,
    pub queues: Vec<Facet<String>>,
    /// Each is told by its latest message.
    pub groups: Vec<Facet<Message>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "FacetOf{T}"))]
pub struct Facet<T> {
    pub value: T,
    pub count: i64,
}

/// A field that a search can name, with values that recent messages have there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FieldValues {
    pub field: String,
    /// Spelled as in JSON, so that `"7"` differs from `7`.
    pub values: Vec<String>,
}

/// Why a search, or an edited body, does not parse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Mistake {
    pub detail: String,
    /// How many characters precede it.
    pub position: usize,
}

/// Everyone sees it. Saving under a name that exists replaces that one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SavedSearch {
    pub name: String,
    pub query: String,
    #[serde(default)]
    pub columns: Vec<String>,
}
