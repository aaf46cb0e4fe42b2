use leptos::prelude::*;
use nixie_api::{Run, RunCause, RunState};

use crate::{
    components::{BackLink, Badge, Empty, Glyph, ListTable, PageTitle, Time, Unseen, headings},
    links,
    list::{List, Row},
    session::unless_limited,
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Reconciliation", "name"),
    ("Result", ""),
    ("State", "state optional"),
    ("Rows read", "name extra"),
    ("Begun by", "name extra"),
    ("When", "time optional"),
];

#[component]
pub fn Runs() -> impl IntoView {
    unless_limited(|| {
        let name = links::use_parameter("reconciliation");
        let list =
            List::new(move || links::with("/runs", &[("reconciliation", name.read().as_deref())]));
        let empty = || view! { <Empty glyph=Glyph::Ledger title="No runs yet">"Each run of a reconciliation is listed here."</Empty> };
        view! {
            <header class="page">
                <BackLink href=links::to("/ledger") label="Back to the ledger" />
                <PageTitle text="Run history" />
                <Unseen count=list.unseen() show=move || list.page.reload() />
            </header>
            <ListTable list class="runs" head=|| headings(COLUMNS) empty row />
        }
        .into_any()
    })
}

fn row(Row { item: run, .. }: Row<Run>) -> AnyView {
    let counts = [(run.opened, "opened"), (run.resolved, "resolved"), (run.pending, "in grace")];
    let counts = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {} {what}", words::number(count)));
    let found = (run.state == RunState::Done)
        .then(|| words::count(run.differences, "difference") + &String::from_iter(counts));
    let cause = if run.cause == RunCause::SecondLook { "A second look" } else { "The schedule" };
    let rows = Vec::from_iter(run.left_rows.into_iter().chain(run.right_rows).map(words::number));
    view! {
        <tr>
            <td>{run.reconciliation}</td>
            <td class="prose">{run.problem.or(found)}" "{run.operation_id.map(|id| view! { <a href=links::operation(id)>"Its repair"</a> })}{run.compared.map(|columns| view! { <p class="muted">"Compared "{columns}</p> })}</td>
            <td class="optional"><Badge word=run.state /></td>
            <td class="extra">{rows.join(" and ")}</td>
            <td class="extra">{run.actor.unwrap_or(cause.into())}</td>
            <td class="optional"><Time at=run.created_at /></td>
        </tr>
    }
    .into_any()
}
