//! Finds where the audit, or an operation that it sealed, is no longer as it was written.

use nixie_api::{AuditAction, AuditHead, OperationId};

use crate::{
    Result,
    chain::{self, Link, Seal},
    store::{BATCH, ItemFilter, Store},
};

const MOST_FAULTS: usize = 100;

#[derive(Default)]
pub struct Verdict {
    pub entries: i64,
    /// Each is a sentence.
    pub faults: Vec<String>,
}

/// Only a head that was kept elsewhere can show that the end is cut off, or that all was hashed anew.
pub async fn verify(store: &Store, heads: &[AuditHead]) -> Result<Verdict> {
    let (mut verdict, mut previous, mut after) = (Verdict::default(), (0, String::new()), i64::MIN);
    let mut heads = heads.to_vec();
    heads.sort_by_key(|head| head.id);
    while verdict.faults.len() < MOST_FAULTS {
        let links = store.read().await?.links(after).await?;
        let Some(last) = links.last() else {
            let beyond = heads.iter().filter(|head| head.id > previous.0);
            verdict.faults.extend(beyond.map(|head| {
                format!("The audit ends at entry {}, but had reached entry {} at {}. It was cut short, or restored from a backup.", previous.0, head.id, head.at)
            }));
            break;
        };
        after = last.id;
        for link in links {
            verdict.entries += 1;
            verdict.faults.extend(break_in_chain(&link, &previous));
            verdict.faults.extend(broken_seal(store, &link).await?);
            let mut own = heads[heads.partition_point(|head| head.id < link.id)..]
                .iter()
                .take_while(|head| head.id == link.id);
            if own.any(|head| head.hash != link.hash) {
                verdict.faults.push(format!("Entry {} is not the one that was kept as the head. The chain up to it was made anew, or the database was restored since.", link.id));
            }
            previous = (link.id, link.hash);
        }
    }
    verdict.faults.truncate(MOST_FAULTS);
    Ok(verdict)
}

fn break_in_chain(link: &Link, (previous_id, previous_hash): &(i64, String)) -> Option<String> {
    let (id, expected) = (link.id, previous_id + 1);
    match id.saturating_sub(expected) {
        1 => Some(format!("Entry {expected} was removed.")),
        2.. => Some(format!("Entries {expected} to {} were removed.", id - 1)),
        _ => (link.hash != link.hash_after(previous_hash))
            .then(|| format!("Entry {id} was altered or moved, or the one before it was.")),
    }
}

async fn broken_seal(
    store: &Store,
    Link { id, action, operation_id, seal, .. }: &Link,
) -> Result<Option<String>> {
    let Some((operation, seal)) = operation_id.zip(seal.as_ref()) else { return Ok(None) };
    let of_outcomes = action.parse() == Ok(AuditAction::Finish);
    let what = if of_outcomes { "outcomes" } else { "selection or the plan" };
    let mut found = seal_of(store, operation, of_outcomes).await?;
    if !of_outcomes {
        let row = store.read().await?.operation(operation).await?;
        found = row.map(|row| chain::seal_request(&row.operation, &found)).unwrap_or_default();
    }
    let is_broken = *seal != found;
    Ok(is_broken.then(|| {
        format!("The {what} of operation {operation} changed after entry {id} was written.")
    }))
}

/// Of the selection, or else of the outcomes. It reads them all.
pub async fn seal_of(store: &Store, operation: OperationId, of_outcomes: bool) -> Result<String> {
    let mut seal = if of_outcomes {
        Seal::salted(&store.read().await?.salt(operation).await?)
    } else {
        Seal::default()
    };
    let mut after = i64::MIN;
    loop {
        let mut reader = store.read().await?;
        let items = reader.items(operation, ItemFilter::default(), after, BATCH).await?;
        let Some(last) = items.last() else { break };
        after = last.id;
        if !of_outcomes {
            items.iter().for_each(|item| seal.add_selected(item));
            continue;
        }
        let ids = Vec::from_iter(items.iter().map(|item| item.id));
        let sendings = reader.sendings(operation, &ids).await?;
        for item in &items {
            let sent = sendings.get(&item.id);
            seal.add_outcome(item, sent.map(|sent| (&sent.body_sha256, &*sent.target)));
        }
    }
    Ok(seal.finish())
}
