use axum::{
    Extension, Json,
    body::Bytes,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::{get, post},
};
use nixie_api::{
    Operation, OperationId, OperationItem, OperationRequest, OperationState, Outcome, PaceChange,
    Page, Reason, Sample, Verdict,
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
        .route("/operations/{id}", get(show).patch(change_pace))
        .route("/operations/{id}/samples", get(list_samples))
        .route("/operations/{id}/items", get(list_items))
        .route("/operations/{id}/start", post(start))
        .route("/operations/{id}/cancel", post(cancel))
        .route("/operations/{id}/drop", post(drop_plan))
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
    operations::start(&nixie, &actor, id, reason(&body)?.as_deref()).await.map(Json)
}

/// From a body that may be left out.
pub fn reason(body: &[u8]) -> Result<Option<String>> {
    match Json::from_bytes(body) {
        _ if body.is_empty() => Ok(None),
        Ok(Json(Reason { reason })) => Ok(reason),
        Err(mistake) => Err(Error::Invalid(mistake.body_text())),
    }
}

async fn change_pace(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Id,
    Json(change): Json<PaceChange>,
) -> Reply {
    operations::change_pace(&nixie, &actor, id, change).await.map(Json)
}

async fn list_samples(State(nixie): Shared, Path(id): Id) -> Result<Json<Page<Sample>>> {
    operations::repair::samples(&nixie, id).await.map(Page::whole).map(Json)
}

async fn cancel(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Id,
) -> Reply {
    operations::cancel(&nixie, &actor, id).await.map(Json)
}

async fn drop_plan(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Id,
) -> Reply {
    operations::drop_plan(&nixie, &actor, id).await.map(Json)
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
    line: Option<i64>,
    failed_again: bool,
    limit: Limit,
    cursor: Cursor,
}

async fn list_items(
    State(nixie): Shared,
    Path(id): Id,
    Query(WhichItems { verdict, outcome, line, failed_again, limit, cursor }): Query<WhichItems>,
) -> Result<Json<Page<OperationItem>>> {
    operations::items(
        &nixie,
        id,
        ItemFilter { verdict, outcome, line, only_failed_again: failed_again },
        cursor.after(),
        limit.0,
    )
    .await
    .map(Json)
}
