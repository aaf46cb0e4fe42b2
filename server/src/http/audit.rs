use axum::{
    Extension, Json,
    body::Body,
    extract::{Path, Query, State},
    http::header,
    response::IntoResponse,
    routing::get,
};
use nixie_api::{AuditAction, AuditEntry, MessageId, OperationId, Page, Timestamp};
use serde::Deserialize;

use super::{
    Routes, Shared,
    paging::{Cursor, Limit},
    session::Actor,
};
use crate::{
    Nixie, Result,
    audit::{self, Format},
    store::AuditFilter,
};

pub fn routes() -> Routes {
    Routes::new().route("/audit", get(list)).route("/audit/export/{format}", get(export))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WhichEntries {
    actor: Option<String>,
    action: Option<AuditAction>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    message: Option<MessageId>,
    key: Option<String>,
    operation: Option<OperationId>,
    limit: Limit,
    cursor: Cursor,
}

impl WhichEntries {
    async fn filter(self, nixie: &Nixie) -> Result<AuditFilter> {
        let Self { actor, action, since, until, message, key, operation, .. } = self;
        let mut messages = message.map(|id| vec![id]);
        if let Some(key) = key {
            let mut with_key = audit::messages_with_key(nixie, &key).await?;
            with_key.retain(|id| message.is_none_or(|named| named == *id));
            messages = Some(with_key);
        }
        Ok(AuditFilter { actor, action, since, until, messages, operation_id: operation })
    }
}

async fn list(
    State(nixie): Shared,
    Query(which): Query<WhichEntries>,
) -> Result<Json<Page<AuditEntry>>> {
    let (before, Limit(limit)) = (which.cursor.before(), which.limit);
    audit::list(&nixie, &which.filter(&nixie).await?, before, limit).await.map(Json)
}

async fn export(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(format): Path<Format>,
    Query(which): Query<WhichEntries>,
) -> Result<impl IntoResponse> {
    let filter = which.filter(&nixie).await?;
    let kind = match format {
        Format::Csv => "text/csv; charset=utf-8",
        Format::Jsonl => "application/jsonl",
    };
    let name = format!("attachment; filename=\"audit.{format}\"");
    let entries = audit::export(nixie, &actor, filter, format).await?;
    Ok((
        [(header::CONTENT_TYPE, kind)],
        [(header::CONTENT_DISPOSITION, name)],
        Body::from_stream(entries),
    ))
}
