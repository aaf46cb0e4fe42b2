//! Runs `after_confirm` for a discrepancy, once every queue that it has a repair for has its message.

use std::time::{Duration, Instant};

use nixie_api::{AuditAction, Discrepancy, DiscrepancyId, MessageState};

use super::{Reconciliation, build, ledger, repair, settings::Repair};
use crate::{
    Nixie, Result, now,
    sides::WriteBack,
    store::{Lease, NewAuditEntry},
};

const POLL: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(10);

/// It never returns `Ok`.
pub async fn keep_up(nixie: &Nixie, settings: &Reconciliation, lease: &Lease) -> Result<()> {
    let Some(statement) = &settings.after_confirm else { return std::future::pending().await };
    loop {
        let (awaiting, mut in_vain) = (
            nixie.store.read().await?.awaiting_write_back(&settings.name, now()).await?,
            Duration::ZERO,
        );
        for id in awaiting {
            let began = Instant::now();
            match confirmed(nixie, settings, id).await? {
                Some(discrepancy) => run(nixie, statement, lease, &discrepancy).await?,
                None => in_vain += began.elapsed(),
            }
        }
        tokio::time::sleep(POLL.max(in_vain * 10)).await;
    }
}

async fn confirmed(
    nixie: &Nixie,
    settings: &Reconciliation,
    id: DiscrepancyId,
) -> Result<Option<Discrepancy>> {
    let mut reader = nixie.store.read().await?;
    let Some(entry) = reader.discrepancy(id).await? else { return Ok(None) };
    let related = repair::related(nixie, &mut reader, &entry.discrepancy).await?;
    // One that died again did arrive, and is now a dead letter like any other.
    let has_arrived = |repair: &Repair| {
        let newest = related.iter().rfind(|one| {
            one.previous_id.is_none() && repair::goes_to(one, &repair.target(&nixie.vhosts).1)
        });
        newest.is_some_and(|one| repair::was_sent(one) || one.state == MessageState::FailedAgain)
    };
    let arrivals = Vec::from_iter(settings.repairs_of(entry.discrepancy.kind).map(has_arrived));
    Ok((!arrivals.is_empty() && !arrivals.contains(&false)).then_some(entry.discrepancy))
}

async fn run(
    nixie: &Nixie,
    statement: &WriteBack,
    lease: &Lease,
    discrepancy: &Discrepancy,
) -> Result<()> {
    let Discrepancy { id, reconciliation, .. } = discrepancy;
    // A replica that was frozen must not write what another has long since written.
    drop(nixie.write_under(lease).await?);
    let ran = tokio::time::timeout(PATIENCE, statement.run(build::rows(discrepancy))).await;
    let problem = ran.unwrap_or(Err("The statement did not end in time.".into())).err();
    let problem =
        problem.map(|problem| ledger::masker(nixie, discrepancy).covered(&problem).into_owned());
    let mut writer = nixie.write_under(lease).await?;
    writer.note_write_back(*id, problem.as_deref().map(|problem| (problem, now() + RETRY))).await?;
    if problem.is_none() {
        let (actor, summary) = (
            format!("reconciliation:{reconciliation}"),
            format!("Ran after_confirm for discrepancy {id}"),
        );
        writer.record(NewAuditEntry::new(&actor, AuditAction::WriteBack, summary), now()).await?;
    }
    Ok(writer.commit().await?)
}
