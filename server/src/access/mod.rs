//! Who may use Nixie, and for what. Of passwords and tokens, only hashes are stored.

mod caller;
mod passwords;
pub mod provider;
pub mod sessions;
mod throttle;
pub mod tokens;
pub mod users;

pub use caller::{Caller, Credential};

use crate::message::digest::sha256;

// No user can take these names, since a name that is typed holds no colon.
pub const RECEIPTS_TOKEN_ACTOR: &str = "token:receipts";
pub const ADMIN_TOKEN_ACTOR: &str = "token:admin";
pub const SYSTEM_ACTOR: &str = "system:nixie";
pub const RETENTION_ACTOR: &str = "system:retention";
pub const COMMAND_LINE_ACTOR: &str = "system:command-line";
const UNKNOWN_ACTOR: &str = "system:unknown";

/// With its hash. The prefix lets a scanner of leaked secrets know it.
fn new_token() -> (String, [u8; 32]) {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).expect("the operating system has random numbers");
    let token = format!("nixie_{}", hex::encode(secret));
    let hash = sha256(token.as_bytes());
    (token, hash)
}
