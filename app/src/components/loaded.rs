//! The loading, error and empty states that every list has.

use leptos::prelude::*;
use nixie_api::Problem;

use super::{Glyph, Icon};
use crate::remote::Remote;

/// Draws the data once it is there, and again whenever it changes.
#[component]
pub fn Loaded<T, F, V>(remote: Remote<T>, children: F) -> impl IntoView
where
    T: Clone + Send + Sync + 'static,
    F: Fn(T) -> V + Send + Sync + 'static,
    V: IntoView + 'static,
{
    // What another path gave must not pass for the answer to one that failed.
    let misleading = Memo::new(move |_| remote.outdated.get() && remote.problem.read().is_some());
    let content = move || match remote.value.get() {
        _ if misleading.get() => ().into_any(),
        Some(value) => children(value).into_any(),
        None => view! { <p class="loading">"Loading…"</p> }.into_any(),
    };
    view! {
        <ProblemNote problem=remote.problem />
        <div class="loaded" aria-busy=move || remote.outdated.get().to_string()>{content}</div>
    }
    .into_any()
}

#[component]
pub fn ProblemNote(problem: RwSignal<Option<Problem>>) -> impl IntoView {
    move || {
        problem.get().map(|problem| {
            view! {
                <p class="note danger" role="alert">
                    <Icon glyph=Glyph::Warning />
                    <span>{problem.detail}</span>
                </p>
            }
        })
    }
}

#[component]
pub fn Empty(title: &'static str, children: Children) -> impl IntoView {
    view! {
        <div class="empty">
            <h2>{title}</h2>
            <p>{children()}</p>
        </div>
    }
}
