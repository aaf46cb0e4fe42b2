use leptos::prelude::*;
use nixie_api::{HistoryEntry, MessageId};

use crate::{
    components::{MessageLink, Time},
    links,
};

#[component]
pub fn Timeline(id: MessageId, history: Vec<HistoryEntry>) -> impl IntoView {
    let entry = |HistoryEntry {
                     at, kind, text, reason, actor, operation_id, related_id, ..
                 }| {
        let text = match operation_id {
            Some(operation) => {
                view! { <a class="subtle" href=links::operation(operation)>{text}</a> }.into_any()
            }
            None => text.into_any(),
        };
        view! {
            <li data-word=kind.to_string()>
                <p>{text}{related_id.map(|id| view! { " " <MessageLink id /> })}</p>
                {reason.map(|reason| view! { <p class="quote">{reason}</p> })}
                <p class="muted"><Time at />{actor.map(|actor| format!(", by {actor}"))}</p>
            </li>
        }
    };
    view! {
        <section class="card">
            <header>
                <h2>"Timeline"</h2>
                <a class="aside" href=links::to(&format!("/audit?message={id}"))>"Its audit"</a>
            </header>
            <ol class="timeline">{history.into_iter().map(entry).collect_view()}</ol>
        </section>
    }
}
