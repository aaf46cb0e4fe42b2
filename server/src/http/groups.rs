use axum::{
    Json,
    extract::{Path, Query, State},
    response::NoContent,
};
use nixie_api::{Annotation, Group, GroupDetail, GroupId, Page};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Shared,
    paging::{Cursor, Limit},
    route::{OPERATOR, Route, VIEWER, get, put},
};
use crate::{Result, access::Caller, groups};

pub fn routes() -> Vec<Route> {
    vec![
        get("/groups", VIEWER, list, "List the groups of a search's matches, largest first"),
        get("/groups/{id}", VIEWER, show, "Get a group, with the values that its messages share"),
        put("/groups/{id}", OPERATOR, annotate, "Set a group's note and owner"),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Search {
    /// In the search language. An empty one matches every message.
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
) -> Result<NoContent> {
    groups::annotate(&nixie, &caller, id, &annotation).await.map(|()| NoContent)
}
