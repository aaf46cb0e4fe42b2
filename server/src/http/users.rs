//! Users and API tokens.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use nixie_api::{Issued, NewToken, NewUser, Page, Token, TokenId, User, UserChange, UserId};

use super::{
    Shared,
    route::{ADMIN, ADMIN_IN_PERSON, Route, VIEWER, VIEWER_IN_PERSON, delete, get, patch, post},
};
use crate::{
    Result,
    access::{Caller, tokens, users},
};

type Created = Result<(StatusCode, Json<Issued>)>;

pub fn routes() -> Vec<Route> {
    vec![
        get("/users", ADMIN, list_users),
        post("/users", ADMIN_IN_PERSON, create_user),
        patch("/users/{id}", ADMIN_IN_PERSON, change_user),
        post("/users/{id}/link", ADMIN_IN_PERSON, create_link),
        get("/tokens", VIEWER, list_tokens),
        post("/tokens", VIEWER_IN_PERSON, create_token),
        delete("/tokens/{id}", VIEWER, revoke_token),
    ]
}

fn created(issued: Issued) -> (StatusCode, Json<Issued>) {
    (StatusCode::CREATED, Json(issued))
}

async fn list_users(State(nixie): Shared) -> Result<Json<Page<User>>> {
    users::list(&nixie.store).await.map(Page::whole).map(Json)
}

async fn create_user(State(nixie): Shared, caller: Caller, Json(user): Json<NewUser>) -> Created {
    users::create(&nixie.store, &caller.actor, user).await.map(created)
}

async fn change_user(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<UserId>,
    Json(change): Json<UserChange>,
) -> Result<Json<User>> {
    users::change(&nixie.store, &caller.actor, &caller.person, id, change).await.map(Json)
}

async fn create_link(State(nixie): Shared, caller: Caller, Path(id): Path<UserId>) -> Created {
    users::link(&nixie.store, &caller.actor, id).await.map(created)
}

async fn list_tokens(State(nixie): Shared, caller: Caller) -> Result<Json<Page<Token>>> {
    tokens::list(&nixie.store, &caller).await.map(Page::whole).map(Json)
}

async fn create_token(
    State(nixie): Shared,
    caller: Caller,
    Json(token): Json<NewToken>,
) -> Created {
    tokens::create(&nixie.store, &caller, token).await.map(created)
}

async fn revoke_token(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<TokenId>,
) -> Result<StatusCode> {
    tokens::revoke(&nixie.store, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
