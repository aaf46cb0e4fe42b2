use axum::{
    Extension, Json,
    body::Bytes,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::{get, post},
};
use nixie_api::{
    Operation, OperationId, OperationItem, OperationRequest, OperationState, Outcome, Page,
    StartRequest, Verdict,
};
use serde::Deserialize;

use super::{
    Routes, Shared,
    paging::{Cursor, Limit},
    session::Actor,
};
use crate::{Error, Result, operations, store::ItemFilter};

type Reply = Result<Json<Operation>>;
type Id = Path<OperationId>;

pub fn routes() -> Routes {
    Routes::new()
        .route("/operations", get(list).post(create))
        .route("/operations/{id}", get(show))
        .route("/operations/{id}/items", get(list_items))
        .route("/operations/{id}/start", post(start))
        .route("/operations/{id}/cancel", post(cancel))
        .route("/operations/{id}/pause", post(pause))
        .route("/operations/{id}/resume", post(resume))
}

async fn create(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Json(request): Json<OperationRequest>,
) -> Result<(StatusCode, Json<Operation>)> {
    Ok((StatusCode::CREATED, Json(operations::create(&nixie, &actor, request).await?)))
}

async fn show(State(nixie): Shared, Path(id): Id) -> Reply {
    operations::get(&nixie, id).await.map(Json)
}

async fn start(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Id,
    body: Bytes,
) -> Reply {
    let request = match body.is_empty() {
        true => StartRequest::default(),
        false => Json::from_bytes(&body).map_err(|mistake| Error::Invalid(mistake.body_text()))?.0,
    };
    operations::start(&nixie, &actor, id, request.reason.as_deref()).await.map(Json)
}

async fn cancel(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Id,
) -> Reply {
    operations::cancel(&nixie, &actor, id).await.map(Json)
}

async fn pause(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Id,
) -> Reply {
    operations::pause(&nixie, &actor, id).await.map(Json)
}

async fn resume(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Id,
) -> Reply {
    operations::resume(&nixie, &actor, id).await.map(Json)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WhichOperations {
    state: Option<OperationState>,
    limit: Limit,
    cursor: Cursor,
}

async fn list(
    State(nixie): Shared,
    Query(which): Query<WhichOperations>,
) -> Result<Json<Page<Operation>>> {
    operations::list(&nixie, which.state, which.cursor.before(), which.limit.0).await.map(Json)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WhichItems {
    verdict: Option<Verdict>,
    outcome: Option<Outcome>,
    limit: Limit,
    cursor: Cursor,
}

async fn list_items(
    State(nixie): Shared,
    Path(id): Id,
    Query(WhichItems { verdict, outcome, limit, cursor }): Query<WhichItems>,
) -> Result<Json<Page<OperationItem>>> {
    operations::items(&nixie, id, ItemFilter { verdict, outcome }, cursor.after(), limit.0)
        .await
        .map(Json)
}
