//! Nixie's console. Pages fetch, components draw, and filters live in the URL.

mod client;
mod components;
mod dom;
mod links;
mod list;
mod live;
mod pages;
mod plan;
mod remote;
mod search;
mod session;
mod shell;

use leptos::prelude::*;
use leptos_router::{
    components::{Route, Router, Routes},
    path,
};
use nixie_api::{PasswordState, words};
use wasm_bindgen::prelude::wasm_bindgen;

use session::{SessionGate, use_me};
use shell::Shell;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    mount_to_body(App);
}

#[component]
fn App() -> impl IntoView {
    let home = || request_animation_frame(|| links::replace(&links::to("/")));
    // Whoever comes by a link has no password, or has forgotten it.
    let welcome = || {
        let by_link = use_me()
            .0
            .read_untracked()
            .as_ref()
            .is_some_and(|me| me.password == PasswordState::Open);
        request_animation_frame(move || {
            links::replace(&links::to(if by_link { "/account" } else { "/" }))
        });
    };
    view! {
        <Router base=links::to("")>
            {links::follow_router()}
            <SessionGate>
                <Shell>
                    <Routes fallback=pages::NotFound>
                        <Route path=path!("/") view=pages::Overview />
                        <Route path=path!("/setup") view=home />
                        <Route path=path!("/sign-in") view=welcome />
                        <Route path=path!("/messages") view=pages::Messages />
                        <Route path=path!("/messages/:id") view=pages::Message />
                        <Route path=path!("/messages/:id/edit") view=pages::Editor />
                        <Route path=path!("/groups") view=pages::Groups />
                        <Route path=path!("/groups/:id") view=pages::Group />
                        <Route path=path!("/operations") view=pages::Operations />
                        <Route path=path!("/operations/:id") view=pages::Operation />
                        <Route path=path!("/ledger") view=pages::Ledger />
                        <Route path=path!("/ledger/runs") view=pages::Runs />
                        <Route path=path!("/ledger/:id") view=pages::Discrepancy />
                        <Route path=path!("/rules") view=pages::Rules />
                        <Route path=path!("/queues") view=pages::Queues />
                        <Route path=path!("/doctor") view=pages::Doctor />
                        <Route path=path!("/audit") view=pages::Audit />
                        <Route path=path!("/account") view=pages::Account />
                        <Route path=path!("/admin") view=pages::Admin />
                    </Routes>
                </Shell>
            </SessionGate>
        </Router>
    }
}
