//! Finds the messages that match a query. SQL narrows them; the evaluator decides the rest.

use std::collections::{HashMap, HashSet};

use nixie_api::{Group, Message, MessageId, Page};

use crate::{
    Result,
    message::Content,
    now,
    query::{self, Document, Query},
    store::{BATCH, Filter, GroupRow, Span, Store},
};

/// How much content a scan holds at a time, beyond one message.
const SCAN_BYTES: i64 = 16 << 20;

/// Newest first.
pub async fn messages(
    store: &Store,
    text: &str,
    before: MessageId,
    limit: usize,
) -> Result<Page<Message>> {
    let query = query::parse(text, now())?;
    let filter = Filter::new(&query);
    let (mut items, mut total) = (Vec::new(), 0);
    if filter.is_exact() {
        let mut reader = store.read().await?;
        items = reader.filtered(&filter, Span::NewestFirst { before, limit: limit + 1 }).await?;
        total = reader.count(&filter).await?;
    } else {
        scan(store, &query, |message| {
            total += 1;
            if message.id < before && items.len() <= limit {
                items.push(message);
            }
        })
        .await?;
    }
    Ok(Page { total: Some(total), ..Page::cut(items, limit, |message| message.id) })
}

/// The groups of the matching messages, largest first.
pub async fn groups(store: &Store, text: &str, skip: usize, limit: usize) -> Result<Page<Group>> {
    let query = query::parse(text, now())?;
    let filter = Filter::new(&query);
    let mut rows = match filter.is_exact() {
        true => store.read().await?.groups(&filter).await?,
        false => scan_groups(store, &query).await?,
    };
    rows.sort_by_key(|row| (-row.count, row.id));
    let total = rows.len();
    let rows: Vec<_> = rows.into_iter().skip(skip).take(limit).collect();

    let latest: Vec<_> = rows.iter().map(|row| row.latest_id).collect();
    let latest = store.read().await?.messages(&latest).await?;
    let mut latest: HashMap<_, _> =
        latest.into_iter().map(|message| (message.id, message)).collect();
    let group = |GroupRow { id, count, first_seen, last_seen, latest_id }| {
        Some(Group { id, count, first_seen, last_seen, latest: latest.remove(&latest_id)? })
    };
    let end = skip.saturating_add(limit);
    Ok(Page {
        items: rows.into_iter().filter_map(group).collect(),
        total: Some(total as i64),
        next: (end < total).then(|| end.to_string()),
    })
}

async fn scan_groups(store: &Store, query: &Query) -> Result<Vec<GroupRow>> {
    let mut groups = HashMap::new();
    scan(store, query, |Message { id: latest_id, group_id: id, captured_at: seen, .. }| {
        let newest = GroupRow { id, count: 0, first_seen: seen, last_seen: seen, latest_id };
        let group = groups.entry(id).or_insert(newest);
        group.count += 1;
        group.first_seen = seen;
    })
    .await?;
    Ok(groups.into_values().collect())
}

/// The next matches in capture order, and where to go on from. `None` once there are no more.
pub async fn next_ids(
    store: &Store,
    query: &Query,
    after: MessageId,
    through: MessageId,
) -> Result<Option<(Vec<MessageId>, MessageId)>> {
    let (filter, span) = (Filter::new(query), Span::OldestFirst { after, through, limit: BATCH });
    if filter.is_exact() {
        let ids = store.read().await?.filtered_ids(&filter, span).await?;
        return Ok(ids.last().copied().map(|last| (ids, last)));
    }
    let candidates = store.read().await?.filtered(&filter, span).await?;
    let Some(last) = candidates.last().map(|message| message.id) else { return Ok(None) };
    let matches = verify(store, query, candidates).await?;
    Ok(Some((matches.iter().map(|message| message.id).collect(), last)))
}

/// Visits every match, newest first. Each batch is a short read of its own, so a slow scan holds
/// nothing up, and it stops when its request is dropped.
async fn scan(store: &Store, query: &Query, mut visit: impl FnMut(Message)) -> Result<()> {
    let (filter, mut before) = (Filter::new(query), MessageId::MAX);
    loop {
        let span = Span::NewestFirst { before, limit: BATCH };
        let candidates = store.read().await?.filtered(&filter, span).await?;
        let Some(last) = candidates.last() else { return Ok(()) };
        before = last.id;
        verify(store, query, candidates).await?.into_iter().for_each(&mut visit);
    }
}

async fn verify(
    store: &Store,
    query: &Query,
    mut candidates: Vec<Message>,
) -> Result<Vec<Message>> {
    if !query.reads_content() {
        candidates.retain(|message| query.matches(&Document::new(message, &Content::default())));
        return Ok(candidates);
    }
    let by_id: HashMap<_, _> = candidates.iter().map(|message| (message.id, message)).collect();
    let mut reader = store.read().await?;
    let sizes = reader.content_sizes(&by_id.keys().copied().collect::<Vec<_>>()).await?;

    let mut bytes = 0;
    let fills_up = |(_, size): &(MessageId, i64)| {
        bytes = if bytes >= SCAN_BYTES { *size } else { bytes + size };
        bytes >= SCAN_BYTES
    };
    let mut matching = HashSet::new();
    for chunk in sizes.split_inclusive(fills_up).collect::<Vec<_>>() {
        let wanted: Vec<_> = chunk.iter().map(|(id, _)| (*id, by_id[id].revision)).collect();
        for ((id, _), content) in wanted.iter().zip(reader.contents(&wanted).await?) {
            matching.extend(query.matches(&Document::new(by_id[id], &content)).then_some(*id));
        }
    }
    candidates.retain(|message| matching.contains(&message.id));
    Ok(candidates)
}
