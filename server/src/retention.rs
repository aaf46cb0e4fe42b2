//! Erases the messages that have been closed for longer than an administrator allows. By default, none.
//!
//! It does so by operations, so the audit tells which messages went.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use nixie_api::{Action, AuditAction, OperationRequest, Retention, Role};

use crate::{
    Nixie, Result,
    access::{Caller, Credential, RETENTION_ACTOR},
    now,
    operations::{self, unattended},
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
    erase_discrepancies(nixie, retention).await?;
    if nixie.search().counts(&caller.query(nixie, &query)?).await?.is_empty() {
        return Ok(());
    }
    let reason = Some("They have been closed for longer than the retention.".into());
    let request =
        OperationRequest { query: Some(query), reason, ..OperationRequest::new(Action::Erase) };
    let Some(plan) = unattended::plan(nixie, &caller, request).await? else { return Ok(()) };
    // An administrator may have thought better of it meanwhile.
    match get(nixie).await? == retention {
        true => unattended::start(nixie, &caller, &plan).await.map(drop),
        false => operations::drop_plan(nixie, &caller, plan.id).await.map(drop),
    }
}

/// They hold the values of rows.
async fn erase_discrepancies(nixie: &Nixie, Retention { days }: Retention) -> Result<()> {
    let Some(days) = days else { return Ok(()) };
    loop {
        let mut writer = nixie.store.write().await?;
        let count = writer
            .erase_discrepancies(now() - Duration::from_hours(24 * u64::from(days.get())))
            .await?;
        if count == 0 {
            return Ok(());
        }
        let summary = format!("Erased resolved discrepancies: {count}");
        writer
            .record(NewAuditEntry::new(RETENTION_ACTOR, AuditAction::Erase, summary), now())
            .await?;
        writer.commit().await?;
    }
}
