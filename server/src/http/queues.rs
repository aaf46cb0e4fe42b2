use axum::{
    Extension, Json,
    extract::{Path, State},
    http::StatusCode,
    routing::{get, post},
};
use nixie_api::{Discovery, Page, Queue, QueueId, Target};

use super::{Routes, Shared, session::Actor};
use crate::{
    Result,
    capture::{self, discovery},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/discovery", get(discover))
        .route("/queues", get(list).post(start))
        .route("/queues/{id}/stop", post(stop))
        .route("/queues/{id}/resume", post(resume))
}

async fn list(State(nixie): Shared) -> Result<Json<Page<Queue>>> {
    Ok(Json(Page::whole(capture::queues(&nixie).await?)))
}

async fn resume(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<QueueId>,
) -> Result<StatusCode> {
    capture::resume(&nixie, &actor, id).await.map(|()| StatusCode::NO_CONTENT)
}

async fn discover(State(nixie): Shared) -> Result<Json<Discovery>> {
    discovery::discover(&nixie).await.map(Json)
}

async fn start(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Json(queue): Json<Target>,
) -> Result<StatusCode> {
    discovery::start(&nixie, &actor, &queue).await.map(|()| StatusCode::NO_CONTENT)
}

async fn stop(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<QueueId>,
) -> Result<StatusCode> {
    discovery::stop(&nixie, &actor, id).await.map(|()| StatusCode::NO_CONTENT)
}
