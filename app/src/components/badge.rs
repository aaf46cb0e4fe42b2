use leptos::prelude::*;

use crate::words;

/// A state, a verdict or an outcome. The style sheet gives each word its colour.
#[component]
pub fn Badge(#[prop(into)] word: &'static str) -> impl IntoView {
    view! { <span class="badge" data-word=word>{words::label(word)}</span> }
}
