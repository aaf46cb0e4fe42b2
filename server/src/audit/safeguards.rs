//! A change to the config is a change of settings like any other, though nobody signs in for it.

use nixie_api::AuditAction;
use serde_json::json;

use crate::{Nixie, Result, access::SYSTEM_ACTOR, now, oidc, store::NewAuditEntry};

pub async fn record_safeguards(nixie: &Nixie, oidc: Option<&oidc::Settings>) -> Result<()> {
    let approvals = Vec::from_iter(nixie.origins.approvals());
    let safeguards =
        json!({"masking": nixie.mask.settings(), "approvals": approvals, "oidc": oidc}).to_string();
    let mut writer = nixie.store.write().await?;
    let before = writer.installation().await?.safeguards;
    if before.as_ref() != Some(&safeguards) {
        let is_plain =
            approvals.is_empty() && oidc.is_none() && *nixie.mask.settings() == Default::default();
        if before.is_some() || !is_plain {
            let summary = format!("Started with these safeguards: {safeguards}");
            writer
                .record(NewAuditEntry::new(SYSTEM_ACTOR, AuditAction::Configure, summary), now())
                .await?;
        }
        writer.set_safeguards(&safeguards).await?;
    }
    Ok(writer.commit().await?)
}
