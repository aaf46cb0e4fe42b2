//! A database that is an earlier copy has forgotten what was sent since, and could send it again.

use nixie_api::{AuditAction, MessageState, OperationState, Retention, Timestamp};

use crate::{
    Result,
    access::{COMMAND_LINE_ACTOR, SYSTEM_ACTOR},
    now,
    operations::{self, publishing, words::messages},
    retention, rules,
    store::{NewAuditEntry, Store, Writer},
};

/// Call it before anything is sent. Returns what a person must know, if the database is a copy.
pub async fn notice(store: &Store) -> Result<Option<String>> {
    let mut writer = store.write().await?;
    let (identity, stored) = (writer.identity().await?, writer.installation().await?.identity);
    let warning = match stored.is_some_and(|stored| stored != identity) {
        true => Some(take_care(&mut writer, SYSTEM_ACTOR).await?),
        false => None,
    };
    writer.set_identity(&identity).await?;
    writer.commit().await?;
    Ok(warning)
}

/// For a copy that cannot be told from its original, such as a snapshot of a disk.
pub async fn declare(store: &Store) -> Result<String> {
    let mut writer = store.write().await?;
    let (warning, identity) =
        (take_care(&mut writer, COMMAND_LINE_ACTOR).await?, writer.identity().await?);
    writer.set_identity(&identity).await?;
    writer.commit().await?;
    Ok(warning)
}

async fn take_care(writer: &mut Writer, actor: &str) -> Result<String> {
    let last_captures =
        writer.queues(now()).await?.into_iter().filter_map(|queue| queue.last_captured_at);
    let last_known = last_captures.chain(writer.audit_head().await?.map(|head| head.at)).max();
    let counts = writer.origin_counts().await?;
    let unfinished: i64 = counts
        .iter()
        .filter(|one| MessageState::is_unfinished(one.state))
        .map(|one| one.count)
        .sum();
    let warning = format!(
        "The database was restored from a copy that knows of nothing after {}. The {} then open, replaying or in doubt, \
         up to #{}, may have been sent since, so a replay holds them. Messages captured since are not here.",
        last_known.as_ref().map_or("its creation".into(), Timestamp::to_string),
        messages(unfinished),
        writer.last_message_id().await?,
    );
    writer.record(NewAuditEntry::new(actor, AuditAction::RestoreDatabase, &warning), now()).await?;
    writer.mark_restored().await?;
    let mut ids = writer.ids_after(0).await?;
    while let Some(&last) = ids.last() {
        writer.mark_suspects(&ids).await?;
        ids = writer.ids_after(last).await?;
    }
    // The restore may be meant to undo just these.
    retention::change(writer, actor, Retention::default()).await?;
    operations::pause_all(writer, actor, "Paused when the database was restored.", |action| {
        !action.publishes()
    })
    .await?;
    rules::pause_all(writer, actor, "Paused when the database was restored.").await?;
    publishing::halt(writer, actor, Some(&warning)).await?;
    for state in [OperationState::Planned, OperationState::AwaitingApproval] {
        writer.expire_plans(state, now(), now()).await?;
    }
    // Someone may have signed out since.
    writer.delete_all_tickets().await?;
    Ok(warning)
}
