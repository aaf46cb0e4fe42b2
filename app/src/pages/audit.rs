use leptos::{ev::SubmitEvent, prelude::*};
use leptos_router::hooks::use_navigate;
use nixie_api::{AuditAction, AuditEntry, Page};
use strum::VariantArray;

use super::PAGE_SIZE;
use crate::{
    components::{Loaded, MessageLink, PageTitle, PagedTable, Time},
    links,
    remote::Remote,
    words,
};

const FILTERS: [&str; 3] = ["actor", "action", "message"];

#[component]
pub fn Audit() -> impl IntoView {
    let (applied, cursor) = (FILTERS.map(links::use_parameter), links::use_parameter("cursor"));
    let page = Remote::<Page<AuditEntry>>::new(move || {
        let (values, cursor) = (applied.map(|value| value.get()), cursor.get());
        let filters = FILTERS.into_iter().zip(values.iter().map(Option::as_deref));
        links::with(
            "/audit",
            &filters.chain([("cursor", cursor.as_deref()), PAGE_SIZE]).collect::<Vec<_>>(),
        )
    });

    let typed = FILTERS.map(|_| RwSignal::new(String::new()));
    Effect::new(move || {
        typed
            .iter()
            .zip(applied)
            .for_each(|(typed, value)| typed.set(value.get().unwrap_or_default()))
    });
    let navigate = use_navigate();
    let filter = move |event: SubmitEvent| {
        event.prevent_default();
        let values = typed.map(|typed| typed.get_untracked());
        let values = values.iter().map(|value| {
            Some(value.trim().trim_start_matches('#')).filter(|value| !value.is_empty())
        });
        navigate(
            &links::with("/audit", &FILTERS.into_iter().zip(values).collect::<Vec<_>>()),
            Default::default(),
        );
    };
    let [actor, action, message] = typed;
    let option = |action: &AuditAction| view! { <option value=action.to_string()>{words::label(action)}</option> };

    let list = |page: Page<AuditEntry>| {
        view! {
            <PagedTable
                page
                row
                class="audit"
                columns=&["Time", "Actor", "Action", "What", "Of"]
                empty=("No entries", "Every edit, replay, discard and sign-in is recorded here.")
            />
        }
    };
    view! {
        <header class="page"><PageTitle text="Audit".to_owned() /></header>
        <form class="inline filters" on:submit=filter>
            <input aria-label="Actor" placeholder="Any actor" bind:value=actor />
            <select aria-label="Action" bind:value=action>
                <option value="">"Any action"</option>
                {AuditAction::VARIANTS.iter().map(option).collect_view()}
            </select>
            <input aria-label="Message" placeholder="Any message, by its #" pattern="#?[0-9]+" bind:value=message />
            <button>"Filter"</button>
        </form>
        <Loaded remote=page children=list />
    }
}

fn row(
    AuditEntry { at, actor, action, summary, reason, message_id, operation_id, .. }: AuditEntry,
) -> impl IntoView {
    view! {
        <tr>
            <td><Time at exact=true /></td>
            <td>{actor}</td>
            <td><strong>{words::label(action)}</strong></td>
            <td class="prose">{summary}{reason.map(|reason| view! { <p class="quote">{reason}</p> })}</td>
            <td>
                {message_id.map(|id| view! { <MessageLink id /> " " })}
                {operation_id.map(|id| view! { <a href=links::operation(id)>{format!("operation {id}")}</a> })}
            </td>
        </tr>
    }
}
