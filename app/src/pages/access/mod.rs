//! One's own account, and what an administrator manages.

mod grant;
mod issued;
mod password;
mod retention;
mod tokens;
mod users;

use leptos::prelude::*;

use crate::{
    components::{Button, Glyph, PageTitle},
    session::{ADMIN, only_with, use_me},
    shell::use_sign_out,
};

#[component]
pub fn Account() -> impl IntoView {
    let me = use_me();
    let who = move || me.0.get().map(|session| format!("{}, {}", session.actor, session.grant));
    view! {
        <header class="page">
            <PageTitle text="Account" />
            <span class="muted">{who}</span>
            <div class="controls"><Button label="Sign out" glyph=Glyph::SignOut on_press=use_sign_out() /></div>
        </header>
        <password::Password />
        <tokens::Tokens only_own=true />
    }
}

#[component]
pub fn Admin() -> impl IntoView {
    let content = only_with(ADMIN, "This page is for administrators", || {
        view! { <users::Users /><tokens::Tokens only_own=false /><retention::RetentionForm /> }
            .into_any()
    });
    view! { <header class="page"><PageTitle text="Administration" /></header>{content} }
}
