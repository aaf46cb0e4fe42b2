//! Walks a query's matches in capture order. Each batch is a short read of its own, so a slow scan
//! holds nothing up, and it stops when its request is dropped.

use std::vec;

use nixie_api::{Message, MessageId};

use super::Search;
use crate::{
    Result,
    message::Content,
    query::{ANY_WORD, Document, Query},
    store::{BATCH, Filter, Reader, SieveRow, Span},
};

pub struct Scan<'a> {
    search: Search<'a>,
    query: &'a Query,
    filter: Filter<'a>,
    /// The candidates that the index found, if it can narrow the query.
    listed: Option<vec::IntoIter<MessageId>>,
    /// From here on, every message is a candidate.
    after: MessageId,
    through: MessageId,
}

impl<'a> Scan<'a> {
    /// It leaves out the messages after `through`.
    pub async fn new(search: Search<'a>, query: &'a Query, through: MessageId) -> Result<Self> {
        let mut reader = search.store.read().await?;
        // So that it ends, however fast messages arrive.
        let through = reader.last_message_id().await?.min(through);
        let mut scan =
            Self { search, query, filter: Filter::new(query), listed: None, after: 0, through };
        if let Some(lookups) = query.lookups() {
            scan.after = reader.indexed_through().await?.min(through);
            let mut listed = Vec::new();
            for words in lookups.iter().map(String::as_str).chain([ANY_WORD]) {
                listed.extend(reader.with_words(words).await?);
                listed.sort();
                listed.dedup();
            }
            listed.extend(sift_large(&mut reader, &lookups).await?);
            listed.retain(|id| *id <= scan.after);
            listed.extend(scan.sift(&mut reader, &lookups).await?);
            listed.extend(reader.with_stale_words(usize::MAX).await?);
            listed.retain(|id| *id <= scan.after);
            listed.sort();
            listed.dedup();
            scan.listed = Some(listed.into_iter());
        }
        Ok(scan)
    }

    /// The candidates past the index, for as long as sieves cover them without a gap.
    async fn sift(&mut self, reader: &mut Reader, lookups: &[String]) -> Result<Vec<MessageId>> {
        let mut listed = Vec::new();
        while self.after < self.through {
            let before = self.after;
            for SieveRow { first_id, sieve } in reader.sieves(before).await? {
                if first_id <= self.after + 1 {
                    listed.extend(sieve.passing(lookups).map(|position| first_id + position));
                    self.after = self.through.min(first_id + sieve.messages - 1);
                }
            }
            if self.after == before {
                break;
            }
        }
        Ok(listed)
    }

    /// The whole query as SQL, where that is the best way to answer it.
    pub fn as_sql(&self) -> Option<&Filter<'a>> {
        (self.filter.is_exact() && self.listed.is_none()).then_some(&self.filter)
    }

    /// The matches among the next candidates, which may be none. `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Message>>> {
        let listed: Vec<_> = self.listed.iter_mut().flatten().take(BATCH).collect();
        if listed.is_empty() && self.after >= self.through {
            return Ok(None);
        }
        let span = if listed.is_empty() { self.next_span() } else { Span::Listed(&listed) };
        let mut candidates = self.search.store.read().await?.filtered(&self.filter, span).await?;
        if listed.is_empty() {
            let Some(last) = candidates.last() else { return Ok(None) };
            self.after = last.id;
        }

        if self.query.reads_content() {
            let mut matches = Vec::new();
            let judge = |document: &Document<'_>| {
                matches.extend(self.query.matches(document).then_some(document.message.id))
            };
            self.search.for_each_document(&candidates, judge).await?;
            candidates.retain(|message| matches.binary_search(&message.id).is_ok());
        } else {
            let nothing = Content::default();
            candidates.retain(|message| {
                self.query.matches(&Document::new(message, self.search.decoder.show(&nothing)))
            });
        }
        Ok(Some(candidates))
    }

    /// The same, for a caller who needs only the ids.
    pub async fn next_ids(&mut self) -> Result<Option<Vec<MessageId>>> {
        let Some(filter) = self.as_sql() else {
            return Ok(self
                .next()
                .await?
                .map(|matches| matches.iter().map(|message| message.id).collect()));
        };
        let ids = self.search.store.read().await?.filtered_ids(filter, self.next_span()).await?;
        self.after = ids.last().copied().unwrap_or(self.after);
        Ok(Some(ids).filter(|ids| !ids.is_empty()))
    }

    fn next_span(&self) -> Span<'static> {
        Span::Range { after: self.after, through: self.through }
    }
}

async fn sift_large(reader: &mut Reader, lookups: &[String]) -> Result<Vec<MessageId>> {
    let (mut listed, mut after) = (Vec::new(), 0);
    loop {
        let rows = reader.large_sieves(after).await?;
        let Some(last) = rows.last() else { return Ok(listed) };
        after = last.first_id;
        let passes = |row: &&SieveRow| row.sieve.passing(lookups).next().is_some();
        listed.extend(rows.iter().filter(passes).map(|row| row.first_id));
    }
}
