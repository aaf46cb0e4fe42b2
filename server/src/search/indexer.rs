//! Fills the word index behind capture. Searches sift what it has not reached, so it can wait.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use super::twins;
use crate::{
    Nixie, Result,
    query::{ANY_WORD, Document, Sieve},
    store::{IndexEntry, Lease},
};

/// Of content. It keeps each turn at the writer short, however many words that holds.
const BATCH_BYTES: i64 = 1 << 20;
const POLL: Duration = Duration::from_millis(250);
/// Messages a second. Capture that is faster is draining a backlog, and needs the writer and the cores.
const BUSY_CAPTURE: f64 = 2000.0;

/// Until shutdown, or until a rebuild must go first.
pub async fn keep_up(nixie: &Nixie, lease: &Lease) -> Result<()> {
    let newest = async || nixie.store.read().await?.last_message_id().await;
    let (mut seen, mut seen_at, mut pause) = (newest().await?, Instant::now(), POLL);
    while nixie.rest(pause).await {
        if !nixie.is_up_to_date(&mut nixie.store.read().await?).await? {
            break;
        }
        let now_seen = newest().await?;
        let is_busy = (now_seen - seen) as f64 > BUSY_CAPTURE * seen_at.elapsed().as_secs_f64();
        (seen, seen_at) = (now_seen, Instant::now());
        let has_more = !is_busy && index_batch(nixie, lease).await?;
        pause = if has_more { Duration::ZERO } else { POLL };
    }
    Ok(())
}

/// Says whether there was anything to index.
async fn index_batch(nixie: &Nixie, lease: &Lease) -> Result<bool> {
    let mut reader = nixie.store.read().await?;
    let through = reader.indexed_through().await?;
    let ids = reader.unindexed().await?;
    if ids.is_empty() {
        return Ok(false);
    }
    let messages = reader.messages(&ids).await?;
    let twin_keys = reader.twin_keys(&ids).await?;
    drop(reader);

    let mut entries = Vec::new();
    let add = |Document { message, text, .. }: &Document<'_>| {
        let read = || match text.is_large() {
            true => (String::new(), Some(Sieve::of_large(text))),
            false => (text.words(), None),
        };
        let (words, sieve) =
            catch_unwind(AssertUnwindSafe(read)).unwrap_or((ANY_WORD.into(), None));
        let words = format!("{words} {}", twins::word(&twin_keys[&message.id]));
        entries.push(IndexEntry { id: message.id, revision: message.revision, words, sieve });
    };
    nixie.search().for_first_documents(&messages, BATCH_BYTES, add).await?;

    let mut writer = nixie.write_under(lease).await?;
    // Another replica may have started the index again meanwhile, and no message may be skipped.
    if nixie.is_up_to_date(&mut writer).await? && writer.indexed_through().await? == through {
        writer.index(&entries).await?;
    }
    writer.commit().await?;
    Ok(true)
}
