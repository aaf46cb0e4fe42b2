//! Users that an OpenID Connect provider vouches for.

use nixie_api::{AuditAction, Refusal};

use super::{
    sessions::{self, SignedIn},
    users,
};
use crate::{
    Result,
    message::digest::digest,
    now,
    oidc::Identity,
    store::{NewAuditEntry, Store, TicketKind},
};

/// A user is known by the provider's own id, never by a name or an address, which can be reused.
pub async fn sign_in(
    store: &Store,
    Identity { subject, name, grant }: Identity,
) -> Result<std::result::Result<SignedIn, Refusal>> {
    let mut writer = store.write().await?;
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
            let summary = format!("Came from the provider, and was refused, {why}");
            writer
                .record(NewAuditEntry::new(&name, AuditAction::RefuseSignIn, summary), now())
                .await?;
            writer.commit().await?;
            return Ok(Err(refusal));
        }
    };
    sessions::open(writer, TicketKind::Session, user, "Signed in through the provider")
        .await
        .map(Ok)
}
