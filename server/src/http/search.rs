use axum::{
    Json,
    extract::{Query, State},
    response::NoContent,
};
use nixie_api::{Facets, FieldValues, Mistake, Page, SavedSearch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Shared,
    route::{OPERATOR, Route, VIEWER, delete, get, put},
};
use crate::{Error, Result, access::Caller, query::QueryError, search::saved};

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/search/facets",
            VIEWER,
            facets,
            "Count a search's matches by state, origin, queue and group",
        ),
        get("/search/fields", VIEWER, fields, "List the fields of recent messages"),
        get("/search/mistake", VIEWER, mistake, "Find the mistake in a search, if it has one"),
        get("/search/saved", VIEWER, list_saved, "List the saved searches"),
        put("/search/saved", OPERATOR, save, "Save a search"),
        delete("/search/saved", OPERATOR, remove, "Delete a saved search"),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Typed {
    /// In the search language. An empty one matches every message.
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
) -> Result<NoContent> {
    saved::save(&nixie, &caller, search).await.map(|()| NoContent)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
}

async fn remove(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    Query(Named { name }): Query<Named>,
) -> Result<NoContent> {
    saved::delete(&nixie, &actor, &name).await.map(|()| NoContent)
}
