use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Diff, Header, MessageId, present};

/// One step of a repair. A path is as in a search, without `body.`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Fix {
    Set {
        path: String,
        value: Json,
        /// Leaves any other value alone, and adds none.
        #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
        only_if: Option<Json>,
    },
    /// Sets a value only where there is none.
    Add {
        path: String,
        value: Json,
    },
    Remove {
        path: String,
    },
    /// Gives the field another name, in the same object.
    Rename {
        path: String,
        to: String,
    },
    Convert {
        path: String,
        to: JsonType,
    },
    /// Every occurrence in the body's text.
    Replace {
        text: String,
        with: String,
    },
    SetHeader(Header),
    /// Changes a header only where it has that value, and keeps its type.
    ChangeHeader {
        name: String,
        from: String,
        to: String,
    },
    RemoveHeader {
        name: String,
    },
}

words! {
    pub enum JsonType {
        String,
        Number,
        Boolean,
    }
}

/// A value exactly as it was spelled, so that `1.10` stays `1.10`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Json(
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Value"))] Box<RawValue>,
);

impl Json {
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(text)
    }

    /// People type EUR for "EUR". What starts as JSON does must be JSON.
    pub fn from_typed(text: &str) -> Result<Self, serde_json::Error> {
        match Self::parse(text) {
            Err(_) if !text.trim_start().starts_with(['"', '{', '[']) => {
                Self::parse(&serde_json::Value::from(text).to_string())
            }
            parsed => parsed,
        }
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// What a repair or its undoing does to one message, or how one that a replay sends was edited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sample {
    pub id: MessageId,
    pub diff: Diff,
}
