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
    let content =
        Callback::new(move |()| remote.value.get().map(|value| children(value).into_any()));
    view! { <Frame problem=remote.problem outdated=remote.outdated content /> }
}

/// `content` gives `None` until there is any.
#[component]
pub(super) fn Frame(
    problem: RwSignal<Option<Problem>>,
    outdated: RwSignal<bool>,
    content: Callback<(), Option<AnyView>>,
) -> impl IntoView {
    // What another path gave must not pass for the answer to one that failed.
    let misleading = Memo::new(move |_| outdated.get() && problem.read().is_some());
    let loading = || {
        view! { <div class="skeleton"><span>"Loading…"</span><i></i><i></i><i></i></div> }
            .into_any()
    };
    view! {
        <ProblemNote problem />
        <div class="loaded" aria-busy=move || (outdated.get() && !misleading.get()).to_string()>
            {move || (!misleading.get()).then(|| content.run(()).unwrap_or_else(loading))}
        </div>
    }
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
pub fn Empty(glyph: Glyph, title: &'static str, children: Children) -> impl IntoView {
    view! {
        <div class="empty">
            <Icon glyph />
            <h2>{title}</h2>
            <p>{children()}</p>
        </div>
    }
}
