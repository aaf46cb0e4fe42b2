use axum::{
    Extension, Json,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequestParts, Path, Query, State},
    http::{StatusCode, header, request::Parts},
    response::IntoResponse,
    routing::{get, post},
};
use axum_extra::extract;
use nixie_api::{Diff, Edit, Fix, Message, MessageId, Page, SavedRevision};
use serde::Deserialize;

use super::{
    Routes, Shared,
    paging::{Cursor, Limit},
    session::Actor,
};
use crate::{Result, edits, inspect, now, query};

/// The largest message that RabbitMQ has taken by default.
const MAX_BODY_BYTES: usize = 128 << 20;

pub fn routes() -> Routes {
    Routes::new()
        .route("/messages/{id}/body", get(get_body).put(put_body))
        .route("/messages/{id}/revisions", post(save_revision))
        .route("/messages/{id}/preview", post(preview))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .route("/messages", get(list_messages))
        .route("/messages/{id}", get(get_message))
        .route("/messages/{id}/diff", get(get_diff))
        .route("/messages/{id}/fixes", get(get_fixes))
        .route("/messages/{id}/twins", get(list_twins))
}

/// A misspelt parameter is refused, since ignoring it would widen the search.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WhichMessages {
    q: String,
    column: Vec<String>,
    limit: Limit,
    cursor: Cursor,
}

async fn list_messages(
    State(nixie): Shared,
    extract::Query(which): extract::Query<WhichMessages>,
) -> Result<Json<Page<Message>>> {
    let query = query::parse(&which.q, now())?;
    let mut page = nixie.search().messages(&query, which.cursor.before(), which.limit.0).await?;
    nixie.search().fill_columns(&mut page.items, &which.column).await?;
    Ok(Json(page))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Revision {
    revision: Option<i64>,
}

async fn get_message(
    State(nixie): Shared,
    Path(id): Path<MessageId>,
    Query(Revision { revision }): Query<Revision>,
) -> Result<impl IntoResponse> {
    inspect::detail(&nixie, id, revision).await.map(Json)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WhichPage {
    limit: Limit,
    cursor: Cursor,
}

async fn list_twins(
    State(nixie): Shared,
    Path(id): Path<MessageId>,
    Query(WhichPage { limit, cursor }): Query<WhichPage>,
) -> Result<Json<Page<Message>>> {
    nixie.search().twins(id, cursor.before(), limit.0).await.map(Json)
}

async fn preview(
    State(nixie): Shared,
    Path(id): Path<MessageId>,
    Json(edit): Json<Edit>,
) -> Result<Json<Diff>> {
    inspect::preview(&nixie, id, &edit).await.map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WhichRevision {
    revision: Option<i64>,
    #[serde(default)]
    form: inspect::Form,
}

/// Always a download: served as its own content type, a body could be a page of ours.
async fn get_body(
    State(nixie): Shared,
    Path(id): Path<MessageId>,
    Query(which): Query<WhichRevision>,
) -> Result<impl IntoResponse> {
    let (revision, bytes) = inspect::body(&nixie, id, which.revision, which.form).await?;
    let attachment = format!("attachment; filename=\"message-{id}-revision-{revision}\"");
    Ok((etag(revision), [(header::CONTENT_DISPOSITION, attachment)], bytes))
}

async fn put_body(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<MessageId>,
    BasedOn(based_on): BasedOn,
    body: Bytes,
) -> Result<impl IntoResponse> {
    edits::save(&nixie, &actor, id, based_on, &Edit::default(), Some(body.into())).await.map(saved)
}

async fn save_revision(
    State(nixie): Shared,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<MessageId>,
    BasedOn(based_on): BasedOn,
    Json(edit): Json<Edit>,
) -> Result<impl IntoResponse> {
    edits::save(&nixie, &actor, id, based_on, &edit, None).await.map(saved)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Between {
    from: Option<i64>,
    to: Option<i64>,
}

async fn get_diff(
    State(nixie): Shared,
    Path(id): Path<MessageId>,
    Query(Between { from, to }): Query<Between>,
) -> Result<Json<Diff>> {
    inspect::diff(&nixie, id, from, to).await.map(Json)
}

async fn get_fixes(State(nixie): Shared, Path(id): Path<MessageId>) -> Result<Json<Page<Fix>>> {
    inspect::fixes(&nixie, id).await.map(Page::whole).map(Json)
}

fn saved(revision: i64) -> impl IntoResponse {
    (etag(revision), Json(SavedRevision { revision }))
}

fn etag(revision: i64) -> [(header::HeaderName, String); 1] {
    [(header::ETAG, format!("\"{revision}\""))]
}

/// The revision that `If-Match` names.
struct BasedOn(i64);

impl<S: Sync> FromRequestParts<S> for BasedOn {
    type Rejection = (StatusCode, &'static str);

    async fn from_request_parts(
        request: &mut Parts,
        _: &S,
    ) -> std::result::Result<Self, Self::Rejection> {
        let advice = "Send If-Match with the ETag of the body that you edited, such as \"0\".";
        let tag = request
            .headers
            .get(header::IF_MATCH)
            .ok_or((StatusCode::PRECONDITION_REQUIRED, advice))?;
        // Proxies that compress make the tag weak, and shells eat its quotes.
        let revision = tag
            .to_str()
            .ok()
            .and_then(|tag| tag.trim_start_matches("W/").trim_matches('"').parse().ok());
        revision.map(Self).ok_or((StatusCode::PRECONDITION_FAILED, advice))
    }
}
