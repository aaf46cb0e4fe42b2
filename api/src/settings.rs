use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Retention {
    /// For how long a closed message is kept. `null` keeps it for ever.
    #[serde(deserialize_with = "Option::deserialize")]
    pub days: Option<NonZeroU16>,
}

impl Retention {
    /// The search for the messages that have outlived it.
    pub fn expired(self) -> Option<String> {
        self.days.map(|days| format!("closed:<-{days}d"))
    }
}
