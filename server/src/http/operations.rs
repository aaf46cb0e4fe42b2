use axum::{
    Json,
    extract::{Query, State},
};
use nixie_api::{
    Operation, OperationItem, OperationRequest, OperationState, Outcome, PaceChange, Page, Sample,
    Verdict,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Shared,
    gate::OwnOperation,
    media,
    paging::{Cursor, Limit, WhichPage},
    report,
    route::{OPERATOR, Route, VIEWER, get, patch, post},
    shapes::{Created, Why},
};
use crate::{Nixie, Result, access::Caller, operations, store::ItemFilter};

type Reply = Result<Json<Operation>>;

pub fn routes() -> Vec<Route> {
    vec![
        get("/operations", VIEWER, list, "List the operations, newest first"),
        get("/operations/{id}", VIEWER, show, "Get an operation, with its plan and progress"),
        get("/operations/{id}/samples", VIEWER, list_samples, "List the changes to its messages"),
        get(
            "/operations/{id}/items",
            VIEWER,
            list_items,
            "List its messages, each with its verdict and outcome",
        ),
        get("/operations/{id}/report", VIEWER, report::show, "Get its report")
            .giving(&[media::HTML]),
        post("/operations", OPERATOR, create, "Plan an operation"),
        patch("/operations/{id}", OPERATOR, change_pace, "Change its pace"),
        post("/operations/{id}/start", OPERATOR, start, "Start it, or ask for its approval"),
        post("/operations/{id}/approve", OPERATOR, approve, "Approve and start it"),
        post("/operations/{id}/cancel", OPERATOR, cancel, "Cancel it, before or during its run"),
        post("/operations/{id}/drop", OPERATOR, drop_plan, "Cancel it only if it has not started"),
        post("/operations/{id}/pause", OPERATOR, pause, "Pause it"),
        post("/operations/{id}/resume", OPERATOR, resume, "Resume it"),
    ]
}

fn reply(nixie: &Nixie, caller: &Caller, operation: Result<Operation>) -> Reply {
    Ok(Json(operations::shown_to(nixie, caller, operation?)))
}

async fn create(
    State(nixie): Shared,
    caller: Caller,
    Json(request): Json<OperationRequest>,
) -> Result<Created<Operation>> {
    operations::create(&nixie, &caller, request).await.map(Created)
}

async fn show(State(nixie): Shared, caller: Caller, OwnOperation(id): OwnOperation) -> Reply {
    reply(&nixie, &caller, operations::get(&nixie, id).await)
}

async fn start(
    State(nixie): Shared,
    caller: Caller,
    OwnOperation(id): OwnOperation,
    Why(reason): Why,
) -> Reply {
    reply(&nixie, &caller, operations::start(&nixie, &caller, id, reason.as_deref()).await)
}

async fn approve(
    State(nixie): Shared,
    caller: Caller,
    OwnOperation(id): OwnOperation,
    Why(reason): Why,
) -> Reply {
    reply(&nixie, &caller, operations::approve(&nixie, &caller, id, reason.as_deref()).await)
}

async fn cancel(
    State(nixie): Shared,
    caller: Caller,
    OwnOperation(id): OwnOperation,
    Why(reason): Why,
) -> Reply {
    reply(&nixie, &caller, operations::cancel(&nixie, &caller, id, reason.as_deref()).await)
}

async fn change_pace(
    State(nixie): Shared,
    caller: Caller,
    OwnOperation(id): OwnOperation,
    Json(change): Json<PaceChange>,
) -> Reply {
    reply(&nixie, &caller, operations::change_pace(&nixie, &caller, id, change).await)
}

async fn drop_plan(State(nixie): Shared, caller: Caller, OwnOperation(id): OwnOperation) -> Reply {
    reply(&nixie, &caller, operations::drop_plan(&nixie, &caller, id).await)
}

async fn pause(State(nixie): Shared, caller: Caller, OwnOperation(id): OwnOperation) -> Reply {
    reply(&nixie, &caller, operations::pause(&nixie, &caller, id).await)
}

async fn resume(State(nixie): Shared, caller: Caller, OwnOperation(id): OwnOperation) -> Reply {
    reply(&nixie, &caller, operations::resume(&nixie, &caller, id).await)
}

async fn list_samples(
    State(nixie): Shared,
    OwnOperation(id): OwnOperation,
    Query(WhichPage { limit, cursor }): Query<WhichPage>,
) -> Result<Json<Page<Sample>>> {
    operations::diffs::samples(&nixie, id, cursor.after(), limit.0).await.map(Json)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WhichOperations {
    state: Option<OperationState>,
    limit: Limit,
    cursor: Cursor,
}

async fn list(
    State(nixie): Shared,
    caller: Caller,
    Query(which): Query<WhichOperations>,
) -> Result<Json<Page<Operation>>> {
    operations::list(&nixie, &caller, which.state, which.cursor.before(), which.limit.0)
        .await
        .map(Json)
}

#[derive(Default, Deserialize, JsonSchema)]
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
    OwnOperation(id): OwnOperation,
    Query(WhichItems { verdict, outcome, line, failed_again, limit, cursor }): Query<WhichItems>,
) -> Result<Json<Page<OperationItem>>> {
    let filter =
        ItemFilter { verdict, outcome, line, only_failed_again: failed_again, only_edited: false };
    operations::items(&nixie, id, filter, cursor.after(), limit.0).await.map(Json)
}
