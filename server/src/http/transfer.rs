//! Exports and imports.

use axum::{
    Json,
    body::Body,
    extract::{Query, State},
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::TryStreamExt;
use nixie_api::Imported;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{
    Shared, media,
    route::{ADMIN, Route, VIEWER, get, post},
};
use crate::{
    Result,
    access::Caller,
    transfer::{self, MAX_FILE_BYTES, Place},
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/export", VIEWER, export, "Export a search's matches, as a line of `Exported` each")
            .giving(&[media::JSON_LINES]),
        post("/import", ADMIN, import, "Import an export, or RabbitMQ's \"Get messages\"")
            .taking(MAX_FILE_BYTES),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WhichExport {
    /// In the search language. An empty one matches every message.
    q: String,
    /// Gives the real bytes, which takes the role operator.
    unmasked: bool,
    /// For the audit.
    reason: Option<String>,
}

async fn export(
    State(nixie): Shared,
    caller: Caller,
    Query(WhichExport { q, unmasked, reason }): Query<WhichExport>,
) -> Result<Response> {
    let lines = transfer::export(nixie, &caller, &q, unmasked, reason.as_deref()).await?;
    let headers = [
        (header::CONTENT_TYPE, media::JSON_LINES),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"messages.jsonl\""),
    ];
    Ok((headers, Body::from_stream(lines)).into_response())
}

async fn import(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Query(place): Query<Place>,
    file: Body,
) -> Result<Json<Imported>> {
    let chunks = file.into_data_stream().map_err(std::io::Error::other);
    transfer::import(nixie, actor, place, SyncIoBridge::new(StreamReader::new(chunks)))
        .await
        .map(Json)
}
