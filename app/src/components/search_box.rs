use leptos::{ev::SubmitEvent, html::Input, prelude::*};
use leptos_router::hooks::use_navigate;
use nixie_api::{MessageState, Problem};

use super::{Glyph, Icon};
use crate::{links, remote::reload_all, words};

const TABS: [MessageState; 7] = [
    MessageState::Open,
    MessageState::InDoubt,
    MessageState::Replayed,
    MessageState::Processed,
    MessageState::FailedAgain,
    MessageState::Duplicate,
    MessageState::Discarded,
];

/// The search of the page at `path`, with a tab for each state that people look for.
#[component]
pub fn SearchBox(path: &'static str, problem: RwSignal<Option<Problem>>) -> impl IntoView {
    let (query, input, navigate) = (links::use_search(), NodeRef::<Input>::new(), use_navigate());
    let link = move |query: &str| links::with(path, &[("q", Some(query))]);
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let typed = input.get_untracked().map(|input| input.value()).unwrap_or_default();
        if typed == query.get_untracked() {
            reload_all();
        }
        navigate(&link(&typed), Default::default());
    };
    let mistake = move || problem.read().as_ref().and_then(|problem| problem.position);
    let pointer = move || {
        let text: Vec<_> = query.read().chars().collect();
        let (before, rest) = text.split_at_checked(mistake()?)?;
        let (wrong, after) =
            rest.split_at(rest.iter().position(|c| *c == ' ').unwrap_or(rest.len()));
        let [before, wrong, after] = [before, wrong, after].map(String::from_iter);
        Some(view! { <p class="mistake">{before}<mark>{wrong}</mark>{after}</p> })
    };
    let tab = move |state: Option<MessageState>| {
        let href = move || {
            let (query, state) = (query.get(), state.map(|state| format!("state:{state}")));
            let rest = split_state(&query).1;
            let rest = if rest.contains(" OR ") && !rest.starts_with('(') {
                format!("({rest})")
            } else {
                rest.into()
            };
            link(format!("{} {rest}", state.unwrap_or_default()).trim())
        };
        let current = move || (split_state(&query.read()).0 == state).then_some("page");
        view! { <a href=href aria-current=current>{state.map_or("All".into(), words::label)}</a> }
    };
    view! {
        <form class="search" role="search" on:submit=submit>
            <Icon glyph=Glyph::Search />
            <input
                node_ref=input
                type="search"
                aria-label="Search"
                aria-invalid=move || mistake().is_some().to_string()
                placeholder="ORD-10293  origin:payments  error:*Timeout*  body.amount:>100  failed:>-2h"
                spellcheck="false"
                autocomplete="off"
                prop:value=query
            />
        </form>
        {pointer}
        <nav class="tabs" aria-label="States">{TABS.map(Some).map(tab)}{tab(None)}</nav>
    }
}

/// The state that a query starts with, and the rest of it.
fn split_state(query: &str) -> (Option<MessageState>, &str) {
    let (first, rest) = query.trim().split_once(' ').unwrap_or((query.trim(), ""));
    match first.strip_prefix("state:").and_then(|state| state.parse().ok()) {
        Some(state) if !rest.starts_with("OR ") => (Some(state), rest.trim()),
        _ => (None, query.trim()),
    }
}
