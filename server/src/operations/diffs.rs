//! How an operation changes its messages or, for a replay, how what it sends differs from what was captured.

use nixie_api::{
    Action, Diff, MessageId, Operation, OperationId, OperationItem, Outcome, Page, Sample, Verdict,
};

use super::{find, repair};
use crate::{Error, Nixie, Result, inspect, store::ItemFilter};

/// Each may hold thousands of lines.
const MOST_SAMPLES: usize = 50;

/// In capture order.
pub async fn samples(
    nixie: &Nixie,
    id: OperationId,
    after: MessageId,
    limit: usize,
) -> Result<Page<Sample>> {
    let (mut reader, limit) = (nixie.store.read().await?, limit.min(MOST_SAMPLES));
    let operation = find(&mut reader, id).await?;
    let changed = match operation.action {
        Action::Repair | Action::UndoRepair => {
            ItemFilter { verdict: Some(Verdict::Apply), ..ItemFilter::default() }
        }
        Action::Replay => {
            ItemFilter { verdict: Some(Verdict::Send), only_edited: true, ..ItemFilter::default() }
        }
        _ => {
            return Err(Error::Conflict(
                "Only a replay, a repair and its undoing have samples.".into(),
            ));
        }
    };
    let Page { items, next, .. } =
        Page::cut(reader.items(id, changed, after, limit + 1).await?, limit, |item| item.id);
    drop(reader);
    let mut samples = Vec::new();
    for item in items {
        samples
            .extend(of(nixie, &operation, &item).await?.map(|diff| Sample { id: item.id, diff }));
    }
    Ok(Page { items: samples, total: None, next })
}

/// `None` if nothing differs, or the message has since been changed or erased.
pub async fn of(
    nixie: &Nixie,
    operation: &Operation,
    item: &OperationItem,
) -> Result<Option<Diff>> {
    let OperationItem { id, revision, verdict, outcome, .. } = *item;
    let (from, to) = match (operation.action, verdict, outcome) {
        (Action::Replay, Verdict::Send, _) if revision > 0 => (0, revision),
        (Action::Repair | Action::UndoRepair, Verdict::Apply, Outcome::Done) => {
            (revision, revision + 1)
        }
        (Action::Repair | Action::UndoRepair, Verdict::Apply, Outcome::Pending) => {
            let Some((old, new)) = repair::try_on(nixie, &operation.request, id, revision).await?
            else {
                return Ok(None);
            };
            return inspect::against_revision(nixie, id, (revision, old), new).await.map(Some);
        }
        _ => return Ok(None),
    };
    match inspect::diff(nixie, id, Some(from), Some(to)).await {
        Err(Error::NotFound(..)) => Ok(None),
        diff => diff.map(Some),
    }
}
