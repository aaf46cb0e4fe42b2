use leptos::prelude::*;
use nixie_api::{Group, Page};

use super::PAGE_SIZE;
use crate::{
    components::{Empty, FailureLink, Loaded, PageTitle, Pager, SearchBox, Table, Time},
    links,
    plan::{ActionButtons, Selected},
    remote::Remote,
    words,
};

#[component]
pub fn Groups() -> impl IntoView {
    let (query, cursor) = (links::use_search(), links::use_parameter("cursor"));
    let page = Remote::<Page<Group>>::new(move || {
        links::with(
            "/groups",
            &[("q", Some(&query.read())), ("cursor", cursor.read().as_deref()), PAGE_SIZE],
        )
    });
    let row = move |Group { id, count, states, first_seen, last_seen, latest }| {
        let members = links::narrowed(&query.read_untracked(), &format!("group:{id}"));
        let (href, states, origin) =
            (links::search(&members), Vec::from_iter(states.into_keys()), latest.origin.clone());
        view! {
            <tr>
                <td><strong>{words::number(count)}</strong></td>
                <td><FailureLink message=latest href /></td>
                <td>{origin}</td>
                <td><Time at=first_seen /></td>
                <td><Time at=last_seen /></td>
                <td><div class="controls"><ActionButtons states selected=Selected::Query(members) /></div></td>
            </tr>
        }
    };
    let list = move |Page { items, next, .. }: Page<Group>| {
        match items.is_empty() {
        true => view! { <Empty title="No groups">"Messages with the same origin and kind of failure are grouped here."</Empty> }.into_any(),
        false => view! {
            <Table class="groups" columns=&["Messages", "Failure", "Origin", "First seen", "Last seen", "Actions"]>
                {items.into_iter().map(row).collect_view()}
            </Table>
            <Pager next />
        }
        .into_any(),
    }
    };
    view! {
        <header class="page"><PageTitle text="Groups".to_owned() /></header>
        <SearchBox path="/groups" problem=page.problem />
        <Loaded remote=page children=list />
    }
}
