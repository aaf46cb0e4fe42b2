use axum::{Json, body::Bytes, extract::State};
use nixie_api::{Publishing, Receipts, ReceiptsTaken};

use super::{
    Shared,
    operations::reason,
    route::{Need, OPERATOR, Route, UNLIMITED_OPERATOR, VIEWER, get, post},
};
use crate::{Result, access::Caller, operations::publishing, proofs::receipts};

pub fn routes() -> Vec<Route> {
    vec![
        get("/publishing", VIEWER, show),
        // Whoever sees harm being done may stop it, even for others' origins.
        post("/publishing/stop", OPERATOR, stop),
        post("/publishing/resume", UNLIMITED_OPERATOR, resume),
        post("/receipts", Need::Receipts, take_receipts),
    ]
}

async fn show(State(nixie): Shared) -> Result<Json<Publishing>> {
    publishing::get(&nixie).await.map(Json)
}

async fn stop(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    body: Bytes,
) -> Result<Json<Publishing>> {
    publishing::stop(&nixie, &actor, reason(&body)?.as_deref()).await.map(Json)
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
