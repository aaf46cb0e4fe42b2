//! Erases the messages that have been closed for longer than an administrator allows. By default, none.
//!
//! It does so by operations, so the audit tells which messages went.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use nixie_api::{Action, AuditAction, OperationRequest, OperationState, Retention, Role};

use crate::{
    Nixie, Result,
    access::{Caller, Credential, RETENTION_ACTOR},
    now, operations,
    store::{NewAuditEntry, Writer},
};

const POLL: Duration = Duration::from_secs(1);
const SWEEP_EVERY: Duration = Duration::from_hours(1);

pub async fn get(nixie: &Nixie) -> Result<Retention> {
    Ok(nixie.store.read().await?.installation().await?.retention())
}

pub async fn set(nixie: &Nixie, actor: &str, retention: Retention) -> Result<Retention> {
    let mut writer = nixie.store.write().await?;
    change(&mut writer, actor, retention).await?;
    writer.commit().await?;
    Ok(retention)
}

pub async fn change(writer: &mut Writer, actor: &str, retention: Retention) -> Result<()> {
    let before = writer.installation().await?.retention();
    if before != retention {
        let in_words =
            |Retention { days }| days.map_or("for ever".into(), |days| format!("for {days} days"));
        let summary = format!(
            "Closed messages are kept {}, and no longer {}",
            in_words(retention),
            in_words(before)
        );
        writer.set_retention(retention).await?;
        writer.record(NewAuditEntry::new(actor, AuditAction::SetRetention, summary), now()).await?;
    }
    Ok(())
}

pub async fn run(nixie: Arc<Nixie>) {
    let work = async |_| keep_sweeping(&nixie).await.unwrap_or_else(|error| nixie.report(&error));
    nixie.whenever_leased("retention", &nixie.shutdown, work).await;
}

/// The lease only spares work: two sweeps at once would erase nothing more than one.
async fn keep_sweeping(nixie: &Nixie) -> Result<()> {
    let mut last: Option<(Retention, Instant)> = None;
    while nixie.rest(POLL).await {
        let retention = get(nixie).await?;
        if last.is_none_or(|(swept_with, at)| swept_with != retention || at.elapsed() > SWEEP_EVERY)
        {
            sweep(nixie, retention).await?;
            last = Some((retention, Instant::now()));
        }
    }
    Ok(())
}

async fn sweep(nixie: &Nixie, retention: Retention) -> Result<()> {
    let caller = Caller::unlimited(RETENTION_ACTOR, Role::Admin, Credential::None);
    let Some(query) = retention.expired() else { return Ok(()) };
    if nixie.search().counts(&caller.query(nixie, &query)?).await?.is_empty() {
        return Ok(());
    }
    let reason = Some("They have been closed for longer than the retention.".into());
    let request =
        OperationRequest { query: Some(query), reason, ..OperationRequest::new(Action::Erase) };
    let mut plan = operations::create(nixie, &caller, request).await?;
    while plan.state == OperationState::Planning && nixie.rest(POLL).await {
        plan = operations::get(nixie, plan.id).await?;
    }
    // An administrator may have thought better of it meanwhile.
    match plan.state == OperationState::Planned
        && plan.outcome.pending > 0
        && get(nixie).await? == retention
    {
        true => operations::start(nixie, &caller, plan.id, None).await.map(drop),
        false => operations::drop_plan(nixie, &caller, plan.id).await.map(drop),
    }
}
