//! Users that an OpenID Connect provider vouches for.

use std::net::IpAddr;

use nixie_api::{AuditAction, Refusal};

use super::{
    UNKNOWN_ACTOR,
    sessions::{self, SignedIn},
    throttle::Try,
    users,
};
use crate::{
    Result,
    message::digest::digest,
    now,
    oidc::{self, Identity, Pending, Provider},
    store::{NewAuditEntry, Store, TicketKind, Writer},
};

/// A user is known by the provider's own id, never by a name or an address, which can be reused.
pub async fn sign_in(
    store: &Store,
    provider: &Provider,
    pending: Pending,
    code: String,
    from: IpAddr,
) -> Result<std::result::Result<SignedIn, Refusal>> {
    let this_try = Try::begin(store, None, from).await?;
    let identity = provider.finish(pending, code).await;
    let mut writer = store.write().await?;
    let Ok(Identity { subject, name, grant }) = identity.inspect_err(oidc::log_failure) else {
        return refuse(writer, UNKNOWN_ACTOR, Refusal::Failed, "as its answer was not good", from)
            .await;
    };
    let known = writer.user_with_subject(&subject).await?;
    let name = match &known {
        Some(user) => user.name.clone(),
        None => {
            let hash = hex::encode(&digest(&[subject.as_bytes()])[..4]);
            // The prefix keeps it apart from every local user.
            let name = format!("oidc:{}", users::checked_name(&name).unwrap_or(hash.clone()));
            if writer.account_named(&name).await?.is_some() {
                format!("{name}:{hash}")
            } else {
                name
            }
        }
    };
    let user = match (known, grant) {
        (Some(user), Some(grant)) if !user.disabled => {
            users::update(&mut writer, &name, user, grant, false).await?
        }
        (None, Some(grant)) => {
            users::insert(&mut writer, &name, &name, &grant, Some(&subject)).await?
        }
        (known, _) => {
            let (refusal, why) = match &known {
                Some(user) if user.disabled => (Refusal::Disabled, "as disabled"),
                _ => (Refusal::NoRole, "as no group has a role"),
            };
            if let Some(user) = known {
                users::shut_out(&mut writer, user.id).await?;
            }
            return refuse(writer, &name, refusal, why, from).await;
        }
    };
    this_try.forgive(&mut writer).await?;
    sessions::open(
        writer,
        TicketKind::Session,
        user,
        &format!("Signed in through the provider, from {from}"),
    )
    .await
    .map(Ok)
}

async fn refuse<T>(
    mut writer: Writer,
    actor: &str,
    refusal: Refusal,
    why: &str,
    from: IpAddr,
) -> Result<std::result::Result<T, Refusal>> {
    let summary = format!("Came through the provider from {from}, and was refused, {why}");
    writer.record(NewAuditEntry::new(actor, AuditAction::RefuseSignIn, summary), now()).await?;
    writer.commit().await?;
    Ok(Err(refusal))
}
