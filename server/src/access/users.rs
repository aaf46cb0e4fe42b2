//! Creating users, and changing what they may do.

use nixie_api::{AuditAction, Grant, Issued, NewUser, Role, User, UserChange, UserId};

use super::{COMMAND_LINE_ACTOR, sessions};
use crate::{
    Error, Result,
    message::value::is_queue_name,
    now,
    store::{NewAuditEntry, Store, Writer},
};

const MAX_NAME_CHARS: usize = 64;
const MOST_ORIGINS: usize = 100;

pub async fn list(store: &Store) -> Result<Vec<User>> {
    let mut users = store.read().await?.users().await?;
    users.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(users)
}

/// The link lets the user choose a password, so that no administrator knows it.
pub async fn create(
    store: &Store,
    actor: &str,
    NewUser { name, role, origins }: NewUser,
) -> Result<Issued> {
    let (name, grant) = (checked_name(&name)?, checked_grant(role, origins)?);
    let mut writer = store.write().await?;
    if writer.account_named(&name).await?.is_some() {
        return Err(Error::Conflict(format!("There is a user {name} already.")));
    }
    let user = insert(&mut writer, actor, &name, &grant, None).await?;
    issue_link(writer, actor, &user).await
}

pub async fn link(store: &Store, actor: &str, id: UserId) -> Result<Issued> {
    let mut writer = store.write().await?;
    let user = writer.user(id).await?.ok_or(Error::NotFound("user", id))?;
    issue_link(writer, actor, &user).await
}

/// For whoever can reach the database itself. As an administrator, the user is created or enabled if need be.
pub async fn recover(store: &Store, name: &str, as_admin: bool) -> Result<Issued> {
    let (name, everything) =
        (checked_name(name)?, Grant { role: Role::Admin, origins: Vec::new() });
    let mut writer = store.write().await?;
    let user = match (writer.account_named(&name).await?.map(|account| account.user), as_admin) {
        (Some(user), false) => user,
        (Some(user), true) => {
            update(&mut writer, COMMAND_LINE_ACTOR, user, everything, false).await?
        }
        (None, true) => insert(&mut writer, COMMAND_LINE_ACTOR, &name, &everything, None).await?,
        (None, false) => {
            return Err(Error::Invalid(format!(
                "There is no user {name}. --admin creates one, as an administrator."
            )));
        }
    };
    issue_link(writer, COMMAND_LINE_ACTOR, &user).await
}

async fn issue_link(mut writer: Writer, actor: &str, user: &User) -> Result<Issued> {
    let token = sessions::link(&mut writer, actor, user).await?;
    writer.commit().await?;
    Ok(Issued { id: user.id, token })
}

/// It holds from the user's next request on.
pub async fn change(
    store: &Store,
    actor: &str,
    person: &str,
    id: UserId,
    change: UserChange,
) -> Result<User> {
    let mut writer = store.write().await?;
    let user = writer.user(id).await?.ok_or(Error::NotFound("user", id))?;
    let Grant { role, origins } = user.grant.clone();
    let grant = checked_grant(change.role.unwrap_or(role), change.origins.unwrap_or(origins))?;
    if user.name == person {
        // So there is always an administrator left.
        return Err(Error::Conflict(
            "Nobody changes their own access. Ask another administrator.".into(),
        ));
    } else if user.from_provider && grant != user.grant {
        return Err(Error::Conflict(
            "The provider's groups set this user's role and origins, at each sign-in.".into(),
        ));
    }
    let disabled = change.disabled.unwrap_or(user.disabled);
    let user = update(&mut writer, actor, user, grant, disabled).await?;
    writer.commit().await?;
    Ok(user)
}

pub(super) async fn insert(
    writer: &mut Writer,
    actor: &str,
    name: &str,
    grant: &Grant,
    subject: Option<&str>,
) -> Result<User> {
    let summary = format!("Created the user {name}, as {grant}");
    writer.record(NewAuditEntry::new(actor, AuditAction::CreateUser, summary), now()).await?;
    Ok(writer.insert_user(name, grant, subject, now()).await?)
}

pub(super) async fn update(
    writer: &mut Writer,
    actor: &str,
    old: User,
    grant: Grant,
    disabled: bool,
) -> Result<User> {
    let new = User { grant, disabled, ..old.clone() };
    let User { id, name, grant, .. } = &new;
    let summary = match (old.disabled, disabled) {
        _ if new == old => return Ok(new),
        (false, true) => format!("Disabled the user {name}, and revoked the user's tokens"),
        (true, false) => format!("Enabled the user {name}, as {grant}"),
        _ => format!("Changed the user {name} from {} to {grant}", old.grant),
    };
    if disabled {
        shut_out(writer, *id).await?;
    }
    writer.set_access(&new).await?;
    writer.record(NewAuditEntry::new(actor, AuditAction::ChangeUser, summary), now()).await?;
    Ok(new)
}

pub(super) async fn shut_out(writer: &mut Writer, id: UserId) -> Result<()> {
    writer.delete_tickets_of(id).await?;
    Ok(writer.revoke_tokens_of(id, now()).await?)
}

pub(super) fn checked_name(typed: &str) -> Result<String> {
    let name = typed.trim().to_lowercase();
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
    if !fits || name.contains(|c: char| c == ':' || c.is_control()) {
        return Err(Error::Invalid(format!(
            "A name takes 1 to {MAX_NAME_CHARS} characters, and no colon."
        )));
    }
    Ok(name)
}

/// A blank origin is refused, not dropped, since without any there would be no limit.
pub fn checked_grant(role: Role, origins: Vec<String>) -> Result<Grant> {
    let origins = Vec::from_iter(origins.iter().map(|origin| origin.trim().to_owned()));
    if origins.len() > MOST_ORIGINS || origins.iter().any(|origin| !is_queue_name(origin)) {
        return Err(Error::Invalid(format!(
            "`origins` takes at most {MOST_ORIGINS} names of queues or patterns, each of 1 to 255 bytes."
        )));
    }
    Ok(Grant { role, origins })
}
