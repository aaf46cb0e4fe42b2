use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{self as api, MIN_PASSWORD_CHARS, Problem, Session, Setup};

use crate::{
    client::{self, UNAUTHORIZED},
    components::ProblemNote,
    links,
    remote::Task,
};

/// With the token of the first start's link, it creates the administrator.
#[component]
pub fn SignIn(
    setup_token: RwSignal<Option<String>>,
    link_problem: RwSignal<Option<Problem>>,
    welcome: Callback<Session>,
) -> impl IntoView {
    let (name, password, task) =
        (RwSignal::new(String::new()), RwSignal::new(String::new()), Task::default());
    task.problem.set(link_problem.write().take());
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let (name, password, token) =
            (name.get_untracked(), password.get_untracked(), setup_token.get_untracked());
        let request = async move {
            let Some(token) = token else {
                return client::post("/sign-in", &api::SignIn { name, password }).await;
            };
            let created = client::post("/setup", &Setup { token, name, password }).await;
            if created.as_ref().err().is_none_or(|problem| problem.status == UNAUTHORIZED) {
                setup_token.set(None);
            }
            created
        };
        task.run(request, move |session| welcome.run(session));
    };
    let setting_up = move || setup_token.read().is_some();
    let either = move |setup: &'static str, sign_in: &'static str| {
        move || if setting_up() { setup } else { sign_in }
    };
    view! {
        <main class="gate">
            <form class="card" on:submit=submit>
                <img src=links::to("/icon.svg") alt="" />
                <h1>{either("Create the administrator", "Sign in to Nixie")}</h1>
                <label class="field">
                    "Name"
                    <input required autofocus autocomplete="username" autocapitalize="none" bind:value=name />
                </label>
                <label class="field">
                    "Password"
                    <input
                        required
                        type="password"
                        autocomplete=either("new-password", "current-password")
                        minlength=move || setting_up().then_some(MIN_PASSWORD_CHARS)
                        bind:value=password
                    />
                </label>
                <ProblemNote problem=task.problem />
                <button class="primary" disabled=task.busy>{either("Create and sign in", "Sign in")}</button>
                <p class="muted">
                    {move || match setting_up() {
                        true => format!("Use at least {MIN_PASSWORD_CHARS} characters."),
                        false => "First start? Open the link that the server printed. Locked out? \
                                  Run nixie sign-in-link on the server.".into(),
                    }}
                </p>
            </form>
        </main>
    }
}
