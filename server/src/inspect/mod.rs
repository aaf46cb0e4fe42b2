//! Reads one message for a person to look at.

mod history;

use nixie_api::{Diff, Edit, Failure, Fix, Message, MessageDetail, MessageId};

use crate::{
    Error, Nixie, Result, edits, message::Content, nixie::off_the_runtime, payload, query::Text,
    repair, store::Reader,
};

/// With the content of that revision, by default the current one.
pub async fn detail(nixie: &Nixie, id: MessageId, number: Option<i64>) -> Result<MessageDetail> {
    let mut reader = nixie.store.read().await?;
    let mut summary = reader.message(id).await?.ok_or(Error::NotFound("message", id))?;
    let (_, mut content) = revision(&mut reader, id, Some(0)).await?;
    summary.failure = Failure {
        kind: summary.failure.kind,
        ..nixie.frameworks.read(&content, &summary.queue).failure
    };
    let history = history::of(&mut reader, &summary, &content.envelope).await?;
    if number.unwrap_or(summary.revision) != 0 {
        (_, content) = revision(&mut reader, id, number).await?;
    }
    drop(reader);

    let headers = content.envelope.headers.to_api();
    let is_fixed = nixie.frameworks.fixed_headers(&content);
    let fixed_headers =
        headers.iter().map(|header| &header.name).filter(|name| is_fixed(name)).cloned().collect();
    let business_key = business_key(nixie, &summary, &content);
    let (properties, decoder) = (content.envelope.properties.clone(), nixie.decoder.clone());
    let body = off_the_runtime(move || payload::view(&decoder, &content)).await;
    Ok(MessageDetail { summary, business_key, properties, headers, fixed_headers, body, history })
}

pub fn business_key(nixie: &Nixie, message: &Message, content: &Content) -> Option<Vec<String>> {
    let origin = nixie.origin(&message.captured_from(), message.origin.as_ref())?;
    let facts = nixie.frameworks.read(content, &message.queue);
    origin.business_values(&Text::of(content, &facts, &nixie.decoder), &facts)
}

#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// As it would be replayed.
    #[default]
    Bytes,
    /// Decoded, in UTF-8.
    Text,
    /// A framework's report as it was received, in place of the message inside it.
    Wrapped,
    /// A dump of its first bytes.
    Hex,
}

/// The number and the body of a revision; by default the current one.
pub async fn body(
    nixie: &Nixie,
    id: MessageId,
    number: Option<i64>,
    form: Form,
) -> Result<(i64, Vec<u8>)> {
    let mut reader = nixie.store.read().await?;
    let (number, content) = revision(&mut reader, id, number).await?;
    let no_text = || Error::Conflict("This body has no text. Ask for its bytes.".into());
    let body = match form {
        Form::Bytes => content.body,
        Form::Text => nixie.decoder.decode(&content).text.ok_or_else(no_text)?.into_owned().into(),
        Form::Hex => payload::in_hex(&content.body, payload::SHOWN_BYTES).text.into(),
        Form::Wrapped => reader.stored_body(id, number).await?,
    };
    Ok((number, body))
}

/// By default, from the original to the current revision.
pub async fn diff(
    nixie: &Nixie,
    id: MessageId,
    from: Option<i64>,
    to: Option<i64>,
) -> Result<Diff> {
    let mut reader = nixie.store.read().await?;
    let (from, old) = revision(&mut reader, id, from.or(Some(0))).await?;
    let (to, new) = revision(&mut reader, id, to).await?;
    drop(reader);
    let decoder = nixie.decoder.clone();
    Ok(off_the_runtime(move || payload::diff::between(&decoder, (from, &old), (to, &new))).await)
}

/// What the edit would change in the revision that it starts from. Nothing is saved.
pub async fn preview(nixie: &Nixie, id: MessageId, edit: &Edit) -> Result<Diff> {
    let (from, old) = revision(&mut nixie.store.read().await?, id, edit.revert_to).await?;
    let (new, decoder) = (edits::apply(nixie, edit, old.clone())?, nixie.decoder.clone());
    Ok(off_the_runtime(move || payload::diff::between(&decoder, (from, &old), (from + 1, &new)))
        .await)
}

/// What a repair needs in order to do to other messages what was done to this one.
pub async fn fixes(nixie: &Nixie, id: MessageId) -> Result<Vec<Fix>> {
    let mut reader = nixie.store.read().await?;
    let (_, old) = revision(&mut reader, id, Some(0)).await?;
    let (_, new) = revision(&mut reader, id, None).await?;
    drop(reader);
    let decoder = nixie.decoder.clone();
    off_the_runtime(move || repair::suggest(&old, &new, &decoder)).await.map_err(Error::Conflict)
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
