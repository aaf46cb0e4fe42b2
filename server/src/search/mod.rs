//! Finds the messages that match a query. SQL and the word index narrow them, and the evaluator
//! decides the rest, so results are exact however far behind the index is.

mod facets;
mod fields;
pub mod indexer;
pub mod saved;
mod scan;
mod twins;

use std::collections::{HashMap, VecDeque};

use nixie_api::{Message, MessageId, Page};

pub use scan::Scan;
pub use twins::with_twin_keys;

use crate::{
    Result,
    masking::Mask,
    payload::Decoder,
    query::{Document, Query},
    runtime::Turn,
    store::{Count, HELD_BYTES, Store},
};

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub store: &'a Store,
    pub decoder: &'a Decoder,
    pub mask: &'a Mask,
}

impl Search<'_> {
    /// Newest first.
    pub async fn messages(
        self,
        query: &Query,
        before: MessageId,
        limit: usize,
    ) -> Result<Page<Message>> {
        let mut scan = Scan::new(self, query, MessageId::MAX).await?;
        let (mut items, mut total) = (VecDeque::new(), 0);
        if let Some(filter) = scan.as_sql() {
            let mut reader = self.store.read().await?;
            total = reader.count(filter).await?;
            // Asked for more than there are, the database would read every message to be sure.
            items = reader.newest(filter, before, (limit + 1).min(total as usize)).await?.into();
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

    pub async fn counts(self, query: &Query) -> Result<Vec<Count>> {
        let mut scan = Scan::new(self, query, MessageId::MAX).await?;
        if let Some(filter) = scan.as_sql() {
            return Ok(self.store.read().await?.counts(filter).await?);
        }
        let mut counts = HashMap::new();
        while let Some(matches) = scan.next().await? {
            for Message { group_id, state, origin, queue, .. } in matches {
                *counts.entry((group_id, state, origin, queue)).or_default() += 1;
            }
        }
        let count = |((group_id, state, origin, queue), count)| Count {
            group_id,
            state,
            origin,
            queue,
            count,
        };
        Ok(counts.into_iter().map(count).collect())
    }

    /// Visits each of the messages, which are in order of id, masked. One that has just been erased is left out.
    pub async fn for_each_document(
        self,
        mut messages: &[Message],
        mut visit: impl FnMut(&Document<'_>),
    ) -> Result<()> {
        while !messages.is_empty() {
            messages =
                &messages[self.for_first_documents(messages, HELD_BYTES, &mut visit).await?..];
        }
        Ok(())
    }

    /// The same, until that many bytes of content are read. Returns how many it got through.
    async fn for_first_documents(
        self,
        messages: &[Message],
        bytes: i64,
        mut visit: impl FnMut(&Document<'_>),
    ) -> Result<usize> {
        let wanted: Vec<_> =
            messages.iter().map(|message| (message.id, message.revision)).collect();
        let edited =
            Vec::from_iter(messages.iter().filter(|one| one.revision > 0).map(|one| (one.id, 0)));
        let mut reader = self.store.read().await?;
        let contents = reader.surviving_contents(&wanted, bytes).await?;
        let mut originals = match edited.is_empty() {
            true => Vec::new().into_iter(),
            false => reader.surviving_contents(&edited, bytes).await?.into_iter(),
        };
        drop(reader);
        let mut turn = Turn::begin();
        for (visited, (message, content)) in messages.iter().zip(&contents).enumerate() {
            let Some(original) = (if message.revision > 0 { originals.next() } else { Some(None) })
            else {
                return Ok(visited);
            };
            if let Some(content) = content {
                visit(&Document::new(
                    message,
                    self.mask.show(self.decoder, content, original.as_ref()).0,
                ));
            }
            turn.give_way().await;
        }
        Ok(contents.len())
    }
}
