use serde::{Deserialize, Serialize};

use crate::Grant;

pub const MIN_PASSWORD_CHARS: usize = 10;

// None of the requests derives `Debug`, so that no log line can hold one.

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub name: String,
    pub password: String,
}

/// Creates the administrator, with the token from the link that the first start prints.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Setup {
    pub token: String,
    pub name: String,
    pub password: String,
}

/// Signs in with the token from a link that an administrator or `nixie sign-in-link` made.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SignInLink {
    pub token: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PasswordChange {
    pub current: Option<String>,
    pub new: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Session {
    pub actor: String,
    #[serde(flatten)]
    pub grant: Grant,
    pub password: PasswordState,
}

words! {
    /// What it takes to set one's password.
    pub enum PasswordState {
        /// Only the new one, as the session began with a link.
        Open,
        /// The current one too.
        Set,
        /// Nixie keeps none for a token, or for a user of the provider.
        Elsewhere,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SignInMethods {
    pub passwords: bool,
    /// The name of the OpenID Connect provider, if there is one.
    pub provider: Option<String>,
}

words! {
    /// Why a sign-in through the provider came to nothing. It travels in a URL, so it is only a word.
    pub enum Refusal {
        Stale,
        Denied,
        NoRole,
        Disabled,
        Failed,
    }
}

impl Refusal {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Stale => "That sign-in took too long, or began in another browser. Try again.",
            Self::Denied => "The provider did not let you in.",
            Self::NoRole => "None of your groups has a role in Nixie. Ask an administrator.",
            Self::Disabled => "An administrator has disabled your user.",
            Self::Failed => "Nixie could not use the provider. The server's log says why.",
        }
    }
}
