use axum::{
    Extension, Json,
    extract::{Query, State},
    http::StatusCode,
    routing::get,
};
use nixie_api::{Facets, FieldValues, Mistake, Page, SavedSearch};
use serde::Deserialize;

use super::{Routes, Shared, session::Actor};
use crate::{
    Result, now,
    query::{self, QueryError},
    search::saved,
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/search/facets", get(facets))
        .route("/search/fields", get(fields))
        .route("/search/mistake", get(mistake))
        .route("/search/saved", get(list_saved).put(save).delete(delete))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Typed {
    q: String,
}

async fn facets(State(nixie): Shared, Query(Typed { q }): Query<Typed>) -> Result<Json<Facets>> {
    nixie.search().facets(query::parse(&q, now())?).await.map(Json)
}

async fn fields(State(nixie): Shared) -> Result<Json<Page<FieldValues>>> {
    nixie.search().fields(&nixie.frameworks).await.map(Page::whole).map(Json)
}

async fn mistake(Query(Typed { q }): Query<Typed>) -> Json<Option<Mistake>> {
    let mistake = |QueryError { problem, position }| Mistake { detail: problem, position };
    Json(query::parse(&q, now()).err().map(mistake))
}

async fn list_saved(State(nixie): Shared) -> Result<Json<Page<SavedSearch>>> {
    saved::list(&nixie).await.map(Page::whole).map(Json)
}

async fn save(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Json(search): Json<SavedSearch>,
) -> Result<StatusCode> {
    saved::save(&nixie, &actor, search).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
}

async fn delete(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Query(Named { name }): Query<Named>,
) -> Result<StatusCode> {
    saved::delete(&nixie, &actor, &name).await.map(|()| StatusCode::NO_CONTENT)
}
