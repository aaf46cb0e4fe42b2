use axum::{
    Json,
    extract::{Path, Query, State},
    response::NoContent,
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
        get("/alerts", UNLIMITED_VIEWER, list, "List the alerts, newest first"),
        get("/destinations", UNLIMITED_VIEWER, destinations, "List where alerts go"),
        post("/destinations/{name}/test", ADMIN, send_test, "Send a test alert at once"),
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
) -> Result<NoContent> {
    alerts::send_test(&nixie, &caller.actor, &name).await.map(|()| NoContent)
}
