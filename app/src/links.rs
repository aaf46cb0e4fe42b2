//! The console's own URLs, and the searches inside them.

use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_location, use_params_map},
};
use nixie_api::{MessageId, OperationId};
use web_sys::UrlSearchParams;

pub const DEFAULT_SEARCH: &str = "state:open";

pub fn message(id: MessageId) -> String {
    format!("/messages/{id}")
}

pub fn operation(id: OperationId) -> String {
    format!("/operations/{id}")
}

pub fn search(query: &str) -> String {
    with("/messages", &[("q", Some(query))])
}

/// The path with those of the parameters that have a value.
pub fn with(path: &str, parameters: &[(&str, Option<&str>)]) -> String {
    let pairs = parameters.iter().filter_map(|(name, value)| {
        Some(format!("{name}={}", js_sys::encode_uri_component((*value)?)))
    });
    let query = pairs.collect::<Vec<_>>().join("&");
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

/// A term that matches exactly this value, whatever it contains.
pub fn term(field: &str, value: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "._-/@".contains(c);
    if !value.is_empty() && value.chars().all(is_plain) {
        return format!("{field}:{value}");
    }
    format!("{field}:\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Both the query and the term.
pub fn narrowed(query: &str, term: &str) -> String {
    match query.trim() {
        "" => term.to_owned(),
        alternatives if alternatives.contains("OR") => format!("({alternatives}) {term}"),
        query => format!("{query} {term}"),
    }
}

/// A parameter of the page's URL. The router's own map would decode it twice.
pub fn use_parameter(name: &'static str) -> Memo<Option<String>> {
    let search = use_location().search;
    Memo::new(move |_| UrlSearchParams::new_with_str(&search.read()).ok()?.get(name))
}

/// The page's search, which starts as the open messages.
pub fn use_search() -> Memo<String> {
    let typed = use_parameter("q");
    Memo::new(move |_| typed.get().unwrap_or_else(|| DEFAULT_SEARCH.into()))
}

/// The `:id` in the page's path. What is not a number reads as 0, which nothing has.
pub fn use_id() -> Memo<i64> {
    let parameters = use_params_map();
    Memo::new(move |_| parameters.read().get_str("id").and_then(|id| id.parse().ok()).unwrap_or(0))
}

pub fn replacing() -> NavigateOptions {
    NavigateOptions { replace: true, ..Default::default() }
}
