use leptos::prelude::*;
use nixie_api::Outcomes;

use crate::words;

/// An operation's progress, as a bar with a colour for each outcome.
#[component]
pub fn Meter(outcome: Outcomes, failed_again: i64) -> impl IntoView {
    let Outcomes { done, skipped, failed, in_doubt, pending } = outcome;
    let parts = [
        ("done", done - failed_again.min(done)),
        ("failed", failed + failed_again.min(done)),
        ("in_doubt", in_doubt),
        ("skipped", skipped),
    ];
    view! {
        <span class="meter" role="progressbar" aria-label="Progress" aria-valuemax=outcome.total() aria-valuenow=outcome.total() - pending>
            {parts.map(|(word, count)| view! { <i data-word=word style:width=words::percent(count, outcome.total())></i> })}
        </span>
    }
}
