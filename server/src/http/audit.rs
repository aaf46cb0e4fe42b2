use axum::{
    Json,
    extract::{Query, State},
    routing::get,
};
use nixie_api::{AuditAction, AuditEntry, MessageId, OperationId, Page};
use serde::Deserialize;

use super::{
    Routes, Shared,
    paging::{Cursor, Limit},
};
use crate::{Result, store::AuditFilter};

pub fn routes() -> Routes {
    Routes::new().route("/audit", get(list))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WhichEntries {
    actor: Option<String>,
    action: Option<AuditAction>,
    message: Option<MessageId>,
    operation: Option<OperationId>,
    limit: Limit,
    cursor: Cursor,
}

async fn list(
    State(nixie): Shared,
    Query(which): Query<WhichEntries>,
) -> Result<Json<Page<AuditEntry>>> {
    let WhichEntries { actor, action, message, operation, limit: Limit(limit), cursor } = which;
    let filter = AuditFilter { actor, action, message_id: message, operation_id: operation };
    let entries = nixie.store.read().await?.audit(&filter, cursor.before(), limit + 1).await?;
    Ok(Json(Page::cut(entries, limit, |entry| entry.id)))
}
