//! The list of messages, between its facets and the preview of one.

mod columns;
mod row;
mod selection;

use leptos::prelude::*;
use nixie_api::{Message, Page};

use super::message::{Preview, neighbours};
use crate::{
    components::{Empty, Glyph, ListTable, PageTitle, Unseen, headings},
    dom, links,
    list::List,
    remote::Remote,
    search::{Facets, SearchBox, saved, terms},
    words,
};
use selection::{Selection, SelectionBar};

#[component]
pub fn Messages() -> impl IntoView {
    let (query, columns, open) =
        (links::use_search(), links::use_parameters("column"), links::use_parameter("open"));
    let previewed = Memo::new(move |_| open.read().as_ref()?.parse().ok());
    let list =
        List::<Message>::searching(query, "id", move |query| saved::path(query, &columns.read()));
    let selection = Selection::new(query, list);
    Effect::new(move || {
        let ids = list.ids();
        // The URL may already be that of the next page.
        if !ids.is_empty() && links::path() == links::to("/messages") {
            neighbours::remember(links::changed(&[]), ids);
        }
    });
    // Someone who comes back from a message finds its row again.
    let has_rows = Memo::new(move |_| !list.ids().is_empty());
    Effect::new(move |was_done: Option<bool>| {
        if has_rows.get() && was_done != Some(true) {
            let id = neighbours::take_last_seen().or(previewed.get_untracked());
            request_animation_frame(move || {
                let row = id.and_then(|id| dom::find(&format!("#message-{id}")));
                row.inspect(dom::focus_in_place).inspect(dom::reveal);
            });
        }
        has_rows.get() || was_done == Some(true)
    });

    let head = move || {
        view! {
            <th class="tick">
                <input
                    type="checkbox"
                    aria-label="Select this page"
                    prop:checked=move || selection.has_whole_page()
                    on:change=move |_| selection.toggle_page()
                />
            </th>
            {headings(&[("Id", "id"), ("Failure", ""), ("Origin", "name optional")])}
            {columns::headings(columns)}
            {headings(&[("Failed", "time last")])}
        }
    };
    let empty = move || match query.get() == links::DEFAULT_SEARCH {
        true => {
            view! { <Empty glyph=Glyph::Check title="No open messages">"Dead letters show up here as they arrive."</Empty> }
        }
        false => {
            view! { <Empty glyph=Glyph::Search title="No message matches">"Words match whole. Use * for a part of one."</Empty> }
        }
    };
    view! {
        <header class="page">
            <PageTitle text="Messages" />
            <span class="muted total">{move || list.total().map(|total| words::count(total, "message"))}</span>
            <Arrivals query list />
        </header>
        <div class="toolbar"><SearchBox /><columns::Picker columns /><saved::SaveButton query columns /></div>
        <div class="browser" class:previewing=move || previewed.read().is_some()>
            <Facets />
            <div class="results" class:has-columns=move || !columns.read().is_empty()>
                <ListTable list class="messages" head empty row=move |one| row::row(one, query, previewed, selection) />
                <SelectionBar selection />
            </div>
            <Show when=move || previewed.read().is_some()><Preview id=previewed /></Show>
        </div>
    }
}

/// More may have come than a page holds, so it counts them by a search of its own.
#[component]
fn Arrivals(query: Memo<String>, list: List<Message>) -> impl IntoView {
    let (cursor, unseen) = (links::use_parameter("cursor"), list.unseen());
    let newer = Remote::<Page<Message>>::new(move || {
        let newest =
            list.ids().first().copied().filter(|_| unseen.get() > 0 && cursor.read().is_none());
        let newer =
            newest.map(|newest| terms::narrowed(&query.read_untracked(), &format!("id:>{newest}")));
        newer
            .map(|newer| links::with("/messages", &[("q", Some(&newer)), ("limit", Some("1"))]))
            .unwrap_or_default()
    })
    .live();
    let count = Signal::derive(move || {
        let counted = newer
            .value
            .read()
            .as_ref()
            .and_then(|page| page.total)
            .filter(|_| !newer.outdated.get());
        counted.unwrap_or(0).max(unseen.get())
    });
    view! { <Unseen count show=move || list.page.reload() /> }
}
