use leptos::prelude::*;
use nixie_api::{Header, HeaderType, HeaderValue};

#[component]
pub fn Headers(headers: Vec<Header>, fixed_headers: Vec<String>) -> impl IntoView {
    let (fixed, own): (Vec<_>, Vec<_>) =
        headers.into_iter().partition(|header| fixed_headers.contains(&header.name));
    let failure = (!fixed.is_empty()).then(|| {
        view! {
            <details>
                <summary>{format!("{} more that the failure left, and that a replay decides", fixed.len())}</summary>
                {fields(fixed)}
            </details>
        }
    });
    view! {
        <section class="card">
            <h2>"Headers"</h2>
            {own.is_empty().then(|| view! { <p class="muted">"The publisher set none."</p> })}
            {fields(own)}
            {failure}
        </section>
    }
}

fn fields(headers: Vec<Header>) -> AnyView {
    let field = |Header { name, value }| view! { <dt>{name}</dt><dd>{typed(value)}</dd> };
    view! { <dl class="headers">{headers.into_iter().map(field).collect_view()}</dl> }.into_any()
}

pub fn typed(HeaderValue { kind, value, items, fields: entries }: HeaderValue) -> AnyView {
    match kind {
        HeaderType::Table if !entries.is_empty() => fields(entries),
        HeaderType::Array if !items.is_empty() => {
            view! { <ol>{items.into_iter().map(|item| view! { <li>{typed(item)}</li> }).collect_view()}</ol> }.into_any()
        }
        _ => view! { <span class="value">{value}</span>" "<span class="tag">{kind.to_string()}</span> }.into_any(),
    }
}
