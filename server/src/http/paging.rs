use schemars::JsonSchema;
use serde::Deserialize;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

/// How many items a page holds at most.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, !try_from, extend("minimum" = 1, "maximum" = MAX_LIMIT, "default" = DEFAULT_LIMIT))]
pub struct Limit(pub usize);

impl Default for Limit {
    fn default() -> Self {
        Self(DEFAULT_LIMIT)
    }
}

impl TryFrom<String> for Limit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            _ if text.is_empty() => Ok(Self::default()),
            Ok(limit @ 1..=MAX_LIMIT) => Ok(Self(limit)),
            _ => Err(format!("a page takes 1 to {MAX_LIMIT} items")),
        }
    }
}

/// The `next` of the page before. Without one, or with an empty one, it is the first page.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, !try_from)]
pub struct Cursor(#[schemars(with = "String")] Option<i64>);

impl Cursor {
    /// For a list that runs newest first.
    pub fn before(self) -> i64 {
        self.0.unwrap_or(i64::MAX)
    }

    pub fn after(self) -> i64 {
        self.0.unwrap_or(0)
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.parse() {
            _ if text.is_empty() => Ok(Self(None)),
            Ok(position @ 0..) => Ok(Self(Some(position))),
            _ => Err("give the `next` of the page before"),
        }
    }
}

/// For a list that has no filters.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WhichPage {
    pub limit: Limit,
    pub cursor: Cursor,
}
