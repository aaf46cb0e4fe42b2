use axum::{Json, extract::State};
use nixie_api::Retention;

use super::{
    Shared,
    route::{ADMIN, Route, VIEWER, get, put},
};
use crate::{Result, access::Caller, retention};

pub fn routes() -> Vec<Route> {
    vec![
        get("/retention", VIEWER, show, "Tell how long closed messages are kept"),
        put("/retention", ADMIN, set, "Set how long closed messages are kept"),
    ]
}

async fn show(State(nixie): Shared) -> Result<Json<Retention>> {
    retention::get(&nixie).await.map(Json)
}

async fn set(
    State(nixie): Shared,
    caller: Caller,
    Json(retention): Json<Retention>,
) -> Result<Json<Retention>> {
    retention::set(&nixie, &caller.actor, retention).await.map(Json)
}
