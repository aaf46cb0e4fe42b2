//! Nixie's console. Pages fetch, components draw, and filters live in the URL.

mod client;
mod components;
mod links;
mod pages;
mod plan;
mod remote;
mod session;
mod words;

use leptos::prelude::*;
use leptos_router::{
    components::{Redirect, Route, Router, Routes},
    path,
};
use wasm_bindgen::prelude::wasm_bindgen;

use components::Shell;
use session::SessionGate;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    mount_to_body(App);
}

#[component]
fn App() -> impl IntoView {
    let home = || view! { <Redirect path="/messages" options=links::replacing() /> };
    view! {
        <Router>
            <SessionGate>
                <Shell>
                    <Routes fallback=pages::NotFound>
                        <Route path=path!("/") view=home />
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
