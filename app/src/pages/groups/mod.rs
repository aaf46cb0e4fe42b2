//! The list of groups, and the page of one.

mod detail;

use leptos::prelude::*;
use nixie_api::{self as api, GroupId, MessageState, Underway};

pub use detail::Group;

use crate::{
    components::{Empty, Glyph, ListTable, PageTitle, Time, Unseen, headings},
    links,
    list::{List, Row},
    live::use_live,
    plan::{ActionButtons, Selected, UnderwayLink},
    search::{Facets, SearchBox, terms},
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Count", "count number"),
    ("Failure", ""),
    ("Origin", "name optional"),
    ("24 hours", "trend extra"),
    ("First seen", "time extra"),
    ("Last seen", "time optional"),
    ("Actions", "work unlabelled"),
];

#[component]
pub fn Groups() -> impl IntoView {
    let query = links::use_search();
    let list = List::<api::Group>::searching(query, "group", path);
    let empty = || {
        view! { <Empty glyph=Glyph::Groups title="No groups">"Messages with the same origin and kind of failure are grouped here."</Empty> }
    };
    view! {
        <header class="page">
            <PageTitle text="Groups" />
            <span class="muted">{move || list.total().map(|total| words::count(total, "group"))}</span>
            <Unseen count=list.unseen() show=move || list.page.reload() />
        </header>
        <div class="toolbar"><SearchBox /></div>
        <Facets only_states=true />
        <ListTable list class="groups" head=|| headings(COLUMNS) empty row=move |one| row(one, &query.read()) />
    }
}

pub fn path(query: &str) -> String {
    links::with("/groups", &[("q", Some(query))])
}

fn row(Row { item: group, is_gone }: Row<api::Group>, query: &str) -> AnyView {
    let regressed = regressed(&group);
    let api::Group { id, count, states, first_seen, last_seen, trend, annotation, latest, .. } =
        group;
    let (kind, text) = words::failure(&latest);
    let members = terms::narrowed(query, &format!("group:{id}"));
    let (matches, origin) = (links::search(&members), latest.origin);
    let states = if is_gone { Vec::new() } else { states.into_keys().collect() };
    let work = underway_in(id);
    let actions = move || {
        match work.get() {
        Some(operation) => view! { <UnderwayLink operation /> }.into_any(),
        None if is_gone => view! { <span class="badge" data-tone="success">"Cleared"</span> }.into_any(),
        None => view! { <ActionButtons states=states.clone() selected=Selected::Query(members.clone()) compact=true /> }.into_any(),
    }
    };
    view! {
        <tr data-row="" tabindex="-1" class:gone=is_gone>
            <td class="number">
                <a class="subtle" href=matches data-command="List the group's messages"><strong>{words::number(if is_gone { 0 } else { count })}</strong></a>
            </td>
            <td>
                <div class="tagged">
                    <a class="failure" href=links::group(id) data-key="Enter"><strong>{kind}</strong></a>
                    {regressed}
                    {annotation.owner.map(|owner| view! { <span class="tag" title=format!("Owner: {owner}")>{owner.clone()}</span> })}
                </div>
                <p class="failure muted" title=text.clone()>{text.clone()}</p>
                {annotation.note.map(|note| view! { <p class="quote" title=note.clone()>{note.clone()}</p> })}
            </td>
            <td class="optional" title=origin.clone()>{origin.clone()}</td>
            <td class="extra"><Trend trend /></td>
            <td class="extra"><Time at=first_seen /></td>
            <td class="optional"><Time at=last_seen /></td>
            <td class="work"><div class="controls">{actions}</div></td>
        </tr>
    }
    .into_any()
}

/// The newest started operation that was selected by the group.
fn underway_in(id: GroupId) -> Memo<Option<Underway>> {
    use_live().part(move |status| {
        let is_here = |one: &&Underway| {
            one.state != api::OperationState::Planning
                && one.query.as_ref().is_some_and(|query| terms::has(query, &format!("group:{id}")))
        };
        status.operations.iter().rfind(is_here).cloned()
    })
}

fn regressed(group: &api::Group) -> Option<AnyView> {
    let is_back = group.regressed_at.is_some() && group.states.contains_key(&MessageState::Open);
    is_back.then(|| view! { <span class="badge" data-tone="danger" title="It came back after being cleared">"Regressed"</span> }.into_any())
}

/// A bar for each hour.
#[component]
pub fn Trend(trend: Vec<i64>) -> impl IntoView {
    let highest = trend.iter().copied().max().unwrap_or(0).max(1);
    let bars = |is_drawn: fn(i64) -> bool| {
        let bar = |(hour, count): (usize, &i64)| {
            is_drawn(*count).then(|| {
                format!(
                    "M{} 20v-{}",
                    hour * 4 + 2,
                    1 + count * 17 / highest + 2 * i64::from(*count > 0)
                )
            })
        };
        trend.iter().enumerate().filter_map(bar).collect::<String>()
    };
    let label = format!("{} in the last 24 hours", words::count(trend.iter().sum(), "message"));
    view! {
        <svg class="sparkline" viewBox="0 0 96 20" role="img" aria-label=label>
            <path class="quiet-hours" d=bars(|count| count == 0) />
            <path d=bars(|count| count > 0) />
        </svg>
    }
}
