//! Users and API tokens.

use axum::{
    Json,
    extract::{Path, State},
    response::NoContent,
};
use nixie_api::{Issued, NewToken, NewUser, Page, Token, TokenId, User, UserChange, UserId};

use super::{
    Shared,
    route::{ADMIN, ADMIN_IN_PERSON, Route, VIEWER, VIEWER_IN_PERSON, delete, get, patch, post},
    shapes::Created,
};
use crate::{
    Result,
    access::{Caller, tokens, users},
};

type Issuing = Result<Created<Issued>>;

pub fn routes() -> Vec<Route> {
    vec![
        get("/users", ADMIN, list_users, "List the users"),
        post("/users", ADMIN_IN_PERSON, create_user, "Create a user, with a sign-in link"),
        patch("/users/{id}", ADMIN_IN_PERSON, change_user, "Change or disable a user"),
        post("/users/{id}/link", ADMIN_IN_PERSON, create_link, "Make another sign-in link"),
        get("/tokens", VIEWER, list_tokens, "List the API tokens"),
        post("/tokens", VIEWER_IN_PERSON, create_token, "Make an API token"),
        delete("/tokens/{id}", VIEWER, revoke_token, "Revoke an API token"),
    ]
}

async fn list_users(State(nixie): Shared) -> Result<Json<Page<User>>> {
    users::list(&nixie.store).await.map(Page::whole).map(Json)
}

async fn create_user(State(nixie): Shared, caller: Caller, Json(user): Json<NewUser>) -> Issuing {
    users::create(&nixie.store, &caller.actor, user).await.map(Created)
}

async fn change_user(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<UserId>,
    Json(change): Json<UserChange>,
) -> Result<Json<User>> {
    users::change(&nixie.store, &caller.actor, &caller.person, id, change).await.map(Json)
}

async fn create_link(State(nixie): Shared, caller: Caller, Path(id): Path<UserId>) -> Issuing {
    users::link(&nixie.store, &caller.actor, id).await.map(Created)
}

async fn list_tokens(State(nixie): Shared, caller: Caller) -> Result<Json<Page<Token>>> {
    tokens::list(&nixie.store, &caller).await.map(Page::whole).map(Json)
}

async fn create_token(
    State(nixie): Shared,
    caller: Caller,
    Json(token): Json<NewToken>,
) -> Issuing {
    tokens::create(&nixie.store, &caller, token).await.map(Created)
}

async fn revoke_token(
    State(nixie): Shared,
    caller: Caller,
    Path(id): Path<TokenId>,
) -> Result<NoContent> {
    tokens::revoke(&nixie.store, &caller, id).await.map(|()| NoContent)
}
