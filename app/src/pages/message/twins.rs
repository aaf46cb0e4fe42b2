use leptos::prelude::*;
use nixie_api::{Message, MessageId, Page};

use crate::{
    components::{Badge, MessageLink, ProblemNote, Time},
    remote::Remote,
    words,
};

#[component]
pub fn Twins(id: MessageId) -> impl IntoView {
    let twins = Remote::<Page<Message>>::new(move || format!("/messages/{id}/twins?limit=8"));
    let twin = |Message { id, state, failed_at, captured_at, .. }| {
        view! { <li><MessageLink id /><span class="muted"><Time at=failed_at.unwrap_or(captured_at) /></span><Badge word=state /></li> }
    };
    let card = move || {
        let Page { items, total, .. } = twins.value.get().filter(|page| !page.items.is_empty())?;
        let more = total? - items.len() as i64;
        Some(view! {
            <section class="card">
                <header><h2>"Twins"</h2><span class="muted">"The same key at the same origin"</span></header>
                <ul class="twins">{items.into_iter().map(twin).collect_view()}</ul>
                {(more > 0).then(|| view! { <p class="muted">{format!("And {} older.", words::number(more))}</p> })}
            </section>
        })
    };
    view! { <ProblemNote problem=twins.problem />{card} }
}
