//! The list of operations, and the page of one.

mod detail;

use leptos::prelude::*;
use nixie_api as api;

pub use detail::Operation;

use crate::{
    components::{Badge, Empty, Glyph, ListTable, Meter, PageTitle, Time, Unseen, headings},
    links,
    list::{List, Row},
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Operation", ""),
    ("State", "state"),
    ("Outcome", "optional"),
    ("Planned by", "name extra"),
    ("When", "time optional"),
];

#[component]
pub fn Operations() -> impl IntoView {
    let list = List::new(|| "/operations".into());
    let empty = || {
        view! { <Empty glyph=Glyph::Operations title="No operations yet">"Each replay, repair and discard is listed here, with its outcome."</Empty> }
    };
    view! {
        <header class="page">
            <PageTitle text="Operations" />
            <Unseen count=list.unseen() show=move || list.page.reload() />
        </header>
        <ListTable list class="operations" head=|| headings(COLUMNS) empty row />
    }
}

fn row(Row { item, is_gone }: Row<api::Operation>) -> AnyView {
    let counts = words::outcome_counts(&item);
    let api::Operation {
        id,
        action,
        state,
        outcome,
        failed_again,
        note,
        actor,
        request,
        started_at,
        created_at,
        ..
    } = item;
    let why = note.or(request.reason);
    view! {
        <tr data-row="" tabindex="-1" class:gone=is_gone>
            <td>
                <a class="failure" href=links::operation(id) data-key="Enter">
                    <strong>{words::operation(action, outcome)}</strong>" "<span>{request.query}</span>
                </a>
                {why.map(|why| view! { <p class="quote" title=why.clone()>{why.clone()}</p> })}
            </td>
            <td><Badge word=if is_gone { api::OperationState::Cancelled } else { state } /></td>
            <td class="optional"><div class="underway"><span>{counts}</span><Meter outcome failed_again /></div></td>
            <td class="extra">{actor}</td>
            <td class="optional"><Time at=started_at.unwrap_or(created_at) /></td>
        </tr>
    }
    .into_any()
}
