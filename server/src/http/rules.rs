use axum::{
    Json,
    extract::{Path, State},
    response::NoContent,
};
use nixie_api::{Page, Rule, RuleId, RuleSettings};

use super::{
    Shared,
    route::{Route, UNLIMITED_OPERATOR, UNLIMITED_VIEWER, delete, get, post, put},
    shapes::{Created, Why},
};
use crate::{Result, access::Caller, rules};

pub fn routes() -> Vec<Route> {
    vec![
        get("/rules", UNLIMITED_VIEWER, list, "List the rules"),
        post("/rules", UNLIMITED_OPERATOR, create, "Make a rule"),
        put("/rules/{id}", UNLIMITED_OPERATOR, change, "Change a rule"),
        delete("/rules/{id}", UNLIMITED_OPERATOR, remove, "Delete a rule"),
        post("/rules/{id}/pause", UNLIMITED_OPERATOR, pause, "Pause a rule"),
        post("/rules/{id}/resume", UNLIMITED_OPERATOR, resume, "Resume a rule"),
    ]
}

async fn list(State(nixie): Shared) -> Result<Json<Page<Rule>>> {
    rules::list(&nixie).await.map(Page::whole).map(Json)
}

async fn create(
    State(nixie): Shared,
    caller: Caller,
    Json(settings): Json<RuleSettings>,
) -> Result<Created<Rule>> {
    rules::save(&nixie, &caller, None, settings).await.map(Created)
}

async fn change(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<RuleId>,
    Json(settings): Json<RuleSettings>,
) -> Result<Json<Rule>> {
    rules::save(&nixie, &caller, Some(id), settings).await.map(Json)
}

async fn remove(State(nixie): Shared, caller: Caller, Path(id): Path<RuleId>) -> Result<NoContent> {
    rules::delete(&nixie, &caller.actor, id).await.map(|()| NoContent)
}

async fn pause(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<RuleId>,
    Why(reason): Why,
) -> Result<Json<Rule>> {
    rules::pause(&nixie, &caller.actor, id, reason.as_deref()).await.map(Json)
}

async fn resume(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<RuleId>,
) -> Result<Json<Rule>> {
    rules::resume(&nixie, &caller.actor, id).await.map(Json)
}
