use leptos::prelude::*;
use nixie_api::Header;

use crate::components::header_list;

#[component]
pub fn Headers(headers: Vec<Header>, fixed_headers: Vec<String>) -> impl IntoView {
    let (fixed, own): (Vec<_>, Vec<_>) =
        headers.into_iter().partition(|header| fixed_headers.contains(&header.name));
    let failure = (!fixed.is_empty()).then(|| {
        view! {
            <details>
                <summary>{format!("{} more that the failure left, and that a replay decides", fixed.len())}</summary>
                {header_list(fixed)}
            </details>
        }
    });
    view! {
        <section class="card">
            <h2>"Headers"</h2>
            {own.is_empty().then(|| view! { <p class="muted">"The publisher set none."</p> })}
            {header_list(own)}
            {failure}
        </section>
    }
}
