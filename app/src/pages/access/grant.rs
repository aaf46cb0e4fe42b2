//! The form of a user or a token: a name, a role and origins.

use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{Grant, Role};
use strum::VariantArray;

use crate::{components::ProblemNote, remote::Task, words};

/// `name` is left out where it cannot be changed. The children are further fields.
#[component]
pub fn GrantForm(
    title: String,
    action: &'static str,
    #[prop(optional_no_strip)] name: Option<RwSignal<String>>,
    grant: Grant,
    highest: Role,
    task: Task,
    #[prop(into)] submit: Callback<(Grant,)>,
    #[prop(into)] close: Callback<()>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let (role, origins) = (RwSignal::new(grant.role), RwSignal::new(grant.origins.join("\n")));
    task.problem.set(None);
    let send = move |event: SubmitEvent| {
        event.prevent_default();
        let typed = origins.get_untracked();
        let origins = typed.split(['\n', ',']).map(str::trim).filter(|origin| !origin.is_empty());
        submit.run((Grant {
            role: role.get_untracked(),
            origins: origins.map(String::from).collect(),
        },));
    };
    let choice = move |&one: &Role| {
        let meaning = match one {
            Role::Viewer => "reads masked messages and the audit",
            Role::Operator => "also reveals, edits, replays, discards and approves",
            Role::Admin => "also erases, and manages users, queues and retention",
        };
        view! {
            <label class="choice" hidden={one > highest}>
                <input type="radio" name="role" checked=one == grant.role on:change=move |_| role.set(one) />
                <span><strong>{words::label(one)}</strong>" "<span class="muted">{meaning}</span></span>
            </label>
        }
    };
    view! {
        <form class="stack" on:submit=send>
            <h2>{title}</h2>
            {name.map(|name| view! { <label class="field">"Name"<input required maxlength="64" autocapitalize="none" bind:value=name /></label> })}
            <div class="choices" role="radiogroup" aria-label="Role">{Role::VARIANTS.iter().map(choice).collect_view()}</div>
            <label class="field">
                "Origins, one to a line"
                <textarea rows="2" spellcheck="false" autocapitalize="none" placeholder="Every origin. Or, say, payments and refunds.*" bind:value=origins></textarea>
            </label>
            {children.map(|children| children())}
            <ProblemNote problem=task.problem />
            <footer>
                <button type="button" on:click=move |_| close.run(())>"Cancel"</button>
                <button class="primary" disabled=task.busy>{action}</button>
            </footer>
        </form>
    }
}

pub fn origins(grant: &Grant) -> AnyView {
    match grant.origins.is_empty() {
        true => view! { <span class="muted">"Every origin"</span> }.into_any(),
        false => grant.origins.join(", ").into_any(),
    }
}
