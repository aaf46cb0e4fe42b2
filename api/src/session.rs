use serde::{Deserialize, Serialize};

pub const MIN_PASSWORD_CHARS: usize = 10;

// None of the requests derives `Debug`, so that no log line can hold one.

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub name: String,
    pub password: String,
}

/// Creates the administrator, with the token from the link that the first start prints.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    pub token: String,
    pub name: String,
    pub password: String,
}

/// Signs in with the token from a link that `nixie sign-in-link` printed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignInLink {
    pub token: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub actor: String,
}
