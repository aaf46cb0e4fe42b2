//! The console's own URLs, under whatever path it is served.

use std::{
    cell::{Cell, OnceCell},
    time::Duration,
};

use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_location, use_navigate, use_params_map},
    location::Location,
};
use nixie_api::{GroupId, MessageId, OperationId};
use wasm_bindgen::JsCast;
use web_sys::{HtmlLinkElement, Url, UrlSearchParams};

use crate::dom;

pub const DEFAULT_SEARCH: &str = "state:open";

/// Safari and Firefox throw, and the router then panics, past about 100 changes of the URL in 30 seconds.
const CHANGES_AT_ONCE: f64 = 30.0;
const MILLIS_A_CHANGE: f64 = 500.0;

type Navigate = Box<dyn Fn(&str, NavigateOptions)>;

thread_local! {
    static ROOT: String = root().unwrap_or_default();
    /// When the changes so far would have been made, at the steady pace.
    static PAID_UNTIL: Cell<f64> = const { Cell::new(0.0) };
    /// From which page, and to where.
    static POSTPONED: Cell<Option<(String, String)>> = const { Cell::new(None) };
    static ROUTER: OnceCell<(Location, Navigate)> = const { OnceCell::new() };
}

/// The page links to its icon by a relative path, which holds only until the first navigation.
fn root() -> Option<String> {
    let icon: HtmlLinkElement = dom::find("link[rel=icon]")?.unchecked_into();
    icon.set_href(&icon.href());
    Some(Url::new(&icon.href()).ok()?.pathname().rsplit_once('/')?.0.to_owned())
}

/// Call it once, inside the router.
pub fn follow_router() {
    ROUTER.with(|router| drop(router.set((use_location(), Box::new(use_navigate())))));
}

fn here() -> Location {
    ROUTER.with(|router| router.get().expect("the router comes first").0.clone())
}

fn navigate(href: &str, options: NavigateOptions) {
    POSTPONED.take();
    let options = NavigateOptions { resolve: false, ..options };
    ROUTER.with(|router| router.get().map(|(_, navigate)| navigate(href, options)));
}

pub fn go(href: &str) {
    navigate(href, NavigateOptions::default());
}

/// Adds nothing to the history, and does not scroll.
pub fn replace(href: &str) {
    let now = js_sys::Date::now();
    let paid_until = PAID_UNTIL.get().max(now) + MILLIS_A_CHANGE;
    if paid_until - now <= CHANGES_AT_ONCE * MILLIS_A_CHANGE {
        PAID_UNTIL.set(paid_until);
        navigate(href, NavigateOptions { replace: true, scroll: false, ..Default::default() });
    } else if POSTPONED.replace(Some((untrack(path), href.to_owned()))).is_none() {
        let catch_up = || {
            if let Some((_, href)) = POSTPONED.take().filter(|(from, _)| *from == untrack(path)) {
                replace(&href);
            }
        };
        set_timeout(catch_up, Duration::from_millis(MILLIS_A_CHANGE as u64));
    }
}

pub fn to(path: &str) -> String {
    ROOT.with(|root| format!("{root}{path}"))
}

/// For a link that is handed to someone else.
pub fn absolute(href: &str) -> String {
    format!("{}{href}", location().origin().unwrap_or_default())
}

pub fn message(id: MessageId) -> String {
    to(&format!("/messages/{id}"))
}

pub fn editor(id: MessageId) -> String {
    to(&format!("/messages/{id}/edit"))
}

pub fn group(id: GroupId) -> String {
    to(&format!("/groups/{id}"))
}

pub fn operation(id: OperationId) -> String {
    to(&format!("/operations/{id}"))
}

pub fn search(query: &str) -> String {
    to(&with("/messages", &[("q", Some(query))]))
}

/// The path with those of the parameters that have a value.
pub fn with(path: &str, parameters: &[(&str, Option<&str>)]) -> String {
    let pairs = parameters.iter().filter_map(|(name, value)| {
        // A query may hold a colon as it is, and a pasted link then reads like its search.
        let value = String::from(js_sys::encode_uri_component((*value)?)).replace("%3A", ":");
        Some(format!("{name}={value}"))
    });
    let query = pairs.collect::<Vec<_>>().join("&");
    let joint = if path.contains('?') { '&' } else { '?' };
    if query.is_empty() { path.to_owned() } else { format!("{path}{joint}{query}") }
}

/// This page, with these parameters in place of those of the same names.
pub fn changed(changes: &[(&str, Option<&str>)]) -> String {
    let kept = parameters();
    let kept = kept.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    let kept = kept.map(|(name, value)| (name.as_str(), Some(value.as_str())));
    with(&path(), &Vec::from_iter(kept.chain(changes.iter().copied())))
}

/// This page for another search.
pub fn searching(query: &str) -> String {
    changed(&[("q", Some(query)), ("cursor", None), ("open", None)])
}

pub fn path() -> String {
    here().pathname.get()
}

/// The router's own map would decode them twice.
fn parameters() -> Vec<(String, String)> {
    let Ok(parsed) = UrlSearchParams::new_with_str(&here().search.read()) else {
        return Vec::new();
    };
    let pair = |pair: wasm_bindgen::JsValue| {
        let pair: js_sys::Array = pair.unchecked_into();
        pair.get(0).as_string().zip(pair.get(1).as_string())
    };
    parsed.entries().into_iter().flatten().filter_map(pair).collect()
}

pub fn use_parameters(name: &'static str) -> Memo<Vec<String>> {
    Memo::new(move |_| {
        parameters().into_iter().filter(|one| one.0 == name).map(|one| one.1).collect()
    })
}

fn parameter(name: &str) -> Option<String> {
    parameters().into_iter().find(|one| one.0 == name).map(|one| one.1)
}

pub fn use_parameter(name: &'static str) -> Memo<Option<String>> {
    Memo::new(move |_| parameter(name))
}

/// The page's search, which starts as the open messages.
pub fn present_search() -> String {
    parameter("q").unwrap_or_else(|| DEFAULT_SEARCH.into())
}

pub fn use_search() -> Memo<String> {
    Memo::new(|_| present_search())
}

/// The `:id` in the page's path. What is not a number reads as 0, which nothing has.
pub fn use_id() -> Memo<i64> {
    let parameters = use_params_map();
    Memo::new(move |_| parameters.read().get_str("id").and_then(|id| id.parse().ok()).unwrap_or(0))
}
