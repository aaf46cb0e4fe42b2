use axum::{
    Json,
    body::Bytes,
    extract::{FromRequestParts, Query, State},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use axum_extra::extract;
use nixie_api::{Diff, Edit, Fix, Message, MessageDetail, Page, Preview, SavedRevision};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Shared,
    gate::OwnMessage,
    media,
    openapi::{Description, Input},
    paging::{Cursor, Limit, WhichPage},
    route::{OPERATOR, Route, VIEWER, get, post, put},
    shapes::Why,
};
use crate::{Result, access::Caller, edits, inspect};

/// The largest message that RabbitMQ has taken by default.
const MAX_BODY_BYTES: usize = 128 << 20;

pub fn routes() -> Vec<Route> {
    vec![
        get("/messages", VIEWER, list_messages, "Search the messages, newest first"),
        get("/messages/{id}", VIEWER, get_message, "Get a message, decoded and masked"),
        get("/messages/{id}/masked-body", VIEWER, get_masked_body, "Download a body, masked")
            .giving(&[media::BYTES]),
        get("/messages/{id}/diff", VIEWER, get_diff, "Compare two revisions"),
        get(
            "/messages/{id}/twins",
            VIEWER,
            list_twins,
            "List the messages that may be the same work",
        ),
        post("/messages/{id}/reveal", OPERATOR, reveal, "Get a message unmasked, which is audited"),
        get(
            "/messages/{id}/body",
            OPERATOR,
            get_body,
            "Download the real body with its ETag, which is audited",
        )
        .giving(&[media::BYTES]),
        get(
            "/messages/{id}/fixes",
            OPERATOR,
            get_fixes,
            "Get a message's edits as the fixes of a repair",
        ),
        put("/messages/{id}/body", OPERATOR, put_body, "Save these bytes as a new revision")
            .taking(MAX_BODY_BYTES),
        post("/messages/{id}/revisions", OPERATOR, save_revision, "Save an edit as a new revision")
            .taking(MAX_BODY_BYTES),
        post("/messages/{id}/preview", OPERATOR, preview, "Show what an edit would change")
            .taking(MAX_BODY_BYTES),
    ]
}

/// A misspelt parameter is refused, since ignoring it would widen the search.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WhichMessages {
    /// In the search language. An empty one matches every message.
    q: String,
    /// Such as `body.customer.id` or `header.tenant`. Each adds its value to `columns`.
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Revision {
    /// 0 is the original. By default it is the current one.
    revision: Option<i64>,
}

async fn get_message(
    State(nixie): Shared,
    caller: Caller,
    OwnMessage(id): OwnMessage,
    Query(Revision { revision }): Query<Revision>,
) -> Result<Json<MessageDetail>> {
    inspect::detail(&nixie, &caller.sight, id, revision).await.map(Json)
}

async fn reveal(
    State(nixie): Shared,
    caller: Caller,
    OwnMessage(id): OwnMessage,
    Query(Revision { revision }): Query<Revision>,
    Why(reason): Why,
) -> Result<Json<MessageDetail>> {
    inspect::reveal::detail(&nixie, &caller, id, revision, reason.as_deref()).await.map(Json)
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WhichRevision {
    /// 0 is the original. By default it is the current one.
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
) -> Result<Response> {
    let (revision, bytes) =
        inspect::reveal::body(&nixie, &actor, id, which.revision, which.form).await?;
    let attachment = format!("attachment; filename=\"message-{id}-revision-{revision}\"");
    Ok((etag(revision), [(header::CONTENT_DISPOSITION, attachment)], bytes).into_response())
}

/// It has no `ETag`, since it must never be put back.
async fn get_masked_body(
    State(nixie): Shared,
    OwnMessage(id): OwnMessage,
    Query(which): Query<WhichRevision>,
) -> Result<Response> {
    let attachment = format!("attachment; filename=\"message-{id}-masked\"");
    Ok((
        [(header::CONTENT_DISPOSITION, attachment)],
        inspect::masked_body(&nixie, id, which.revision, which.form).await?,
    )
        .into_response())
}

async fn put_body(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    OwnMessage(id): OwnMessage,
    BasedOn(based_on): BasedOn,
    body: Bytes,
) -> Result<(ETag, Json<SavedRevision>)> {
    edits::save(&nixie, &actor, id, based_on, &Edit::default(), Some(body.into())).await.map(saved)
}

async fn save_revision(
    State(nixie): Shared,
    Caller { actor, .. }: Caller,
    OwnMessage(id): OwnMessage,
    BasedOn(based_on): BasedOn,
    Json(edit): Json<Edit>,
) -> Result<(ETag, Json<SavedRevision>)> {
    edits::save(&nixie, &actor, id, based_on, &edit, None).await.map(saved)
}

#[derive(Deserialize, JsonSchema)]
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

fn saved(revision: i64) -> (ETag, Json<SavedRevision>) {
    (etag(revision), Json(SavedRevision { revision }))
}

type ETag = [(header::HeaderName, String); 1];

fn etag(revision: i64) -> ETag {
    [(header::ETAG, format!("\"{revision}\""))]
}

/// The revision that `If-Match` names.
struct BasedOn(i64);

impl Input for BasedOn {
    fn describe(description: &mut Description<'_>) {
        description.header("If-Match", "The ETag of the revision that was edited, such as \"0\".");
    }
}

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
