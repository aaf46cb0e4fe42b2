//! Freezes an operation's selection, and gives each message its verdict. It locks nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice::Chunks,
};

use nixie_api::{
    Action, MessageId, OperationId, OperationItem, OperationState, Outcome, PlanLine, PlanSummary,
    Target, Verdict,
};

use super::{approval, erase, job::Job, repair, replay, transition};
use crate::{
    Result,
    chain::Seal,
    message::{
        outgoing::Change,
        verdict::{ALREADY_REPAIRED, Ruling},
    },
    now,
    query::{self, Query},
    search::Scan,
    store::{BATCH, ItemFilter},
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

impl Planned {
    /// For one that is not to be sent.
    pub fn new(id: MessageId, revision: i64, ruling: Ruling) -> Self {
        Self { id, revision, ruling, target: None, changes: Vec::new() }
    }
}

pub async fn make(job: &Job<'_>) -> Result<()> {
    forget_earlier_try(job).await?;
    let mut replays = match job.request.action.publishes() {
        true => Some(replay::Planner::new(job).await?),
        false => None,
    };
    let query =
        job.request.query.as_deref().map(|text| query::parse(text, job.created_at)).transpose()?;
    let query = query.map(|query| job.scope.narrow(query));
    let (mut selection, mut tally) = (Selection::new(job, query.as_ref()).await?, Tally::default());
    let mut repairs = repair::Planner::default();
    while let Some(ids) = selection.next(job).await? {
        let batch = match (&mut replays, transition::event(job.request.action)) {
            (Some(replays), _) => replays.plan(&ids).await?,
            (None, Some(event)) => transition::plan(job, event, &ids).await?,
            (None, None) if job.request.action == Action::Erase => erase::plan(job, &ids).await?,
            (None, None) => repairs.plan(job, &ids).await?,
        };
        let items: Vec<_> = batch.into_iter().map(|planned| tally.add(planned)).collect();
        let mut writer = job.step().await?;
        writer.insert_items(job.id, &items).await?;
        writer.commit().await?;
    }

    let shares = job.nixie.store.read().await?.count_shares(job.id).await?;
    let mut writer = job.step().await?;
    writer.insert_shares(job.id, &shares).await?;
    let mut summary = tally.summary();
    summary.has_plain_steps = !repairs.repeats_a_secret;
    summary.approvals = approval::reasons(job.nixie, job.request.action, &summary.lines, &shares);
    let targets = BTreeSet::from_iter(summary.lines.iter().filter_map(|line| line.target.as_ref()));
    summary.targets =
        targets.into_iter().filter_map(|target| replays.as_ref()?.load(target)).collect();
    writer.set_plan(job.id, &summary).await?;
    writer.set_operation_state(job.id, OperationState::Planned, None, now()).await?;
    Ok(writer.commit().await?)
}

enum Selection<'a> {
    Listed(Chunks<'a, MessageId>),
    Matching(Box<Scan<'a>>),
    DoneBy { operation: OperationId, after: MessageId },
}

impl<'a> Selection<'a> {
    async fn new(job: &'a Job<'a>, query: Option<&'a Query>) -> Result<Self> {
        Ok(match (query, job.request.operation) {
            (Some(query), _) => Self::Matching(
                Scan::new(job.nixie.search(), query, job.last_message_id).await?.into(),
            ),
            (None, Some(operation)) => Self::DoneBy { operation, after: 0 },
            (None, None) => {
                Self::Listed(job.request.ids.as_deref().unwrap_or_default().chunks(BATCH))
            }
        })
    }

    /// The next batch, in capture order.
    async fn next(&mut self, job: &Job<'_>) -> Result<Option<Vec<MessageId>>> {
        match self {
            Self::Listed(batches) => Ok(batches.next().map(<[_]>::to_vec)),
            Self::Matching(scan) => scan.next_ids().await,
            Self::DoneBy { operation, after } => {
                let mut reader = job.nixie.store.read().await?;
                let items = reader.items(*operation, ItemFilter::default(), *after, BATCH).await?;
                *after = items.last().map_or(*after, |last| last.id);
                // The message whose edit a repair was made from is as repaired as the others.
                let is_done = |item: &&OperationItem| {
                    item.outcome == Outcome::Done
                        || (job.request.action == Action::Replay && item.has_code(ALREADY_REPAIRED))
                };
                Ok((!items.is_empty())
                    .then(|| items.iter().filter(is_done).map(|item| item.id).collect()))
            }
        }
    }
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
    lines: BTreeMap<(Verdict, Option<Target>, Option<String>), PlanLine>,
    changes: BTreeMap<Change, i64>,
    seal: Seal,
}

impl Tally {
    fn add(&mut self, Planned { id, revision, ruling, target, changes }: Planned) -> OperationItem {
        let (verdict, reason) = (ruling.verdict(), ruling.reason());
        let next = self.lines.len() as i64;
        let line = self.lines.entry((verdict, target, reason.clone())).or_insert_with_key(|key| {
            let (verdict, target, reason) = key.clone();
            PlanLine { id: next, verdict, target, reason, count: 0 }
        });
        line.count += 1;
        for change in changes {
            *self.changes.entry(change).or_default() += 1;
        }
        let outcome = match verdict {
            Verdict::Send | Verdict::Apply | Verdict::Duplicate | Verdict::Processed => {
                Outcome::Pending
            }
            Verdict::Unchanged | Verdict::Held | Verdict::Blocked => Outcome::Skipped,
        };
        let (codes, related_id) = (ruling.codes(), ruling.related());
        let item = OperationItem {
            id,
            revision,
            line: line.id,
            verdict,
            outcome,
            failed_again: false,
            reason,
            codes,
            related_id,
        };
        self.seal.add_selected(&item);
        item
    }

    fn summary(self) -> PlanSummary {
        let edited = self.changes.get(&Change::Edited).copied().unwrap_or(0);
        let mut summary = PlanSummary {
            lines: self.lines.into_values().collect(),
            edited,
            seal: Some(self.seal.finish()),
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
