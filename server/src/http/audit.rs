use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    http::header,
    response::{IntoResponse, Response},
};
use nixie_api::{AuditAction, AuditEntry, AuditHead, MessageId, OperationId, Page, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Shared, media,
    paging::{Cursor, Limit},
    route::{Route, UNLIMITED_VIEWER, VIEWER, get},
};
use crate::{
    Nixie, Result,
    access::Caller,
    audit::{self, Format},
    inspect,
    store::{AuditFilter, Sight},
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/audit", VIEWER, list, "List the audit, newest first"),
        get("/audit/export/{format}", VIEWER, export, "Export the audit as a file")
            .giving(&[media::JSON_LINES, media::CSV]),
        get("/audit/head", UNLIMITED_VIEWER, head, "Get the newest audit entry's hash"),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WhichEntries {
    actor: Option<String>,
    action: Option<AuditAction>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    message: Option<MessageId>,
    /// A message id, or parts of a business key separated by `·`.
    key: Option<String>,
    operation: Option<OperationId>,
    limit: Limit,
    cursor: Cursor,
}

impl WhichEntries {
    async fn filter(self, nixie: &Nixie, sight: Sight) -> Result<AuditFilter> {
        let Self { actor, action, since, until, message, key, operation, .. } = self;
        if let Some(id) = message {
            inspect::check_within(nixie, &sight.scope, id).await?;
        }
        let mut messages = message.map(|id| vec![id]);
        if let Some(key) = key {
            let mut with_key = audit::messages_with_key(nixie, &sight.scope, &key).await?;
            with_key.retain(|id| message.is_none_or(|named| named == *id));
            messages = Some(with_key);
        }
        Ok(AuditFilter { sight, actor, action, since, until, messages, operation_id: operation })
    }
}

async fn list(
    State(nixie): Shared,
    Caller { sight, .. }: Caller,
    Query(which): Query<WhichEntries>,
) -> Result<Json<Page<AuditEntry>>> {
    let (before, Limit(limit)) = (which.cursor.before(), which.limit);
    audit::list(&nixie, &which.filter(&nixie, sight).await?, before, limit).await.map(Json)
}

async fn export(
    State(nixie): Shared,
    Caller { actor, sight, .. }: Caller,
    Path(format): Path<Format>,
    Query(which): Query<WhichEntries>,
) -> Result<Response> {
    let filter = which.filter(&nixie, sight).await?;
    let kind = match format {
        Format::Csv => media::CSV,
        Format::Jsonl => media::JSON_LINES,
    };
    let name = format!("attachment; filename=\"audit.{format}\"");
    let entries = audit::export(nixie, &actor, filter, format).await?;
    Ok((
        [(header::CONTENT_TYPE, kind)],
        [(header::CONTENT_DISPOSITION, name)],
        Body::from_stream(entries),
    )
        .into_response())
}

async fn head(State(nixie): Shared) -> Result<Json<AuditHead>> {
    audit::head(&nixie.store).await.map(Json)
}
