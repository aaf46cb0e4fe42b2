use axum::{
    Json,
    extract::{Query, State},
    http::StatusCode,
};
use nixie_api::{Facets, FieldValues, Mistake, Page, SavedSearch};
use serde::Deserialize;

use super::{
    Shared,
    route::{self, OPERATOR, Route, VIEWER, get, put},
};
use crate::{Error, Result, access::Caller, query::QueryError, search::saved};

pub fn routes() -> Vec<Route> {
    vec![
        get("/search/facets", VIEWER, facets),
        get("/search/fields", VIEWER, fields),
        get("/search/mistake", VIEWER, mistake),
        get("/search/saved", VIEWER, list_saved),
        put("/search/saved", OPERATOR, save),
        route::delete("/search/saved", OPERATOR, delete),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Typed {
    q: String,
}

async fn facets(
    State(nixie): Shared,
    caller: Caller,
    Query(Typed { q }): Query<Typed>,
) -> Result<Json<Facets>> {
    nixie.search().facets(caller.query(&nixie, &q)?).await.map(Json)
}

async fn fields(State(nixie): Shared, caller: Caller) -> Result<Json<Page<FieldValues>>> {
    nixie.search().fields(&caller.sight.scope, &nixie.frameworks).await.map(Page::whole).map(Json)
}

async fn mistake(
    State(nixie): Shared,
    caller: Caller,
    Query(Typed { q }): Query<Typed>,
) -> Json<Option<Mistake>> {
    Json(match caller.query(&nixie, &q) {
        Err(Error::Query(QueryError { problem, position })) => {
            Some(Mistake { detail: problem, position })
        }
        _ => None,
    })
}

async fn list_saved(State(nixie): Shared) -> Result<Json<Page<SavedSearch>>> {
    saved::list(&nixie).await.map(Page::whole).map(Json)
}

async fn save(
    State(nixie): Shared,
    caller: Caller,
    Json(search): Json<SavedSearch>,
) -> Result<StatusCode> {
    saved::save(&nixie, &caller, search).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
}

async fn delete(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Query(Named { name }): Query<Named>,
) -> Result<StatusCode> {
    saved::delete(&nixie, &actor, &name).await.map(|()| StatusCode::NO_CONTENT)
}
