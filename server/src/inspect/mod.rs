//! Reads one message for a person to look at.

mod history;

use nixie_api::{Diff, Failure, MessageDetail, MessageId};

use crate::{
    Error, Nixie, Result,
    message::Content,
    nixie::off_the_runtime,
    payload,
    store::{Reader, Store},
};

pub async fn detail(nixie: &Nixie, id: MessageId) -> Result<MessageDetail> {
    let mut reader = nixie.store.read().await?;
    let mut summary = reader.message(id).await?.ok_or(Error::NotFound("message", id))?;
    let (_, mut content) = revision(&mut reader, id, Some(0)).await?;
    let Failure { message, trace, .. } = nixie.frameworks.read(&content, &summary.queue).failure;
    summary.failure = Failure { message, trace, ..summary.failure };
    let history = history::of(&mut reader, &summary, &content.envelope).await?;
    if summary.revision > 0 {
        (_, content) = revision(&mut reader, id, Some(summary.revision)).await?;
    }
    drop(reader);

    let headers = content.envelope.headers.to_api();
    let is_fixed = nixie.frameworks.fixed_headers(&content);
    let fixed_headers =
        headers.iter().map(|header| &header.name).filter(|name| is_fixed(name)).cloned().collect();
    let Content { envelope, body } = content;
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

/// The number and the exact bytes of a revision; by default the current one. `wrapped` asks for a
/// framework's report as it was received, in place of the message inside it.
pub async fn body(
    store: &Store,
    id: MessageId,
    number: Option<i64>,
    wrapped: bool,
) -> Result<(i64, Vec<u8>)> {
    let mut reader = store.read().await?;
    let (number, content) = revision(&mut reader, id, number).await?;
    Ok((number, if wrapped { reader.stored_body(id, number).await? } else { content.body }))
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
