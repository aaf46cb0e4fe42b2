//! The list of groups, and the page of one.

mod detail;

use leptos::prelude::*;
use nixie_api::{self as api, MessageState, Page};

pub use detail::Group;

use super::PAGE_SIZE;
use crate::{
    components::{FailureLink, Loaded, PageTitle, PagedTable, SearchBox, Time},
    links,
    plan::{ActionButtons, Selected},
    remote::Remote,
    words,
};

#[component]
pub fn Groups() -> impl IntoView {
    let (query, cursor) = (links::use_search(), links::use_parameter("cursor"));
    let page = Remote::<Page<api::Group>>::new(move || {
        links::with(
            "/groups",
            &[("q", Some(&query.read())), ("cursor", cursor.read().as_deref()), PAGE_SIZE],
        )
    });
    let row = move |group: api::Group| {
        let api::Group { id, count, states, last_seen, trend, annotation, latest, .. } =
            group.clone();
        let members = links::narrowed(&query.read_untracked(), &format!("group:{id}"));
        let (states, origin) = (Vec::from_iter(states.into_keys()), latest.origin.clone());
        let matches = links::search(&members);
        view! {
            <tr>
                <td><a href=matches><strong>{words::number(count)}</strong></a></td>
                <td>
                    <div class="tagged">
                        <FailureLink message=latest href=format!("/groups/{id}") />
                        {annotation.owner.map(|owner| view! { <span class="tag">{owner}</span> })}
                        <Regressed group />
                    </div>
                    {annotation.note.map(|note| view! { <p class="quote">{note}</p> })}
                </td>
                <td>{origin}</td>
                <td><Trend trend /></td>
                <td><Time at=last_seen /></td>
                <td><div class="controls"><ActionButtons states selected=Selected::Query(members) /></div></td>
            </tr>
        }
    };
    let list = move |page: Page<api::Group>| {
        view! {
            <PagedTable
                page
                row
                class="groups"
                columns=&["Messages", "Failure", "Origin", "Last 24 hours", "Last seen", "Actions"]
                empty=("No groups", "Messages with the same origin and kind of failure are grouped here.")
            />
        }
    };
    view! {
        <header class="page"><PageTitle text="Groups".to_owned() /></header>
        <SearchBox path="/groups" problem=page.problem />
        <Loaded remote=page children=list />
    }
}

#[component]
fn Regressed(group: api::Group) -> impl IntoView {
    let is_back = group.regressed_at.is_some() && group.states.contains_key(&MessageState::Open);
    is_back.then(|| view! { <span class="badge" data-tone="danger" title="It came back after being cleared">"Regressed"</span> })
}

/// A bar for each hour.
#[component]
fn Trend(trend: Vec<i64>) -> impl IntoView {
    let highest = trend.iter().copied().max().unwrap_or(0).max(1);
    let bar = |(hour, count): (usize, &i64)| {
        format!("M{} 20v-{}", hour * 4 + 2, 1 + count * 19 / highest + i64::from(*count > 0))
    };
    let bars: String = trend.iter().enumerate().map(bar).collect();
    let label = format!("{} in the last 24 hours", words::count(trend.iter().sum(), "message"));
    view! { <svg class="trend" viewBox="0 0 96 20" role="img" aria-label=label><path d=bars /></svg> }
}
