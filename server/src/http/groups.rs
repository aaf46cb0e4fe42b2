use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::get,
};
use nixie_api::{Annotation, Group, GroupDetail, GroupId, Page};
use serde::Deserialize;

use super::{
    Routes, Shared,
    paging::{Cursor, Limit},
    session::Actor,
};
use crate::{Result, groups, now, query};

pub fn routes() -> Routes {
    Routes::new().route("/groups", get(list)).route("/groups/{id}", get(show).put(annotate))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Search {
    q: String,
    limit: Limit,
    cursor: Cursor,
}

async fn list(State(nixie): Shared, Query(search): Query<Search>) -> Result<Json<Page<Group>>> {
    let query = query::parse(&search.q, now())?;
    groups::list(&nixie, &query, search.cursor.after(), search.limit.0).await.map(Json)
}

async fn show(State(nixie): Shared, Path(id): Path<GroupId>) -> Result<Json<GroupDetail>> {
    groups::detail(&nixie, id).await.map(Json)
}

async fn annotate(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<GroupId>,
    Json(annotation): Json<Annotation>,
) -> Result<StatusCode> {
    groups::annotate(&nixie, &actor, id, &annotation).await.map(|()| StatusCode::NO_CONTENT)
}
