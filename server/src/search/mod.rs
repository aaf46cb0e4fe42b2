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

use crate::{
    Result,
    nixie::Turn,
    payload::Decoder,
    query::{Document, Query},
    store::{Count, HELD_BYTES, Store},
};

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub store: &'a Store,
    pub decoder: &'a Decoder,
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

    /// Visits each of the messages, which are in order of id, with its content.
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

    /// The same, until that many bytes of content are read. Returns how many it visited.
    async fn for_first_documents(
        self,
        messages: &[Message],
        bytes: i64,
        mut visit: impl FnMut(&Document<'_>),
    ) -> Result<usize> {
        let wanted: Vec<_> =
            messages.iter().map(|message| (message.id, message.revision)).collect();
        let contents = self.store.read().await?.first_contents(&wanted, bytes).await?;
        let mut turn = Turn::begin();
        for (message, content) in messages.iter().zip(&contents) {
            visit(&Document::new(message, content, self.decoder));
            turn.give_way().await;
        }
        Ok(contents.len())
    }
}
