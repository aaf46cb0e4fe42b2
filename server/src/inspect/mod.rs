//! Reads one message for a person to look at.

mod history;

use nixie_api::{Diff, Failure, MessageDetail, MessageId};

use crate::{
    Error, Result, frameworks,
    message::{Content, outgoing::is_fixed_header},
    nixie::off_the_runtime,
    payload,
    store::{Reader, Store},
};

pub async fn detail(store: &Store, id: MessageId) -> Result<MessageDetail> {
    let mut reader = store.read().await?;
    let mut summary = reader.message(id).await?.ok_or(Error::NotFound("message", id))?;
    let (_, Content { envelope, body }) = revision(&mut reader, id, Some(summary.revision)).await?;
    let history = history::of(&mut reader, &summary, &envelope).await?;
    drop(reader);

    // No edit can touch the failure's headers, so every revision tells it in full.
    let Failure { message, trace, .. } = frameworks::read(&envelope, &summary.queue).failure;
    summary.failure = Failure { message, trace, ..summary.failure };
    let headers = envelope.headers.to_api();
    let names = headers.iter().map(|header| &header.name);
    let fixed_headers = names.filter(|name| is_fixed_header(name)).cloned().collect();
    let body = off_the_runtime(move || payload::view(&body)).await;
    Ok(MessageDetail {
        summary,
        properties: envelope.properties,
        headers,
        fixed_headers,
        body,
        history,
    })
}

/// The number and the exact bytes of a revision; by default the current one.
pub async fn body(store: &Store, id: MessageId, number: Option<i64>) -> Result<(i64, Vec<u8>)> {
    let (number, content) = revision(&mut store.read().await?, id, number).await?;
    Ok((number, content.body))
}

/// By default, from the original to the current revision.
pub async fn diff(
    store: &Store,
    id: MessageId,
    from: Option<i64>,
    to: Option<i64>,
) -> Result<Diff> {
    let mut reader = store.read().await?;
    let (from, old) = revision(&mut reader, id, from.or(Some(0))).await?;
    let (to, new) = revision(&mut reader, id, to).await?;
    drop(reader);
    Ok(off_the_runtime(move || payload::diff::between((from, &old), (to, &new))).await)
}

async fn revision(
    reader: &mut Reader,
    id: MessageId,
    number: Option<i64>,
) -> Result<(i64, Content)> {
    let current = reader.message(id).await?.ok_or(Error::NotFound("message", id))?.revision;
    let number = number.unwrap_or(current);
    Ok((number, reader.content(id, number).await?.ok_or(Error::NotFound("revision", number))?))
}
