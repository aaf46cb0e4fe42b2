use serde::{Deserialize, Serialize};

/// One page of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "{T}Page"))]
pub struct Page<T> {
    pub items: Vec<T>,
    /// How many items all the pages hold. Only some lists count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<i64>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// A list that is never long enough to need pages.
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, total: None, next: None }
    }

    /// Makes a page from up to `limit + 1` items; the extra one only shows that more follow.
    pub fn cut(mut items: Vec<T>, limit: usize, cursor: impl Fn(&T) -> i64) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        let next = items.last().filter(|_| has_more).map(|last| cursor(last).to_string());
        Self { items, total: None, next }
    }
}

/// An error, as RFC 9457 shapes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Problem {
    pub status: u16,
    pub title: String,
    /// What went wrong, and what to do about it.
    pub detail: String,
    /// For a mistake in a search: how many characters precede it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
}
