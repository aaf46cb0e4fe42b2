use serde::{Deserialize, Serialize};

use crate::{Header, Mistake};

/// A change to a message. What it does not name stays exactly as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Edit {
    /// The text, which is then encoded and compressed as the body was.
    pub body: Option<String>,
    pub set_headers: Vec<Header>,
    pub remove_headers: Vec<String>,
    /// Starts from the content of this revision, in place of the current one. 0 is the original.
    pub revert_to: Option<i64>,
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SavedRevision {
    pub revision: i64,
}

/// What saving an edit would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Preview {
    #[serde(flatten)]
    pub diff: Diff,
    /// Where a body that was well-formed XML no longer is.
    pub mistake: Option<Mistake>,
}

/// What changed between two revisions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Diff {
    pub from: i64,
    pub to: i64,
    pub body_changed: bool,
    /// Runs of changed lines, each with the lines around it.
    pub body: Vec<Vec<DiffLine>>,
    /// Whether there are more changes than `body` shows.
    pub truncated: bool,
    pub headers: Vec<HeaderChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DiffLine {
    pub change: LineChange,
    /// Its number in the older body, and in the newer.
    pub before: Option<usize>,
    pub after: Option<usize>,
    pub text: String,
}

words! {
    pub enum LineChange {
        Same,
        Removed,
        Added,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HeaderChange {
    pub before: Option<Header>,
    pub after: Option<Header>,
}
