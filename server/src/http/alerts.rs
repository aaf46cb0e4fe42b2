use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use nixie_api::{Alert, Destination, Page};

use super::{
    Shared,
    paging::WhichPage,
    route::{ADMIN, Route, UNLIMITED_VIEWER, get, post},
};
use crate::{Result, access::Caller, alerts};

pub fn routes() -> Vec<Route> {
    vec![
        get("/alerts", UNLIMITED_VIEWER, list),
        get("/destinations", UNLIMITED_VIEWER, destinations),
        post("/destinations/{name}/test", ADMIN, send_test),
    ]
}

async fn list(State(nixie): Shared, Query(page): Query<WhichPage>) -> Result<Json<Page<Alert>>> {
    alerts::list(&nixie, page.cursor.before(), page.limit.0).await.map(Json)
}

async fn destinations(State(nixie): Shared) -> Json<Page<Destination>> {
    Json(Page::whole(alerts::destinations(&nixie)))
}

async fn send_test(
    State(nixie): Shared,
    caller: Caller,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    alerts::send_test(&nixie, &caller.actor, &name).await.map(|()| StatusCode::NO_CONTENT)
}
