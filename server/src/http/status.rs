//! The installation's status, once or as server-sent events.
//!
//! The events come from polling the database, so they tell of every replica's work.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Extension, Json,
    extract::{Query, State},
    http::HeaderMap,
    response::{IntoResponse, Response, Sse, sse::Event},
};
use futures_util::{StreamExt, stream};
use nixie_api::{Overview, Status};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{
    Shared,
    gate::Gate,
    media,
    route::{Route, VIEWER, get},
};
use crate::{Result, access::Caller, status, store::Sight};

const POLL: Duration = Duration::from_millis(100);
/// An equal status is sent again this often, so that a client can tell a silent connection.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A reading stands for this many times as long as it took, up to a heartbeat.
const POLLING_SHARE: u32 = 20;

/// One reading serves every client who sees the same. Each is kept with when it goes stale.
#[derive(Default)]
pub struct Watcher(Mutex<HashMap<Sight, (Instant, Arc<Status>)>>);

pub fn routes() -> Vec<Route> {
    vec![
        get("/status", VIEWER, show, "Get the installation's status"),
        get("/events", VIEWER, events, "Follow the status, as server-sent events")
            .giving(&[media::EVENTS]),
        get("/overview", VIEWER, overview, "Count arrivals and outcomes over time"),
    ]
}

pub fn watcher() -> Extension<Arc<Watcher>> {
    Extension(Arc::default())
}

async fn read(Gate { nixie, settings }: &Gate, sight: &Sight) -> Result<Status> {
    Ok(Status { name: settings.name.clone(), ..status::read(nixie, sight).await? })
}

impl Watcher {
    async fn recent(&self, gate: &Gate, sight: &Sight) -> Result<Arc<Status>> {
        let (mut readings, began) = (self.0.lock().await, Instant::now());
        readings.retain(|_, (stale_at, _)| *stale_at > began);
        if let Some((_, status)) = readings.get(sight) {
            return Ok(status.clone());
        }
        let status = Arc::new(read(gate, sight).await?);
        let term = (began.elapsed() * POLLING_SHARE).clamp(POLL / 2, HEARTBEAT);
        readings.insert(sight.clone(), (Instant::now() + term, status.clone()));
        Ok(status)
    }

    /// `None` on shutdown, or if the database fails.
    async fn next(
        &self,
        gate: &Gate,
        sight: &Sight,
        sent: Option<Arc<Status>>,
    ) -> Option<Arc<Status>> {
        let began = Instant::now();
        while sent.is_none() || gate.nixie.rest(POLL).await {
            let status = self.recent(gate, sight).await.ok()?;
            if sent.as_ref() != Some(&status) || began.elapsed() > HEARTBEAT {
                return Some(status);
            }
        }
        None
    }
}

async fn show(Extension(gate): Extension<Gate>, caller: Caller) -> Result<Json<Status>> {
    read(&gate, &caller.sight).await.map(Json)
}

/// It ends when the caller's rights change, or a new origin comes within them. A client then asks again.
async fn events(
    Extension(gate): Extension<Gate>,
    Extension(watcher): Extension<Arc<Watcher>>,
    caller: Caller,
    headers: HeaderMap,
) -> Response {
    let sight = if caller.is_limited() { caller.sight.clone() } else { Sight::default() };
    let changed = gate.clone().changes(headers, caller);
    let statuses =
        stream::unfold((gate, watcher, sight, None), async |(gate, watcher, sight, sent)| {
            let status = watcher.next(&gate, &sight, sent).await?;
            Some((Event::default().json_data(&*status), (gate, watcher, sight, Some(status))))
        });
    // nginx would hold the events back until its buffer is full.
    ([("x-accel-buffering", "no")], Sse::new(statuses.take_until(changed))).into_response()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Span {
    /// 24 by default, and 2,160 at most.
    hours: Option<i64>,
}

async fn overview(
    State(nixie): Shared,
    caller: Caller,
    Query(Span { hours }): Query<Span>,
) -> Result<Json<Overview>> {
    status::overview(&nixie, &caller.sight.scope, hours.unwrap_or(24)).await.map(Json)
}
