use axum::{
    Extension, Json,
    extract::{Path, State},
    http::StatusCode,
    routing::{get, post},
};
use nixie_api::{Page, Queue, QueueId};

use super::{Routes, Shared, session::Actor};
use crate::{Result, capture};

pub fn routes() -> Routes {
    Routes::new().route("/queues", get(list)).route("/queues/{id}/resume", post(resume))
}

async fn list(State(nixie): Shared) -> Result<Json<Page<Queue>>> {
    Ok(Json(Page { items: capture::queues(&nixie).await?, total: None, next: None }))
}

async fn resume(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<QueueId>,
) -> Result<StatusCode> {
    capture::resume(&nixie, &actor, id).await.map(|()| StatusCode::NO_CONTENT)
}
