//! Who may use Nixie: passwords, sessions and one-time links. Only hashes are stored.

use std::time::Duration;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use nixie_api::{AuditAction, MIN_PASSWORD_CHARS, Setup, SignIn};
use tokio::sync::Semaphore;

use crate::{
    Error, Result,
    message::digest::sha256,
    nixie::off_the_runtime,
    now,
    store::{NewAuditEntry, Store, TicketKind, Writer},
};

// No user can take these names, since a name holds no colon.
pub const RECEIPTS_TOKEN_ACTOR: &str = "token:receipts";
pub const SYSTEM_ACTOR: &str = "system:nixie";
pub const ADMIN_TOKEN_ACTOR: &str = "token:admin";
const COMMAND_LINE_ACTOR: &str = "system:command-line";

const SESSION_TERM: Duration = Duration::from_hours(12);
const LINK_TERM: Duration = Duration::from_hours(24);
const MAX_NAME_CHARS: usize = 64;
const MAX_PASSWORD_BYTES: usize = 1024;

/// Each hash takes 19 MiB, and a core for a while.
static HASHING: Semaphore = Semaphore::const_new(2);

pub struct SignedIn {
    pub user: String,
    pub session_token: String,
}

/// The token of a link that creates the administrator, for as long as there is none.
pub async fn setup_link(store: &Store) -> Result<Option<String>> {
    let mut writer = store.write().await?;
    if writer.has_users().await? {
        return Ok(None);
    }
    let token = issue(&mut writer, TicketKind::SetupLink, None, LINK_TERM).await?;
    writer.commit().await?;
    Ok(Some(token))
}

pub async fn set_up(store: &Store, Setup { token, name, password }: Setup) -> Result<SignedIn> {
    let link = sha256(token.as_bytes());
    let used = Error::NotSignedIn(
        "This link was used, or has expired. Sign in, or restart Nixie to print a new one.",
    );
    if store.read().await?.ticket_user(&link, TicketKind::SetupLink, now()).await?.is_none() {
        return Err(used);
    }
    let name = user_name(&name)?;
    if password.chars().count() < MIN_PASSWORD_CHARS || password.len() > MAX_PASSWORD_BYTES {
        return Err(Error::Invalid(format!(
            "A password takes at least {MIN_PASSWORD_CHARS} characters, and at most {MAX_PASSWORD_BYTES} bytes."
        )));
    }
    let hash = hashing(move || hash_password(&password)).await;

    let mut writer = store.write().await?;
    if writer.has_users().await? {
        return Err(used);
    }
    writer.delete_ticket(&link).await?;
    create_user(&mut writer, &name, &name, Some(&hash)).await?;
    open_session(writer, name, "Signed in").await
}

pub async fn sign_in(store: &Store, SignIn { name, password }: SignIn) -> Result<SignedIn> {
    let name = name.trim().to_lowercase();
    let stored = store.read().await?.password_hash(&name).await?;
    let verify = move || match stored.and_then(|hash| PasswordHash::new(&hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            // As slow as a wrong password, so that the time does not tell which names exist.
            hash_password(&password);
            false
        }
    };
    if !hashing(verify).await {
        return Err(Error::NotSignedIn("The name or the password is wrong."));
    }
    open_session(store.write().await?, name, "Signed in").await
}

/// The token of a link that signs the user in once. An unknown user is created, with no password.
pub async fn sign_in_link(store: &Store, name: &str) -> Result<String> {
    let name = user_name(name)?;
    let mut writer = store.write().await?;
    if !writer.has_user(&name).await? {
        create_user(&mut writer, COMMAND_LINE_ACTOR, &name, None).await?;
    }
    let token = issue(&mut writer, TicketKind::SignInLink, Some(&name), LINK_TERM).await?;
    let summary = format!("Made a sign-in link for {name}");
    writer
        .record(
            NewAuditEntry::new(COMMAND_LINE_ACTOR, AuditAction::CreateSignInLink, summary),
            now(),
        )
        .await?;
    writer.commit().await?;
    Ok(token)
}

pub async fn follow_link(store: &Store, token: &str) -> Result<SignedIn> {
    let (writer, user) =
        spend(store, token, TicketKind::SignInLink).await?.ok_or(Error::NotSignedIn(
            "This link was used, or has expired. `nixie sign-in-link` prints a new one.",
        ))?;
    open_session(writer, user, "Signed in with a link").await
}

pub async fn session_user(store: &Store, token: &str) -> Result<Option<String>> {
    Ok(store
        .read()
        .await?
        .ticket_user(&sha256(token.as_bytes()), TicketKind::Session, now())
        .await?)
}

pub async fn sign_out(store: &Store, token: &str) -> Result<()> {
    if let Some((mut writer, user)) = spend(store, token, TicketKind::Session).await? {
        writer.record(NewAuditEntry::new(&user, AuditAction::SignOut, "Signed out"), now()).await?;
        writer.commit().await?;
    }
    Ok(())
}

/// Deletes a live ticket, in a transaction for the caller to finish, and tells whose it was.
async fn spend(store: &Store, token: &str, kind: TicketKind) -> Result<Option<(Writer, String)>> {
    let hash = sha256(token.as_bytes());
    // A stranger's guess must not take a turn at the writer.
    let Some(user) = store.read().await?.ticket_user(&hash, kind, now()).await? else {
        return Ok(None);
    };
    let mut writer = store.write().await?;
    Ok(writer.delete_ticket(&hash).await?.then_some((writer, user)))
}

fn user_name(typed: &str) -> Result<String> {
    let name = typed.trim().to_lowercase();
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
    if !fits || name.contains(|c: char| c == ':' || c.is_control()) {
        return Err(Error::Invalid(format!(
            "A name takes 1 to {MAX_NAME_CHARS} characters, and no colon."
        )));
    }
    Ok(name)
}

async fn create_user(
    writer: &mut Writer,
    actor: &str,
    name: &str,
    hash: Option<&str>,
) -> Result<()> {
    writer.insert_user(name, hash, now()).await?;
    let entry =
        NewAuditEntry::new(actor, AuditAction::CreateUser, format!("Created the user {name}"));
    Ok(writer.record(entry, now()).await?)
}

async fn open_session(mut writer: Writer, user: String, summary: &str) -> Result<SignedIn> {
    let session_token = issue(&mut writer, TicketKind::Session, Some(&user), SESSION_TERM).await?;
    writer.record(NewAuditEntry::new(&user, AuditAction::SignIn, summary), now()).await?;
    writer.commit().await?;
    Ok(SignedIn { user, session_token })
}

async fn issue(
    writer: &mut Writer,
    kind: TicketKind,
    user: Option<&str>,
    term: Duration,
) -> Result<String> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).expect("the operating system has random numbers");
    let token = hex::encode(secret);
    writer.insert_ticket(&sha256(token.as_bytes()), kind, user, now(), now() + term).await?;
    Ok(token)
}

fn hash_password(password: &str) -> String {
    let hash = Argon2::default().hash_password(password.as_bytes());
    hash.expect("the default parameters fit any password").to_string()
}

async fn hashing<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let turn = HASHING.acquire().await;
    // The turn moves along, so that a client who hangs up does not free it early.
    off_the_runtime(move || (work(), drop(turn)).0).await
}
