//! Finds the messages that match a query. SQL and the word index narrow them, and the evaluator
//! decides the rest, so results are exact however far behind the index is.

pub mod indexer;
mod scan;

use std::collections::{BTreeMap, HashMap, VecDeque};

use nixie_api::{Group, GroupId, Message, MessageId, MessageState, Page};

pub use scan::Scan;

use crate::{Result, now, query, store::Store};

/// Newest first.
pub async fn messages(
    store: &Store,
    text: &str,
    before: MessageId,
    limit: usize,
) -> Result<Page<Message>> {
    let query = query::parse(text, now())?;
    let mut scan = Scan::new(store, &query, MessageId::MAX).await?;
    let (mut items, mut total) = (VecDeque::new(), 0);
    if let Some(filter) = scan.as_sql() {
        let mut reader = store.read().await?;
        items = reader.newest(filter, before, limit + 1).await?.into();
        total = reader.count(filter).await?;
    } else {
        while let Some(matches) = scan.next().await? {
            total += matches.len() as i64;
            matches
                .into_iter()
                .filter(|message| message.id < before)
                .for_each(|message| items.push_front(message));
            items.truncate(limit + 1);
        }
    }
    Ok(Page { total: Some(total), ..Page::cut(items.into(), limit, |message| message.id) })
}

/// The groups of the matching messages, largest first.
pub async fn groups(store: &Store, text: &str, skip: usize, limit: usize) -> Result<Page<Group>> {
    let query = query::parse(text, now())?;
    let mut scan = Scan::new(store, &query, MessageId::MAX).await?;
    let mut counts = HashMap::<GroupId, BTreeMap<MessageState, i64>>::new();
    let mut add = |(group, state, count)| {
        *counts.entry(group).or_default().entry(state).or_default() += count
    };
    if let Some(filter) = scan.as_sql() {
        store.read().await?.counts(filter).await?.into_iter().for_each(add);
    } else {
        while let Some(matches) = scan.next().await? {
            matches.iter().for_each(|message| add((message.group_id, message.state, 1)));
        }
    }
    let mut largest_first: Vec<_> =
        counts.iter().map(|(id, states)| (-states.values().sum::<i64>(), *id)).collect();
    largest_first.sort_unstable();
    let ids: Vec<_> = largest_first.iter().skip(skip).take(limit).map(|(_, id)| *id).collect();

    let mut reader = store.read().await?;
    let rows = reader.groups(&ids).await?;
    let latest = reader.messages(&Vec::from_iter(rows.iter().map(|row| row.latest_id))).await?;
    let mut items: Vec<_> = (latest.into_iter())
        .filter_map(|latest| {
            let row = rows.iter().find(|row| row.id == latest.group_id)?;
            let states = counts.remove(&row.id)?;
            let (first_seen, last_seen) = (row.first_seen, row.last_seen);
            Some(Group {
                id: row.id,
                count: states.values().sum(),
                states,
                first_seen,
                last_seen,
                latest,
            })
        })
        .collect();
    items.sort_by_key(|group| (-group.count, group.id));
    let (end, total) = (skip.saturating_add(limit), largest_first.len());
    Ok(Page { items, total: Some(total as i64), next: (end < total).then(|| end.to_string()) })
}
