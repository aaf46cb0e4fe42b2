use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use nixie_api::{Page, Reason, Rule, RuleId, RuleSettings};

use super::{
    Shared,
    route::{Route, UNLIMITED_OPERATOR, UNLIMITED_VIEWER, delete, get, post, put},
};
use crate::{Result, access::Caller, rules};

pub fn routes() -> Vec<Route> {
    vec![
        get("/rules", UNLIMITED_VIEWER, list),
        post("/rules", UNLIMITED_OPERATOR, create),
        put("/rules/{id}", UNLIMITED_OPERATOR, change),
        delete("/rules/{id}", UNLIMITED_OPERATOR, remove),
        post("/rules/{id}/pause", UNLIMITED_OPERATOR, pause),
        post("/rules/{id}/resume", UNLIMITED_OPERATOR, resume),
    ]
}

async fn list(State(nixie): Shared) -> Result<Json<Page<Rule>>> {
    rules::list(&nixie).await.map(Page::whole).map(Json)
}

async fn create(
    State(nixie): Shared,
    caller: Caller,
    Json(settings): Json<RuleSettings>,
) -> Result<(StatusCode, Json<Rule>)> {
    Ok((StatusCode::CREATED, Json(rules::save(&nixie, &caller, None, settings).await?)))
}

async fn change(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<RuleId>,
    Json(settings): Json<RuleSettings>,
) -> Result<Json<Rule>> {
    rules::save(&nixie, &caller, Some(id), settings).await.map(Json)
}

async fn remove(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<RuleId>,
) -> Result<StatusCode> {
    rules::delete(&nixie, &caller.actor, id).await.map(|()| StatusCode::NO_CONTENT)
}

async fn pause(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<RuleId>,
    why: Option<Json<Reason>>,
) -> Result<Json<Rule>> {
    rules::pause(&nixie, &caller.actor, id, why.unwrap_or_default().reason.as_deref())
        .await
        .map(Json)
}

async fn resume(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<RuleId>,
) -> Result<Json<Rule>> {
    rules::resume(&nixie, &caller.actor, id).await.map(Json)
}
