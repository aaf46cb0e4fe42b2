//! Which actions need a second person, and from how many messages on.

use std::collections::BTreeMap;

use nixie_api::Action;
use serde::{Deserialize, Serialize};

/// An origin's `approval` table.
pub type Approval = BTreeMap<Guarded, Threshold>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Guarded {
    #[strum(to_string = "replay")]
    Replay,
    #[strum(to_string = "force or settle")]
    Force,
    #[strum(to_string = "discard, return or divert")]
    Discard,
    #[strum(to_string = "erase")]
    Erase,
}

impl Guarded {
    /// A return closes a message as a discard does, and settling lifts a hold as a force does. So
    /// neither is a way around the other's approval.
    pub fn of(action: Action, is_forced: bool) -> &'static [Self] {
        match action {
            Action::Replay if is_forced => &[Self::Replay, Self::Force],
            Action::Replay => &[Self::Replay],
            Action::SettleSent | Action::SettleNotSent => &[Self::Force],
            Action::Return if is_forced => &[Self::Discard, Self::Force],
            Action::Discard | Action::Return => &[Self::Discard],
            Action::Erase => &[Self::Erase],
            Action::Restore | Action::Repair | Action::UndoRepair => &[],
        }
    }
}

/// So many messages need no approval.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Threshold(pub i64);

impl TryFrom<toml::Value> for Threshold {
    type Error = &'static str;

    fn try_from(written: toml::Value) -> Result<Self, Self::Error> {
        match written {
            toml::Value::String(word) if word.trim().eq_ignore_ascii_case("always") => Ok(Self(0)),
            toml::Value::Boolean(true) => Ok(Self(0)),
            toml::Value::Integer(count @ 0..) => Ok(Self(count)),
            _ => {
                Err("an approval is \"always\", or the number of messages above which it is needed")
            }
        }
    }
}
