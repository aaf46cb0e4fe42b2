use leptos::prelude::*;
use nixie_api::{Outcome, Outcomes};

use crate::words;

/// An operation's progress, as a bar with a colour for each outcome.
#[component]
pub fn Meter(#[prop(into)] outcome: Signal<Outcomes>) -> impl IntoView {
    let part = move |index: usize| {
        let (word, _) = words::outcomes(Outcomes::default())[index];
        let width = move || {
            let outcome = outcome.get();
            words::percent(words::outcomes(outcome)[index].1, outcome.total())
        };
        (word != Outcome::Pending)
            .then(|| view! { <i data-word=word.to_string() style:width=width></i> })
    };
    view! {
        <span
            class="meter"
            role="progressbar"
            aria-label="Progress"
            aria-valuemax=move || outcome.get().total()
            aria-valuenow=move || outcome.get().total() - outcome.get().pending
        >
            {(0..5).map(part).collect_view()}
        </span>
    }
}
