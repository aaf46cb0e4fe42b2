use axum::{
    Json,
    extract::{Path, Query, State},
    response::NoContent,
};
use nixie_api::{
    Discrepancies, Discrepancy, DiscrepancyDetail, DiscrepancyId, DiscrepancyKind,
    DiscrepancyState, Note, Page, Reconciliation, RepairOffer, Run, RunRequest,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Shared,
    paging::{Cursor, Limit},
    route::{Route, UNLIMITED_OPERATOR, UNLIMITED_VIEWER, get, post, put},
};
use crate::{
    Error, Result,
    access::Caller,
    reconcile::{self, ledger, repair},
    store::{BATCH, DiscrepancyFilter},
};

/// A row belongs to no origin, so none of this is for a user who is limited to some.
pub fn routes() -> Vec<Route> {
    vec![
        get("/reconciliations", UNLIMITED_VIEWER, list, "List the reconciliations"),
        post("/reconciliations/{name}/run", UNLIMITED_OPERATOR, run, "Ask for a run"),
        get("/runs", UNLIMITED_VIEWER, runs, "List the runs, newest first"),
        get("/discrepancies", UNLIMITED_VIEWER, discrepancies, "List the ledger, newest first"),
        get(
            "/discrepancies/{id}",
            UNLIMITED_VIEWER,
            show,
            "Get a discrepancy, with its dead letters",
        ),
        put("/discrepancies/{id}", UNLIMITED_OPERATOR, annotate, "Set a discrepancy's note"),
        post("/discrepancies/{id}/reopen", UNLIMITED_OPERATOR, reopen, "Undo a dismissal"),
        post("/discrepancies/dismiss", UNLIMITED_OPERATOR, dismiss, "Dismiss discrepancies"),
        post(
            "/discrepancies/repair",
            UNLIMITED_OPERATOR,
            repair,
            "Find or build the messages that would repair them",
        ),
    ]
}

async fn list(State(nixie): Shared) -> Result<Json<Page<Reconciliation>>> {
    reconcile::list(&nixie).await.map(Page::whole).map(Json)
}

async fn run(
    State(nixie): Shared,
    caller: Caller,
    Path(name): Path<String>,
    request: Option<Json<RunRequest>>,
) -> Result<Json<Run>> {
    reconcile::request_run(&nixie, &caller.actor, &name, request.unwrap_or_default().0)
        .await
        .map(Json)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WhichRuns {
    reconciliation: Option<String>,
    limit: Limit,
    cursor: Cursor,
}

async fn runs(State(nixie): Shared, Query(which): Query<WhichRuns>) -> Result<Json<Page<Run>>> {
    reconcile::runs(&nixie, which.reconciliation.as_deref(), which.cursor.before(), which.limit.0)
        .await
        .map(Json)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WhichDiscrepancies {
    state: Option<DiscrepancyState>,
    reconciliation: Option<String>,
    kind: Option<DiscrepancyKind>,
    key: Option<String>,
    limit: Limit,
    cursor: Cursor,
}

async fn discrepancies(
    State(nixie): Shared,
    Query(which): Query<WhichDiscrepancies>,
) -> Result<Json<Page<Discrepancy>>> {
    let filter = DiscrepancyFilter {
        state: which.state.unwrap_or(DiscrepancyState::Open),
        reconciliation: which.reconciliation.as_deref(),
        kind: which.kind,
        key: which.key.as_deref().map(str::trim),
    };
    ledger::list(&nixie, filter, which.cursor.before(), which.limit.0).await.map(Json)
}

async fn show(
    State(nixie): Shared,
    Path(id): Path<DiscrepancyId>,
) -> Result<Json<DiscrepancyDetail>> {
    ledger::detail(&nixie, id).await.map(Json)
}

async fn annotate(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<DiscrepancyId>,
    Json(Note { note }): Json<Note>,
) -> Result<NoContent> {
    ledger::annotate(&nixie, &caller.actor, id, &note).await.map(|()| NoContent)
}

async fn reopen(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<DiscrepancyId>,
) -> Result<NoContent> {
    ledger::reopen(&nixie, &caller.actor, id).await.map(|()| NoContent)
}

async fn dismiss(
    State(nixie): Shared,
    caller: Caller,
    Json(request): Json<Discrepancies>,
) -> Result<NoContent> {
    ledger::dismiss(&nixie, &caller.actor, ids(&request)?, request.reason.as_deref())
        .await
        .map(|()| NoContent)
}

async fn repair(
    State(nixie): Shared,
    caller: Caller,
    Json(request): Json<Discrepancies>,
) -> Result<Json<RepairOffer>> {
    repair::by_hand(&nixie, &caller.actor, ids(&request)?).await.map(Json)
}

fn ids(Discrepancies { ids, .. }: &Discrepancies) -> Result<&[DiscrepancyId]> {
    match ids.len() {
        1..=BATCH => Ok(ids),
        _ => Err(Error::Invalid(format!("`ids` takes 1 to {BATCH} ids."))),
    }
}
