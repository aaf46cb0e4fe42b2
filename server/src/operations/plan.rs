//! Freezes an operation's selection, and gives each message its verdict. It locks nothing.

use std::collections::BTreeMap;

use nixie_api::{
    MessageId, OperationItem, OperationState, Outcome, PlanLine, PlanSummary, Target, Verdict,
};

use super::{job::Job, replay, transition};
use crate::{
    Result,
    message::{outgoing::Change, verdict::Ruling},
    now, query,
    search::Scan,
    store::BATCH,
};

/// The decision on one message.
pub struct Planned {
    pub id: MessageId,
    pub revision: i64,
    pub ruling: Ruling,
    /// Empty unless it is to be sent.
    pub target: Option<Target>,
    pub changes: Vec<Change>,
}

pub async fn make(job: &Job<'_>) -> Result<()> {
    forget_earlier_try(job).await?;
    let query =
        job.request.query.as_deref().map(|text| query::parse(text, job.created_at)).transpose()?;
    let mut scan = match &query {
        Some(query) => Some(Scan::new(job.nixie.search(), query, job.last_message_id).await?),
        None => None,
    };
    let mut listed = job.request.ids.as_deref().unwrap_or_default().chunks(BATCH);
    let (mut replays, mut tally) = (replay::Planner::new(job).await?, Tally::default());
    loop {
        let next = match &mut scan {
            Some(scan) => scan.next_ids().await?,
            None => listed.next().map(<[_]>::to_vec),
        };
        let Some(ids) = next else { break };
        let batch = match transition::event(job.request.action) {
            Some(event) => transition::plan(job, event, &ids).await?,
            None => replays.plan(&ids).await?,
        };
        let items: Vec<_> = batch.into_iter().map(|planned| tally.add(planned)).collect();
        let mut writer = job.step().await?;
        writer.insert_items(job.id, &items).await?;
        writer.commit().await?;
    }

    let mut writer = job.step().await?;
    writer.set_plan(job.id, &tally.summary()).await?;
    writer.set_operation_state(job.id, OperationState::Planned, None, now()).await?;
    Ok(writer.commit().await?)
}

/// Which twins were in the plan lived in the memory of the worker that died.
async fn forget_earlier_try(job: &Job<'_>) -> Result<()> {
    loop {
        let mut writer = job.step().await?;
        if !writer.forget_items(job.id).await? {
            return Ok(());
        }
        writer.reset_counts(job.id).await?;
        writer.commit().await?;
    }
}

#[derive(Default)]
struct Tally {
    lines: BTreeMap<(Verdict, Option<Target>, Option<String>), i64>,
    changes: BTreeMap<Change, i64>,
}

impl Tally {
    fn add(&mut self, Planned { id, revision, ruling, target, changes }: Planned) -> OperationItem {
        let (verdict, reason) = (ruling.verdict(), ruling.reason());
        *self.lines.entry((verdict, target, reason.clone())).or_default() += 1;
        for change in changes {
            *self.changes.entry(change).or_default() += 1;
        }
        let outcome = match verdict {
            Verdict::Send | Verdict::Apply | Verdict::Duplicate => Outcome::Pending,
            Verdict::Held | Verdict::Blocked => Outcome::Skipped,
        };
        OperationItem { id, revision, verdict, outcome, reason, related_id: ruling.twin() }
    }

    fn summary(self) -> PlanSummary {
        let line = |((verdict, target, reason), count)| PlanLine { verdict, target, reason, count };
        let edited = self.changes.get(&Change::Edited).copied().unwrap_or(0);
        let mut summary = PlanSummary {
            lines: self.lines.into_iter().map(line).collect(),
            edited,
            ..PlanSummary::default()
        };
        for (change, count) in self.changes {
            let list = if matches!(change, Change::Warning(_)) {
                &mut summary.warnings
            } else {
                &mut summary.changes
            };
            list.insert(change.to_string(), count);
        }
        summary
    }
}
