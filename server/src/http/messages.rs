use axum::{
    Json,
    body::Bytes,
    extract::{FromRequestParts, Query, State},
    http::{StatusCode, header, request::Parts},
    response::IntoResponse,
};
use axum_extra::extract;
use nixie_api::{Diff, Edit, Fix, Message, MessageDetail, Page, Preview, SavedRevision};
use serde::Deserialize;

use super::{
    Shared,
    gate::OwnMessage,
    operations::reason,
    paging::{Cursor, Limit, WhichPage},
    route::{OPERATOR, Route, VIEWER, get, post, put},
};
use crate::{Result, access::Caller, edits, inspect};

/// The largest message that RabbitMQ has taken by default.
const MAX_BODY_BYTES: usize = 128 << 20;

pub fn routes() -> Vec<Route> {
    vec![
        get("/messages", VIEWER, list_messages),
        get("/messages/{id}", VIEWER, get_message),
        get("/messages/{id}/masked-body", VIEWER, get_masked_body),
        get("/messages/{id}/diff", VIEWER, get_diff),
        get("/messages/{id}/twins", VIEWER, list_twins),
        post("/messages/{id}/reveal", OPERATOR, reveal),
        get("/messages/{id}/body", OPERATOR, get_body),
        get("/messages/{id}/fixes", OPERATOR, get_fixes),
        put("/messages/{id}/body", OPERATOR, put_body).taking(MAX_BODY_BYTES),
        post("/messages/{id}/revisions", OPERATOR, save_revision).taking(MAX_BODY_BYTES),
        post("/messages/{id}/preview", OPERATOR, preview).taking(MAX_BODY_BYTES),
    ]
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
    caller: Caller,
    extract::Query(which): extract::Query<WhichMessages>,
) -> Result<Json<Page<Message>>> {
    let query = caller.query(&nixie, &which.q)?;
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
    caller: Caller,
    OwnMessage(id): OwnMessage,
    Query(Revision { revision }): Query<Revision>,
) -> Result<impl IntoResponse> {
    inspect::detail(&nixie, &caller.sight, id, revision).await.map(Json)
}

async fn reveal(
    State(nixie): Shared,
    caller: Caller,
    OwnMessage(id): OwnMessage,
    Query(Revision { revision }): Query<Revision>,
    body: Bytes,
) -> Result<Json<MessageDetail>> {
    inspect::reveal::detail(&nixie, &caller, id, revision, reason(&body)?.as_deref())
        .await
        .map(Json)
}

async fn list_twins(
    State(nixie): Shared,
    OwnMessage(id): OwnMessage,
    Query(WhichPage { limit, cursor }): Query<WhichPage>,
) -> Result<Json<Page<Message>>> {
    nixie.search().twins(id, cursor.before(), limit.0).await.map(Json)
}

async fn preview(
    State(nixie): Shared,
    OwnMessage(id): OwnMessage,
    Json(edit): Json<Edit>,
) -> Result<Json<Preview>> {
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
    Caller { actor, .. }: Caller,
    OwnMessage(id): OwnMessage,
    Query(which): Query<WhichRevision>,
) -> Result<impl IntoResponse> {
    let (revision, bytes) =
        inspect::reveal::body(&nixie, &actor, id, which.revision, which.form).await?;
    let attachment = format!("attachment; filename=\"message-{id}-revision-{revision}\"");
    Ok((etag(revision), [(header::CONTENT_DISPOSITION, attachment)], bytes))
}

/// It has no `ETag`, since it must never be put back.
async fn get_masked_body(
    State(nixie): Shared,
    OwnMessage(id): OwnMessage,
    Query(which): Query<WhichRevision>,
) -> Result<impl IntoResponse> {
    let attachment = format!("attachment; filename=\"message-{id}-masked\"");
    Ok((
        [(header::CONTENT_DISPOSITION, attachment)],
        inspect::masked_body(&nixie, id, which.revision, which.form).await?,
    ))
}

async fn put_body(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    OwnMessage(id): OwnMessage,
    BasedOn(based_on): BasedOn,
    body: Bytes,
) -> Result<impl IntoResponse> {
    edits::save(&nixie, &actor, id, based_on, &Edit::default(), Some(body.into())).await.map(saved)
}

async fn save_revision(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    OwnMessage(id): OwnMessage,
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
    OwnMessage(id): OwnMessage,
    Query(Between { from, to }): Query<Between>,
) -> Result<Json<Diff>> {
    inspect::diff(&nixie, id, from, to).await.map(Json)
}

async fn get_fixes(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    OwnMessage(id): OwnMessage,
) -> Result<Json<Page<Fix>>> {
    inspect::reveal::fixes(&nixie, &actor, id).await.map(Page::whole).map(Json)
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
