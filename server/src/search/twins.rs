//! Finds a message's twins through the word index, since capture cannot afford an index of keys.

use nixie_api::{Message, MessageId, Page};

use super::Search;
use crate::{
    Error, Result,
    message::digest::Digest,
    store::{BATCH, Reader},
};

/// What the index holds of each message beside its own words.
pub(super) fn word(twin_key: &Digest) -> String {
    format!("0{}", hex::encode(&twin_key[..8]))
}

pub async fn with_twin_keys(reader: &mut Reader, keys: &[Digest]) -> Result<Vec<MessageId>> {
    let (indexed, mut ids) = (reader.indexed_through().await?, Vec::new());
    for batch in keys.chunks(BATCH) {
        for key in batch {
            ids.extend(
                reader.with_words(&word(key)).await?.into_iter().filter(|id| *id <= indexed),
            );
        }
        ids.extend(reader.with_twin_keys(batch, indexed).await?);
    }
    Ok(ids)
}

impl Search<'_> {
    /// The other messages of its origin with its business key, or else its dedup key. Newest first.
    pub async fn twins(
        self,
        id: MessageId,
        before: MessageId,
        limit: usize,
    ) -> Result<Page<Message>> {
        let mut reader = self.store.read().await?;
        let key =
            reader.twin_keys(&[id]).await?.remove(&id).ok_or(Error::NotFound("message", id))?;
        let mut ids = with_twin_keys(&mut reader, &[key]).await?;
        ids.retain(|other| *other != id);
        let total = Some(ids.len() as i64);

        ids.retain(|id| *id < before);
        ids.sort_unstable_by_key(|id| -id);
        let items = reader.messages(&ids[..ids.len().min(limit + 1)]).await?.into_iter().rev();
        Ok(Page { total, ..Page::cut(items.collect(), limit, |message| message.id) })
    }
}
