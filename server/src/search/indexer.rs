//! Fills the word index behind capture. Searches read what it has not reached, so it can wait.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    Error, Nixie, Result,
    query::ANY_WORD,
    store::{IndexEntry, Lease},
};

/// Of content. It keeps each turn at the writer short, however many words that holds.
const BATCH_BYTES: i64 = 1 << 20;
const POLL: Duration = Duration::from_millis(250);
const STANDBY_POLL: Duration = Duration::from_secs(2);
/// Messages a second. Capture that is faster is draining a backlog, and needs the writer and the cores.
const BUSY_CAPTURE: f64 = 2000.0;

/// Call it before any search: entries that another decoder made could miss a match.
pub async fn check_decoder(nixie: &Nixie) -> Result<()> {
    let mut writer = nixie.store.write().await?;
    writer.restart_index_unless_made_by(&nixie.decoder.identity()).await?;
    Ok(writer.commit().await?)
}

pub async fn run(nixie: Arc<Nixie>) {
    loop {
        if let Ok(Some(lease)) = nixie.acquire("word-index").await {
            if let Err(Error::Store(error)) = keep_up(&nixie, &lease).await {
                tracing::error!(
                    error = error.to_string(),
                    "Cannot update the word index; trying again"
                );
            }
            // If this fails, it lapses.
            let _ = nixie.release(lease).await;
        }
        if !nixie.rest(STANDBY_POLL).await {
            return;
        }
    }
}

async fn keep_up(nixie: &Nixie, lease: &Lease) -> Result<()> {
    let newest = async || nixie.store.read().await?.last_message_id().await;
    let (mut seen, mut seen_at, mut pause) = (newest().await?, Instant::now(), POLL);
    while nixie.rest(pause).await {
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
    let mut messages = reader.messages(&ids).await?;
    let wanted: Vec<_> = messages.iter().map(|message| (message.id, message.revision)).collect();
    let totals = reader
        .content_sizes(&wanted)
        .await?
        .into_iter()
        .scan(0, |total, size| Some(std::mem::replace(total, *total + size)));
    messages.truncate(totals.take_while(|before| *before < BATCH_BYTES).count());
    drop(reader);

    let mut entries = Vec::new();
    nixie
        .search()
        .for_each_document(&messages, |document| {
            let words = catch_unwind(AssertUnwindSafe(|| document.words()))
                .unwrap_or_else(|_| ANY_WORD.into());
            entries.push(IndexEntry {
                id: document.message.id,
                revision: document.message.revision,
                words,
            });
        })
        .await?;
    let mut writer = nixie.write_under(lease).await?;
    // Another replica may have started the index again meanwhile, and no message may be skipped.
    if writer.indexed_through().await? == through {
        writer.index(&entries).await?;
    }
    writer.commit().await?;
    Ok(true)
}
