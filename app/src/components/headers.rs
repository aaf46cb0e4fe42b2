use leptos::prelude::*;
use nixie_api::{Header, HeaderType, HeaderValue};

pub fn header_list(headers: Vec<Header>) -> AnyView {
    let field = |Header { name, value }| view! { <dt>{name}</dt><dd>{typed(value)}</dd> };
    view! { <dl class="headers">{headers.into_iter().map(field).collect_view()}</dl> }.into_any()
}

pub fn typed(HeaderValue { kind, value, items, fields: entries }: HeaderValue) -> AnyView {
    match kind {
        HeaderType::Table if !entries.is_empty() => header_list(entries),
        HeaderType::Array if !items.is_empty() => {
            view! { <ol>{items.into_iter().map(|item| view! { <li>{typed(item)}</li> }).collect_view()}</ol> }.into_any()
        }
        _ => view! { <span class="value">{value}</span>" "<span class="tag">{kind.to_string()}</span> }.into_any(),
    }
}
