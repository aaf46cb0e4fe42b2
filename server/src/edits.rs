//! Saves an edit as a new revision, beside the original.

use memchr::memmem;
use nixie_api::{AuditAction, Edit, MASK, Message, MessageId, MessageState};

use crate::{
    Error, Nixie, Result,
    capture::derive::edited_order_key,
    message::{Content, edit, state},
    now, reasons,
    store::{NewAuditEntry, NewRevision, Reader},
};

/// Returns the number of the current revision, which is the old one if nothing changed.
///
/// `based_on` is the revision that the editor saw. `bytes` replaces the body, text or not.
pub async fn save(
    nixie: &Nixie,
    actor: &str,
    id: MessageId,
    based_on: i64,
    edit: &Edit,
    bytes: Option<Vec<u8>>,
) -> Result<i64> {
    let note = reasons::for_audit(nixie, edit.note.as_deref())?;
    // Not under the writer, since reading a large body would hold up capture.
    let mut reader = nixie.store.read().await?;
    let message = editable(&mut reader, id, based_on).await?;
    let current =
        reader.content(id, based_on).await?.ok_or(Error::NotFound("revision", based_on))?;
    let base = match edit.revert_to {
        Some(number) => {
            reader.content(id, number).await?.ok_or(Error::NotFound("revision", number))?
        }
        None => current.clone(),
    };
    drop(reader);
    let mut content = apply(nixie, edit, base.clone())?;
    if let Some(bytes) = bytes {
        content.body = bytes;
    }
    if holds_more_masks(nixie, &content, &base) {
        return Err(Error::Invalid(format!(
            "The edit holds {MASK}, which would be sent in place of a secret. Edit the real body, not its masked view."
        )));
    }
    let origin = nixie.origin(&message.captured_from(), message.origin.as_ref());
    let is_new_body =
        content.body != current.body && (edit.revert_to.is_none() || edit.body.is_some());
    if let Some(origin) = origin.filter(|_| is_new_body) {
        origin.check_schema(&content, &nixie.decoder).map_err(Error::Invalid)?;
    }
    let changed = match (content.body != current.body, !content.has_headers_of(&current)) {
        (true, true) => "body and headers",
        (true, false) => "body",
        (false, true) => "headers",
        (false, false) => return Ok(based_on),
    };

    let mut masker = nixie.mask.masker();
    for side in [&current, &content] {
        masker.learn(&nixie.decoder.show(side));
    }
    let note = note.as_deref().map(|note| masker.covered(note));
    let (number, at, note) = (based_on + 1, now(), note.as_deref());
    let revision =
        NewRevision { message_id: id, number, content: &content, actor: Some(actor), note, at };
    let order_key =
        edited_order_key(nixie, &message.captured_from(), message.origin.as_ref(), &content);
    let mut writer = nixie.store.write().await?;
    editable(&mut writer, id, based_on).await?;
    writer.insert_revisions(&[revision]).await?;
    if let Some(key) = order_key {
        writer.set_order_keys(&[(id, key)]).await?;
    }
    let summary = format!("Edited the {changed}, as revision {number}");
    let entry = NewAuditEntry::new(actor, AuditAction::Edit, summary);
    writer
        .record(
            NewAuditEntry { reason: note, message_id: Some(id), revision: Some(number), ..entry },
            at,
        )
        .await?;
    writer.commit().await?;
    Ok(number)
}

async fn editable(reader: &mut Reader, id: MessageId, based_on: i64) -> Result<Message> {
    let message = reader.message(id).await?.ok_or(Error::NotFound("message", id))?;
    if message.revision != based_on {
        let editor = reader
            .edits(id)
            .await?
            .pop()
            .filter(|edit| edit.number == message.revision)
            .map(|edit| format!(" by {}", edit.actor));
        return Err(Error::Stale(format!(
            "The message is now at revision {}{}, not {based_on}. Nothing was saved: look at that \
             revision, then make your change again.",
            message.revision,
            editor.unwrap_or_default(),
        )));
    }
    if message.state != MessageState::Open {
        let state = state::in_words(message.state);
        return Err(Error::Conflict(format!(
            "Only an open message can be edited, and this one is {state}."
        )));
    }
    Ok(message)
}

pub fn apply(nixie: &Nixie, edit: &Edit, mut content: Content) -> Result<Content> {
    let before = content.clone();
    if let Some(text) = &edit.body {
        let decoded = nixie.decoder.decode(&before);
        // Compressing it again would give other bytes for the same text.
        if decoded.text.as_deref() != Some(text) {
            content.body = decoded.encode(text).map_err(Error::Invalid)?;
        }
    }
    edit::apply_to_headers(&mut content, edit, nixie.frameworks.fixed_headers(&before))
        .map_err(Error::Invalid)?;
    Ok(content)
}

/// Whether someone has copied the masked view back into the message.
pub fn holds_more_masks(nixie: &Nixie, new: &Content, old: &Content) -> bool {
    let count = |content: &Content| {
        let text = nixie.decoder.decode(content).into_lossy_text();
        let escaped = text.matches(r"\u2022\u2022\u2022\u2022").count();
        text.matches(MASK).count()
            + escaped
            + memmem::find_iter(&content.envelope.encode(), MASK).count()
    };
    let in_new = count(new);
    in_new > 0 && in_new > count(old)
}
