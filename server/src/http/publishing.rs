use axum::{
    Extension, Json,
    body::Bytes,
    extract::State,
    routing::{get, post},
};
use nixie_api::{Publishing, Receipts, ReceiptsTaken};

use super::{Routes, Shared, operations::reason, session::Actor};
use crate::{Result, operations::publishing, proofs::receipts};

pub const RECEIPTS: &str = "/receipts";

pub fn routes() -> Routes {
    Routes::new()
        .route("/publishing", get(show))
        .route("/publishing/stop", post(stop))
        .route("/publishing/resume", post(resume))
        .route(RECEIPTS, post(take_receipts))
}

async fn show(State(nixie): Shared) -> Result<Json<Publishing>> {
    publishing::get(&nixie).await.map(Json)
}

async fn stop(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    body: Bytes,
) -> Result<Json<Publishing>> {
    publishing::stop(&nixie, &actor, reason(&body)?.as_deref()).await.map(Json)
}

async fn resume(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
) -> Result<Json<Publishing>> {
    publishing::resume(&nixie, &actor).await.map(Json)
}

async fn take_receipts(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Json(named): Json<Receipts>,
) -> Result<Json<ReceiptsTaken>> {
    receipts::post(&nixie, &actor, &named).await.map(Json)
}
