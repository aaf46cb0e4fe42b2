//! The list of messages.

mod row;
mod selection;

use std::time::Duration;

use leptos::prelude::*;
use nixie_api::{Message, Page};

use super::PAGE_SIZE;
use crate::{
    components::{Empty, Loaded, PageTitle, Pager, SearchBox},
    links,
    remote::Remote,
    words,
};
use row::Row;
use selection::{Selection, SelectionBar};

const POLL: Duration = Duration::from_secs(2);

#[component]
pub fn Messages() -> impl IntoView {
    let (query, cursor) = (links::use_search(), links::use_parameter("cursor"));
    let page = Remote::<Page<Message>>::new(move || {
        links::with(
            "/messages",
            &[("q", Some(&query.read())), ("cursor", cursor.read().as_deref()), PAGE_SIZE],
        )
    });
    // An empty list has no row that could move under the pointer, so it may fill by itself.
    let page = page
        .polled(POLL, |page| page.value.read().as_ref().is_some_and(|page| page.total == Some(0)));
    let selection = Selection::new(query, page);
    let total = move || {
        page.value.read().as_ref().and_then(|page| page.total).filter(|_| !page.outdated.get())
    };

    let list = move |Page { items, next, .. }: Page<Message>| {
        if items.is_empty() {
            return match query.get_untracked() == links::DEFAULT_SEARCH {
                true => view! { <Empty title="No open messages">"Dead letters show up here as they arrive."</Empty> }.into_any(),
                false => view! { <Empty title="No message matches">"Words match whole. Use * for a part of one."</Empty> }.into_any(),
            };
        }
        let names = ["Id", "State", "Failure", "Origin", "Message", "Failed"];
        view! {
            <div class="table">
                <table class="messages">
                    <thead>
                        <tr>
                            <th>
                                <input
                                    type="checkbox"
                                    aria-label="Select this page"
                                    prop:checked=move || selection.has_whole_page()
                                    on:change=move |_| selection.toggle_page()
                                />
                            </th>
                            {names.map(|name| view! { <th scope="col">{name}</th> })}
                        </tr>
                    </thead>
                    <tbody>{items.into_iter().map(|message| view! { <Row message query selection /> }).collect_view()}</tbody>
                </table>
            </div>
            <Pager next />
        }
        .into_any()
    };
    view! {
        <header class="page">
            <PageTitle text="Messages".to_owned() />
            <span class="muted total">{move || total().map(|total| words::count(total, "message"))}</span>
            <Arrivals query page hidden=Signal::derive(move || cursor.read().is_some()) />
        </header>
        <SearchBox path="/messages" problem=page.problem />
        <Loaded remote=page children=list />
        <SelectionBar selection />
    }
}

/// Counts the matches that are newer than the page, and shows them only when asked.
#[component]
fn Arrivals(
    query: Memo<String>,
    page: Remote<Page<Message>>,
    hidden: Signal<bool>,
) -> impl IntoView {
    let newer = Remote::<Page<Message>>::new(move || {
        let newest = page.value.read().as_ref().and_then(|page| Some(page.items.first()?.id));
        let Some(newest) = newest.filter(|_| !hidden.get() && !page.outdated.get()) else {
            return String::new();
        };
        let newer = links::narrowed(&query.read_untracked(), &format!("id:>{newest}"));
        links::with("/messages", &[("q", Some(&newer)), ("limit", Some("1"))])
    })
    .polled(POLL, |_| true);
    move || {
        let count = newer
            .value
            .read()
            .as_ref()?
            .total
            .filter(|count| *count > 0 && !newer.outdated.get())?;
        Some(
            view! { <button class="arrivals" on:click=move |_| page.reload()>{format!("{} new", words::number(count))}</button> },
        )
    }
}
