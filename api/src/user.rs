use std::{fmt, num::NonZeroU16};

use serde::{Deserialize, Serialize};

use crate::{Timestamp, TokenId, UserId};

pub const MOST_TOKEN_DAYS: u16 = 366;

words! {
    /// Each may do all that the one before it may.
    pub enum Role {
        Viewer,
        Operator,
        Admin,
    }
}

/// What it takes to do something.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    /// At least that role, within one's origins.
    Role(Role),
    /// The same for what concerns every origin, and so without a limit to some.
    Unlimited(Role),
}

impl Right {
    pub fn why_not(self, role: Role, is_limited: bool) -> Option<String> {
        match self {
            Self::Role(least) | Self::Unlimited(least) if role < least => {
                Some(format!("That takes the role {least}, and yours is {role}."))
            }
            Self::Unlimited(_) if is_limited => {
                Some("That concerns every origin, and you are limited to some.".into())
            }
            _ => None,
        }
    }
}

/// What a user or a token may do, and to which messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub role: Role,
    /// Names of queues, in which `*` stands for anything. With none, there is no limit.
    #[serde(default)]
    pub origins: Vec<String>,
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.origins.is_empty() {
            true => write!(f, "{} of every origin", self.role),
            false => write!(f, "{} of {}", self.role, self.origins.join(", ")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct User {
    pub id: UserId,
    pub name: String,
    #[serde(flatten)]
    pub grant: Grant,
    pub disabled: bool,
    /// Whether the OpenID Connect provider vouches for the user, and sets the role at each sign-in.
    pub from_provider: bool,
    pub has_password: bool,
    pub created_at: Timestamp,
    pub signed_in_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub name: String,
    pub role: Role,
    #[serde(default)]
    pub origins: Vec<String>,
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct UserChange {
    pub role: Option<Role>,
    pub origins: Option<Vec<String>>,
    pub disabled: Option<bool>,
}

/// An API token. It can never do more than its owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    /// None if it was made with `NIXIE_ADMIN_TOKEN`.
    pub owner: Option<String>,
    #[serde(flatten)]
    pub grant: Grant,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// To within a minute.
    pub used_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
    #[serde(default)]
    pub origins: Vec<String>,
    /// Until it expires.
    pub days: NonZeroU16,
}

/// A new token, or that of a user's sign-in link. Only its hash is kept, so this is its one showing.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Issued {
    /// The token's, or the user's.
    pub id: i64,
    pub token: String,
}

/// The owner of `token:NAME@OWNER`. Any other actor is its own person.
pub fn person_behind(actor: &str) -> &str {
    actor
        .strip_prefix("token:")
        .and_then(|token| token.split_once('@'))
        .map_or(actor, |(_, owner)| owner)
}
