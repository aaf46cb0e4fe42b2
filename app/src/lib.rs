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
mod words;

use leptos::prelude::*;
use leptos_router::{
    components::{Route, Router, Routes},
    path,
};
use wasm_bindgen::prelude::wasm_bindgen;

use session::SessionGate;
use shell::Shell;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    mount_to_body(App);
}

#[component]
fn App() -> impl IntoView {
    let home = || request_animation_frame(|| links::replace(&links::to("/")));
    view! {
        <Router base=links::to("")>
            {links::follow_router()}
            <SessionGate>
                <Shell>
                    <Routes fallback=pages::NotFound>
                        <Route path=path!("/") view=pages::Overview />
                        <Route path=path!("/setup") view=home />
                        <Route path=path!("/sign-in") view=home />
                        <Route path=path!("/messages") view=pages::Messages />
                        <Route path=path!("/messages/:id") view=pages::Message />
                        <Route path=path!("/messages/:id/edit") view=pages::Editor />
                        <Route path=path!("/groups") view=pages::Groups />
                        <Route path=path!("/groups/:id") view=pages::Group />
                        <Route path=path!("/operations") view=pages::Operations />
                        <Route path=path!("/operations/:id") view=pages::Operation />
                        <Route path=path!("/queues") view=pages::Queues />
                        <Route path=path!("/audit") view=pages::Audit />
                    </Routes>
                </Shell>
            </SessionGate>
        </Router>
    }
}
