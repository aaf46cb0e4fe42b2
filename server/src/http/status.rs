//! The installation's status, once or as server-sent events.
//!
//! The events come from polling the database, so they tell of every replica's work.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Extension, Json,
    extract::{Query, State},
    http::HeaderMap,
    response::{IntoResponse, Sse, sse::Event},
    routing::get,
};
use futures_util::{StreamExt, stream};
use nixie_api::{Overview, Status};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Routes, Shared, session::Gate};
use crate::{Nixie, Result, status};

const POLL: Duration = Duration::from_millis(100);
/// An equal status is sent again this often, so that a client can tell a silent connection.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A reading stands for this many times as long as it took, up to a heartbeat.
const POLLING_SHARE: u32 = 20;

/// One reading serves every client.
struct Watcher {
    name: Option<String>,
    gate: Gate,
    /// With when it goes stale.
    last: Mutex<Option<(Instant, Arc<Status>)>>,
}

pub fn routes(name: Option<String>, gate: Gate) -> Routes {
    Routes::new()
        .route("/status", get(show))
        .route("/events", get(events))
        .layer(Extension(Arc::new(Watcher { name, gate, last: Mutex::default() })))
        .route("/overview", get(overview))
}

impl Watcher {
    async fn read(&self, nixie: &Nixie) -> Result<Status> {
        Ok(Status { name: self.name.clone(), ..status::read(nixie).await? })
    }

    async fn recent(&self, nixie: &Nixie) -> Result<Arc<Status>> {
        let (mut last, began) = (self.last.lock().await, Instant::now());
        if let Some((_, status)) = last.as_ref().filter(|(stale_at, _)| *stale_at > began) {
            return Ok(status.clone());
        }
        let status = Arc::new(self.read(nixie).await?);
        let term = (began.elapsed() * POLLING_SHARE).clamp(POLL / 2, HEARTBEAT);
        Ok(last.insert((Instant::now() + term, status)).1.clone())
    }

    /// `None` on shutdown, or if the database fails.
    async fn next(&self, nixie: &Nixie, sent: Option<Arc<Status>>) -> Option<Arc<Status>> {
        let began = Instant::now();
        while sent.is_none() || nixie.rest(POLL).await {
            let status = self.recent(nixie).await.ok()?;
            if sent.as_ref() != Some(&status) || began.elapsed() > HEARTBEAT {
                return Some(status);
            }
        }
        None
    }
}

async fn show(
    State(nixie): Shared,
    Extension(watcher): Extension<Arc<Watcher>>,
) -> Result<Json<Status>> {
    watcher.read(&nixie).await.map(Json)
}

async fn events(
    State(nixie): Shared,
    Extension(watcher): Extension<Arc<Watcher>>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let signed_out = watcher.gate.clone().signed_out(headers);
    let statuses = stream::unfold((nixie, watcher, None), async |(nixie, watcher, sent)| {
        let status = watcher.next(&nixie, sent).await?;
        Some((Event::default().json_data(&*status), (nixie, watcher, Some(status))))
    });
    // nginx would hold the events back until its buffer is full.
    ([("x-accel-buffering", "no")], Sse::new(statuses.take_until(signed_out)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Span {
    hours: Option<i64>,
}

async fn overview(
    State(nixie): Shared,
    Query(Span { hours }): Query<Span>,
) -> Result<Json<Overview>> {
    status::overview(&nixie, hours.unwrap_or(24)).await.map(Json)
}
