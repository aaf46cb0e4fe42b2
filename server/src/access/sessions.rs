//! Signing in by password or by a one-time link, and out.

use std::{net::IpAddr, time::Duration};

use nixie_api::{AuditAction, Grant, PasswordChange, PasswordState, Role, Setup, SignIn, User};

use super::{
    Caller, Credential, UNKNOWN_ACTOR, new_token, passwords,
    throttle::{self, Try},
    users,
};
use crate::{
    Error, Result,
    message::digest::sha256,
    now,
    store::{NewAuditEntry, Reader, Store, TicketKind, Writer},
};

const SESSION_TERM: Duration = Duration::from_hours(12);
const LINK_TERM: Duration = Duration::from_hours(24);

pub struct SignedIn {
    pub caller: Caller,
    pub session_token: String,
}

pub async fn caller(store: &Store, token: &str) -> Result<Option<Caller>> {
    let mut reader = store.read().await?;
    match holder(&mut reader, token).await? {
        Some((kind @ (TicketKind::Session | TicketKind::LinkedSession), user)) => {
            Ok(Some(as_caller(&mut reader, kind, user).await?))
        }
        _ => Ok(None),
    }
}

async fn holder(reader: &mut Reader, token: &str) -> Result<Option<(TicketKind, User)>> {
    let Some((kind, Some(user))) = reader.ticket(&sha256(token.as_bytes()), now()).await? else {
        return Ok(None);
    };
    Ok(reader.user(user).await?.filter(|user| !user.disabled).map(|user| (kind, user)))
}

async fn as_caller(reader: &mut Reader, kind: TicketKind, user: User) -> Result<Caller> {
    let password = match kind {
        _ if user.from_provider => PasswordState::Elsewhere,
        TicketKind::LinkedSession => PasswordState::Open,
        _ => PasswordState::Set,
    };
    Caller::new(
        reader,
        user.name.clone(),
        user.name,
        Credential::Session(password),
        vec![user.grant],
    )
    .await
}

/// The token of a link that creates the administrator, for as long as there is no user.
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
    if !matches!(store.read().await?.ticket(&link, now()).await?, Some((TicketKind::SetupLink, _)))
    {
        return Err(used);
    }
    let (name, hash) = (users::checked_name(&name)?, passwords::hash_new(password).await?);
    let mut writer = store.write().await?;
    if writer.has_users().await? {
        return Err(used);
    }
    writer.delete_ticket(&link).await?;
    let user = users::insert(
        &mut writer,
        &name,
        &name,
        &Grant { role: Role::Admin, origins: Vec::new() },
        None,
    )
    .await?;
    writer.set_password_hash(user.id, &hash).await?;
    open(writer, TicketKind::Session, user, "Signed in").await
}

pub async fn sign_in(
    store: &Store,
    SignIn { name, password }: SignIn,
    from: IpAddr,
) -> Result<SignedIn> {
    let (writer, user) = check_password(store, &name.trim().to_lowercase(), password, from)
        .await?
        .ok_or(Error::NotSignedIn("The name or the password is wrong."))?;
    open(writer, TicketKind::Session, user, &format!("Signed in from {from}")).await
}

/// If it is right, the user, and a transaction for the caller to finish.
async fn check_password(
    store: &Store,
    name: &str,
    password: String,
    from: IpAddr,
) -> Result<Option<(Writer, User)>> {
    let this_try = Try::begin(store, Some(name), from).await?;
    let hash =
        store.read().await?.account_named(name).await?.and_then(|account| account.password_hash);
    let is_right = passwords::is_right(password, hash.clone()).await;
    let mut writer = store.write().await?;
    // Read again, as it may have been changed while the hash was worked out.
    match writer.account_named(name).await? {
        Some(account) if is_right && account.password_hash == hash && !account.user.disabled => {
            this_try.forgive(&mut writer).await?;
            Ok(Some((writer, account.user)))
        }
        account => {
            let actor = if account.is_some() { name } else { UNKNOWN_ACTOR };
            let summary = format!("Was refused with a password, from {from}");
            writer
                .record(NewAuditEntry::new(actor, AuditAction::RefuseSignIn, summary), now())
                .await?;
            writer.commit().await?;
            Ok(None)
        }
    }
}

/// It ends all of the user's sessions, and begins a new one.
pub async fn set_password(
    store: &Store,
    caller: &Caller,
    PasswordChange { current, new }: PasswordChange,
    from: IpAddr,
) -> Result<SignedIn> {
    let needs_current = match caller.credential {
        Credential::Session(PasswordState::Open) => false,
        Credential::Session(PasswordState::Set) => true,
        _ => return Err(Error::Conflict("Your password is your provider's, not Nixie's.".into())),
    };
    let (name, hash) = (&caller.actor, passwords::hash_new(new).await?);
    let (mut writer, user) = if needs_current {
        let checked = check_password(store, name, current.unwrap_or_default(), from).await?;
        checked.ok_or(Error::Forbidden("The current password is wrong.".into()))?
    } else {
        let mut writer = store.write().await?;
        let user =
            writer.account_named(name).await?.ok_or(Error::NotSignedIn("Sign in again."))?.user;
        (writer, user)
    };
    writer.set_password_hash(user.id, &hash).await?;
    writer.delete_tickets_of(user.id).await?;
    writer
        .record(NewAuditEntry::new(name, AuditAction::SetPassword, "Set a new password"), now())
        .await?;
    open(writer, TicketKind::Session, user, "Signed in with the new password").await
}

/// The token of a link that signs the user in once.
pub(super) async fn link(writer: &mut Writer, actor: &str, user: &User) -> Result<String> {
    if user.from_provider || user.disabled {
        let why = if user.disabled { "is disabled" } else { "signs in through the provider" };
        return Err(Error::Conflict(format!("The user {} {why}.", user.name)));
    }
    let summary = format!("Made a sign-in link for {}", user.name);
    writer.record(NewAuditEntry::new(actor, AuditAction::CreateSignInLink, summary), now()).await?;
    issue(writer, TicketKind::SignInLink, Some(user), LINK_TERM).await
}

pub async fn follow_link(store: &Store, token: &str) -> Result<SignedIn> {
    let (mut writer, user) =
        spend(store, token, &[TicketKind::SignInLink]).await?.ok_or(Error::NotSignedIn(
            "This link was used, or has expired. Ask an administrator for a new one.",
        ))?;
    throttle::unlock(&mut writer, &user.name).await?;
    open(writer, TicketKind::LinkedSession, user, "Signed in with a link").await
}

pub async fn sign_out(store: &Store, token: &str) -> Result<()> {
    if let Some((mut writer, user)) =
        spend(store, token, &[TicketKind::Session, TicketKind::LinkedSession]).await?
    {
        writer
            .record(NewAuditEntry::new(&user.name, AuditAction::SignOut, "Signed out"), now())
            .await?;
        writer.commit().await?;
    }
    Ok(())
}

/// Deletes a live ticket, in a transaction for the caller to finish, and tells whose it was.
async fn spend(store: &Store, token: &str, kinds: &[TicketKind]) -> Result<Option<(Writer, User)>> {
    // A stranger's guess must not take a turn at the writer.
    let holder = holder(&mut store.read().await?, token).await?;
    let Some((_, user)) = holder.filter(|(kind, _)| kinds.contains(kind)) else { return Ok(None) };
    let mut writer = store.write().await?;
    Ok(writer.delete_ticket(&sha256(token.as_bytes())).await?.then_some((writer, user)))
}

pub(super) async fn open(
    mut writer: Writer,
    kind: TicketKind,
    user: User,
    summary: &str,
) -> Result<SignedIn> {
    let session_token = issue(&mut writer, kind, Some(&user), SESSION_TERM).await?;
    writer.note_sign_in(user.id, now()).await?;
    writer.record(NewAuditEntry::new(&user.name, AuditAction::SignIn, summary), now()).await?;
    let caller = as_caller(&mut writer, kind, user).await?;
    writer.commit().await?;
    Ok(SignedIn { caller, session_token })
}

async fn issue(
    writer: &mut Writer,
    kind: TicketKind,
    user: Option<&User>,
    term: Duration,
) -> Result<String> {
    let (token, hash) = new_token();
    writer.insert_ticket(&hash, kind, user.map(|user| user.id), now(), now() + term).await?;
    Ok(token)
}
