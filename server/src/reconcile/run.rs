//! One run: read both sides to their ends, compare them, and only then touch the ledger.

use std::sync::Arc;

use nixie_api::{DiscrepancyKind, DiscrepancyState, Run, RunCause, RunState};

use super::{
    Reconciliation,
    compare::{Comparison, SIDE_NAMES},
    ledger, repair,
};
use crate::{
    Nixie, Result, now,
    runtime::off_the_runtime,
    sides::{Problem, Side, Spool, Spooled},
    store::Lease,
};

/// So few missing rows never mean that a side was cut short, even one that lost half of its rows.
const FEW: usize = 10;
/// More than this may, however large the side is.
const PLAUSIBLY_MISSING: usize = 100;

pub async fn perform(
    nixie: &Nixie,
    settings: &Arc<Reconciliation>,
    lease: &Lease,
    mut run: Run,
) -> Result<()> {
    (run.state, run.started_at) = (RunState::Running, Some(now()));
    let mut writer = nixie.write_under(lease).await?;
    writer.save_run(&run).await?;
    let usual = writer.usual_row_counts(&settings.name).await?;
    writer.commit().await?;

    let compared = compare(settings).await.and_then(|comparison| {
        let [left, right] = comparison.row_counts().map(|count| count as i64);
        (run.left_rows, run.right_rows) = (Some(left), settings.right.as_ref().map(|_| right));
        run.compared = Some(comparison.column_names());
        let may_shrink =
            run.cause == RunCause::RequestAcceptingShrinking || settings.right.is_none();
        if may_shrink { Ok(comparison) } else { check_whole(comparison, usual) }
    });
    let problem = match compared {
        Ok(comparison) => update_ledger(nixie, settings, lease, comparison, &mut run).await?.err(),
        Err(problem) => Some(problem),
    };
    run.problem = problem.map(|problem| nixie.mask.text(&problem).into());
    if let Some(problem) = &run.problem {
        tracing::warn!(reconciliation = settings.name, problem, "A reconciliation failed");
    } else {
        repair::automatically(nixie, settings, lease, &mut run).await?;
    }
    (run.state, run.finished_at) =
        (if run.problem.is_some() { RunState::Failed } else { RunState::Done }, Some(now()));
    let mut writer = nixie.write_under(lease).await?;
    writer.save_run(&run).await?;
    writer.trim_runs(&settings.name).await?;
    Ok(writer.commit().await?)
}

async fn compare(settings: &Arc<Reconciliation>) -> std::result::Result<Comparison, Problem> {
    let (left, right) = tokio::try_join!(read(settings, 0), read(settings, 1))?;
    let settings = settings.clone();
    off_the_runtime(move || Comparison::of(&settings, [left, right])).await
}

/// In a task of its own, so that each side has a core.
async fn read(
    settings: &Arc<Reconciliation>,
    side: usize,
) -> std::result::Result<Spooled, Problem> {
    let own = settings.clone();
    let reading = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
        let source: Option<&Side> = [Some(&own.left), own.right.as_ref()][side];
        let Some(source) = source else { return Spool::new()?.finish() };
        let late = |_| format!("It was not read within {:?}. `timeout` allows more.", own.timeout);
        tokio::time::timeout(own.timeout, source.read()).await.map_err(late).flatten()
    }));
    let read = reading.await.unwrap_or_else(|_| Err("Nixie failed while reading it.".into()));
    read.map_err(|problem| format!("The {} side failed. {problem}", SIDE_NAMES[side]))
}

/// A file that is cut between two lines, or a table that is being reloaded, looks whole.
fn check_whole(
    comparison: Comparison,
    usual: Option<[usize; 2]>,
) -> std::result::Result<Comparison, Problem> {
    let counts = comparison.row_counts();
    for (side, kind) in
        [DiscrepancyKind::MissingLeft, DiscrepancyKind::MissingRight].into_iter().enumerate()
    {
        let (expected, of) = usual.map_or((counts[1 - side], "the other side has"), |usual| {
            (usual[side], "the last good run read")
        });
        let lost = |side: usize| usual.map_or(0, |usual| usual[side].saturating_sub(counts[side]));
        let missing = comparison.count(|own| own == kind);
        // At a first run, a side that merely has fewer rows may be just what is to be found.
        let plausible = if usual.is_some() || counts[side] == 0 { FEW } else { PLAUSIBLY_MISSING };
        if (counts[side] * 2 < expected && missing > plausible)
            || lost(side).saturating_sub(lost(1 - side)).min(missing) > PLAUSIBLY_MISSING
        {
            return Err(format!(
                "The {} side has {} rows, where {of} {expected}, so it may be cut short. If it is whole, run it now and accept that.",
                SIDE_NAMES[side], counts[side]
            ));
        }
    }
    Ok(comparison)
}

/// Each batch is true by itself, so a crash between two does no harm.
async fn update_ledger(
    nixie: &Nixie,
    settings: &Reconciliation,
    lease: &Lease,
    mut comparison: Comparison,
    run: &mut Run,
) -> Result<std::result::Result<(), Problem>> {
    let sighting = ledger::Sighting {
        run: run.id,
        from: run.started_at.unwrap_or_else(now),
        until: now(),
        grace: settings.grace,
    };
    loop {
        let differences = match comparison.take_batch(settings) {
            Ok(none) if none.is_empty() => break,
            Ok(differences) => differences,
            Err(problem) => return Ok(Err(problem)),
        };
        let mut writer = nixie.write_under(lease).await?;
        for standing in ledger::enter(&mut writer, &settings.name, &differences, sighting).await? {
            run.differences += 1;
            run.pending += i64::from(standing.state == DiscrepancyState::Pending);
            run.opened += i64::from(standing.opened_at == Some(sighting.until));
        }
        writer.commit().await?;
    }
    loop {
        let mut writer = nixie.write_under(lease).await?;
        let Some(resolved) = ledger::close_unseen(&mut writer, &settings.name, run.id).await?
        else {
            return Ok(Ok(()));
        };
        run.resolved += resolved;
        writer.commit().await?;
    }
}
