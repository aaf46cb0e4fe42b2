use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use nixie_api::{Discovery, Page, Queue, QueueId, Target};

use super::{
    Shared,
    route::{ADMIN, Route, UNLIMITED_OPERATOR, UNLIMITED_VIEWER, VIEWER, get, post},
};
use crate::{
    Result,
    access::Caller,
    capture::{self, discovery},
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/queues", VIEWER, list),
        get("/discovery", UNLIMITED_VIEWER, discover),
        post("/queues", ADMIN, start),
        post("/queues/{id}/stop", ADMIN, stop),
        post("/queues/{id}/resume", UNLIMITED_OPERATOR, resume),
    ]
}

async fn list(State(nixie): Shared, caller: Caller) -> Result<Json<Page<Queue>>> {
    Ok(Json(Page::whole(capture::queues_within(&nixie, &caller.sight.scope).await?)))
}

async fn resume(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Path(id): Path<QueueId>,
) -> Result<StatusCode> {
    capture::resume(&nixie, &actor, id).await.map(|()| StatusCode::NO_CONTENT)
}

async fn discover(State(nixie): Shared) -> Result<Json<Discovery>> {
    discovery::discover(&nixie).await.map(Json)
}

async fn start(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Json(queue): Json<Target>,
) -> Result<StatusCode> {
    discovery::start(&nixie, &actor, &queue).await.map(|()| StatusCode::NO_CONTENT)
}

async fn stop(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Path(id): Path<QueueId>,
) -> Result<StatusCode> {
    discovery::stop(&nixie, &actor, id).await.map(|()| StatusCode::NO_CONTENT)
}
