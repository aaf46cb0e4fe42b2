use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use nixie_api::{Annotation, Group, GroupDetail, GroupId, Page};
use serde::Deserialize;

use super::{
    Shared,
    paging::{Cursor, Limit},
    route::{OPERATOR, Route, VIEWER, get, put},
};
use crate::{Result, access::Caller, groups};

pub fn routes() -> Vec<Route> {
    vec![
        get("/groups", VIEWER, list),
        get("/groups/{id}", VIEWER, show),
        put("/groups/{id}", OPERATOR, annotate),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Search {
    q: String,
    limit: Limit,
    cursor: Cursor,
}

async fn list(
    State(nixie): Shared,
    caller: Caller,
    Query(search): Query<Search>,
) -> Result<Json<Page<Group>>> {
    let query = caller.query(&nixie, &search.q)?;
    groups::list(&nixie, &query, search.cursor.after(), search.limit.0).await.map(Json)
}

async fn show(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<GroupId>,
) -> Result<Json<GroupDetail>> {
    groups::detail(&nixie, &caller.sight.scope, id).await.map(Json)
}

async fn annotate(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<GroupId>,
    Json(annotation): Json<Annotation>,
) -> Result<StatusCode> {
    groups::annotate(&nixie, &caller, id, &annotation).await.map(|()| StatusCode::NO_CONTENT)
}
