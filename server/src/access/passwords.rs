use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use nixie_api::MIN_PASSWORD_CHARS;
use tokio::sync::Semaphore;

use crate::{Error, Result, runtime::off_the_runtime};

const MAX_PASSWORD_BYTES: usize = 1024;
/// Each hash takes 19 MiB, and a core for a while.
static HASHING: Semaphore = Semaphore::const_new(2);

pub async fn hash_new(password: String) -> Result<String> {
    if password.chars().count() < MIN_PASSWORD_CHARS || password.len() > MAX_PASSWORD_BYTES {
        return Err(Error::Invalid(format!(
            "A password takes at least {MIN_PASSWORD_CHARS} characters, and at most {MAX_PASSWORD_BYTES} bytes."
        )));
    }
    Ok(hashing(move || hash(&password)).await)
}

pub async fn is_right(password: String, stored: Option<String>) -> bool {
    hashing(move || match stored.and_then(|hash| PasswordHash::new(&hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            // As slow as a wrong password, so that the time does not tell which names exist.
            hash(&password);
            false
        }
    })
    .await
}

fn hash(password: &str) -> String {
    let hash = Argon2::default().hash_password(password.as_bytes());
    hash.expect("the default parameters fit any password").to_string()
}

async fn hashing<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let turn = HASHING.acquire().await;
    // The turn moves along, so that a client who hangs up does not free it early.
    off_the_runtime(move || (work(), drop(turn)).0).await
}
