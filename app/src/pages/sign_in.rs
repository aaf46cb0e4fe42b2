use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{self as api, MIN_PASSWORD_CHARS, Problem, Refusal, Session, Setup, SignInMethods};

use crate::{
    client::{self, UNAUTHORIZED},
    components::ProblemNote,
    links,
    remote::{Remote, Task},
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
    let refusal = links::use_parameter("refusal")
        .get_untracked()
        .and_then(|word| word.parse::<Refusal>().ok());
    task.problem.set(
        link_problem.write().take().or(refusal.map(|refusal| client::problem(refusal.in_words()))),
    );
    let methods = Remote::<SignInMethods>::new(|| "/sign-in".into());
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
    let takes_passwords = move || {
        setting_up() || methods.value.read().as_ref().is_none_or(|methods| methods.passwords)
    };
    let provider = move || {
        let name = methods.value.get()?.provider.filter(|_| !setting_up())?;
        let here = links::changed(&[("refusal", None)]);
        let href =
            links::with(&client::url("/oidc"), &[("page", here.strip_prefix(&links::to("")))]);
        Some(
            view! { <a class="button" rel="external" href=href>{format!("Continue with {name}")}</a> },
        )
    };
    view! {
        <main class="gate">
            <form class="card" on:submit=submit>
                <img src=links::to("/icon.svg") alt="" />
                <h1>{either("Create the administrator", "Sign in to Nixie")}</h1>
                {provider}
                <label class="field" hidden=move || !takes_passwords()>
                    "Name"
                    <input required autofocus autocomplete="username" autocapitalize="none" bind:value=name />
                </label>
                <label class="field" hidden=move || !takes_passwords()>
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
                <button class="primary" hidden=move || !takes_passwords() disabled=task.busy>{either("Create and sign in", "Sign in")}</button>
                <p class="muted">
                    {move || match setting_up() {
                        true => format!("Use at least {MIN_PASSWORD_CHARS} characters."),
                        false => "First start? Open the link that the server printed. Locked out? \
                                  Ask an administrator, or run nixie sign-in-link on the server.".into(),
                    }}
                </p>
            </form>
        </main>
    }
}
