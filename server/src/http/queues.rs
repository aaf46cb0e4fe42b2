use axum::{
    Json,
    extract::{Path, State},
    response::NoContent,
};
use nixie_api::{Checkup, Discovery, Page, Queue, QueueId, Target};

use super::{
    Shared,
    route::{ADMIN, Route, UNLIMITED_OPERATOR, UNLIMITED_VIEWER, VIEWER, get, post},
};
use crate::{
    Result,
    access::Caller,
    capture::{self, discovery},
    doctor,
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/queues", VIEWER, list, "List the mirrored queues"),
        get("/discovery", UNLIMITED_VIEWER, discover, "List the brokers' dead-letter queues"),
        get("/doctor", UNLIMITED_VIEWER, examine, "Find where the brokers could lose messages"),
        post("/queues", ADMIN, start, "Start mirroring a queue"),
        post("/queues/{id}/stop", ADMIN, stop, "Stop mirroring a queue"),
        post("/queues/{id}/resume", UNLIMITED_OPERATOR, resume, "Let a stopped capture try again"),
    ]
}

async fn list(State(nixie): Shared, caller: Caller) -> Result<Json<Page<Queue>>> {
    Ok(Json(Page::whole(capture::queues_within(&nixie, &caller.sight.scope).await?)))
}

async fn resume(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Path(id): Path<QueueId>,
) -> Result<NoContent> {
    capture::resume(&nixie, &actor, id).await.map(|()| NoContent)
}

async fn discover(State(nixie): Shared) -> Result<Json<Discovery>> {
    discovery::discover(&nixie).await.map(Json)
}

async fn examine(State(nixie): Shared) -> Result<Json<Checkup>> {
    doctor::of_installation(&nixie).await.map(Json)
}

async fn start(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Json(queue): Json<Target>,
) -> Result<NoContent> {
    discovery::start(&nixie, &actor, &queue).await.map(|()| NoContent)
}

async fn stop(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Path(id): Path<QueueId>,
) -> Result<NoContent> {
    discovery::stop(&nixie, &actor, id).await.map(|()| NoContent)
}
