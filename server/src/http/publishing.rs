use axum::{Json, extract::State};
use nixie_api::{Publishing, Receipts, ReceiptsTaken};

use super::{
    Shared,
    route::{Need, OPERATOR, Route, UNLIMITED_OPERATOR, VIEWER, get, post},
    shapes::Why,
};
use crate::{Result, access::Caller, operations::publishing, proofs::receipts};

pub fn routes() -> Vec<Route> {
    vec![
        get("/publishing", VIEWER, show, "Tell whether publishing is stopped"),
        // Whoever sees harm being done may stop it, even for others' origins.
        post("/publishing/stop", OPERATOR, stop, "Stop all publishing"),
        post("/publishing/resume", UNLIMITED_OPERATOR, resume, "Resume publishing"),
        post("/receipts", Need::Receipts, take_receipts, "Say that replays were processed"),
    ]
}

async fn show(State(nixie): Shared) -> Result<Json<Publishing>> {
    publishing::get(&nixie).await.map(Json)
}

async fn stop(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Why(reason): Why,
) -> Result<Json<Publishing>> {
    publishing::stop(&nixie, &actor, reason.as_deref()).await.map(Json)
}

async fn resume(State(nixie): Shared, Caller { actor, .. }: Caller) -> Result<Json<Publishing>> {
    publishing::resume(&nixie, &actor).await.map(Json)
}

async fn take_receipts(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Json(named): Json<Receipts>,
) -> Result<Json<ReceiptsTaken>> {
    receipts::post(&nixie, &actor, &named).await.map(Json)
}
