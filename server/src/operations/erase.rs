//! Deletes closed messages for good. Their claims stay, so that their twins are still not sent twice.

use nixie_api::{MessageId, OperationItem, Outcome, Verdict};

use super::{
    job::{Job, ids},
    plan::Planned,
};
use crate::{
    Result,
    message::{state, verdict::Ruling},
    now,
    store::{BATCH, ItemResult, Reader, Standing},
};

/// Freeing pages is slow, and one message may fill thousands.
const AT_ONCE: usize = BATCH / 5;

pub async fn plan(job: &Job<'_>, ids: &[MessageId]) -> Result<Vec<Planned>> {
    let rulings = rule(&mut job.nixie.store.read().await?, ids).await?;
    Ok(rulings
        .into_iter()
        .map(|(one, ruling)| Planned::new(one.id, one.revision, ruling))
        .collect())
}

async fn rule(reader: &mut Reader, ids: &[MessageId]) -> Result<Vec<(Standing, Ruling)>> {
    let still_needed = reader.with_unfinished_successor(ids).await?;
    let rule = |one: Standing| {
        let ruling = if one.state.is_unfinished() {
            Ruling::Blocked(format!(
                "It is {}. Only a closed message can be erased.",
                state::in_words(one.state)
            ))
        } else if still_needed.binary_search(&one.id).is_ok() {
            // The successor's keys, which keep its twins from being sent, are partly this one's.
            Ruling::Blocked("Its replay failed again, as a message that is not closed yet.".into())
        } else {
            Ruling::Apply
        };
        (one, ruling)
    };
    Ok(reader.standings(ids).await?.into_iter().map(rule).collect())
}

pub async fn run(job: &Job<'_>) -> Result<()> {
    let mut after = 0;
    loop {
        let items = job.pending(Verdict::Apply, after, AT_ONCE).await?;
        let Some(last) = items.last() else { break };
        after = last.id;
        let mut writer = job.step().await?;
        let (standings, rulings): (Vec<_>, Vec<_>) =
            rule(&mut writer, &ids(&items)).await?.into_iter().unzip();
        let result = |item: &OperationItem| {
            let reason = match standings.binary_search_by_key(&item.id, |one| one.id) {
                Ok(index) if standings[index].closed_at > Some(job.created_at) => {
                    Some("It was closed after the plan was asked for.".into())
                }
                Ok(index) => rulings[index].reason(),
                Err(_) => Some("It no longer exists.".into()),
            };
            ItemResult::new(
                item.id,
                if reason.is_none() { Outcome::Done } else { Outcome::Skipped },
                reason,
            )
        };
        let results = Vec::from_iter(items.iter().map(result));
        let erased =
            results.iter().filter(|result| result.outcome == Outcome::Done).map(|result| result.id);
        writer.erase(&Vec::from_iter(erased)).await?;
        writer.finish_items(job.id, &results, now()).await?;
        writer.commit().await?;
    }
    Ok(())
}
