//! Who did what, and what it changed.

mod filters;

use leptos::prelude::*;
use nixie_api::{AuditAction, AuditEntry};

use crate::{
    client,
    components::{
        Empty, Glyph, Icon, ListTable, Loaded, MessageLink, PageTitle, Time, Unseen, diff_lines,
        headings,
    },
    links,
    list::{List, Row},
    plan::Samples,
    remote::Remote,
    session::{UNLIMITED_VIEWER, use_me},
    words,
};
use filters::Filters;

const COLUMNS: &[(&str, &str)] = &[
    ("Time", "exact-time"),
    ("Actor", "name"),
    ("Action", "name optional"),
    ("What", ""),
    ("Of", "name extra"),
];

#[component]
pub fn Audit() -> impl IntoView {
    let filters = Filters::of_page();
    let list = List::new(move || filters.applied_to("/audit"));
    let export = move |format: &'static str, label: &'static str| {
        let href = move || client::url(&filters.applied_to(&format!("/audit/export/{format}")));
        view! { <a class="button" download="" href=href data-command=format!("Export as {label}")><Icon glyph=Glyph::Download />{label}</a> }
    };
    let head = untrack(|| use_me().may(UNLIMITED_VIEWER)).then(|| {
        let title = "The newest entry's hash. Keep it elsewhere, and nixie audit verify --head can later prove that nothing up to it has changed.";
        view! { <a class="button" download="audit-head.json" href=client::url("/audit/head") title=title data-command="Export the chain's head"><Icon glyph=Glyph::Approve />"Head of the chain"</a> }
    });
    let empty = || {
        view! { <Empty glyph=Glyph::Audit title="No entry matches">"Actors and keys match exactly, and Nixie's own number for a message starts with #."</Empty> }
    };
    view! {
        <header class="page">
            <PageTitle text="Audit" />
            <Unseen count=list.unseen() show=move || list.page.reload() />
            <div class="controls">{export("csv", "CSV")}{export("jsonl", "JSON Lines")}{head}</div>
        </header>
        {filters.form()}
        <ListTable list class="audit" head=|| headings(COLUMNS) empty row />
    }
}

fn row(Row { item, .. }: Row<AuditEntry>) -> AnyView {
    let AuditEntry {
        at, actor, action, summary, reason, message_id, revision, operation_id, ..
    } = item;
    let repair =
        operation_id.filter(|_| matches!(action, AuditAction::Repair | AuditAction::UndoRepair));
    let (edit, is_open) =
        (message_id.zip(revision).filter(|_| action == AuditAction::Edit), RwSignal::new(false));
    let diff = move || match (edit, repair) {
        _ if !is_open.get() => None,
        (Some((id, to)), _) => {
            let diff = Remote::new(move || format!("/messages/{id}/diff?from={}&to={to}", to - 1));
            Some(view! { <Loaded remote=diff children=diff_lines /> }.into_any())
        }
        (None, repair) => repair.map(|id| view! { <Samples id /> }.into_any()),
    };
    let changes = (edit.is_some() || repair.is_some()).then(|| {
        view! { <details on:toggle=move |_| is_open.set(true)><summary data-key="Enter">"What changed"</summary>{diff}</details> }
    });
    view! {
        <tr data-row="" tabindex="-1">
            <td><Time at exact=true /></td>
            <td title=actor.clone()>{actor.clone()}</td>
            <td class="optional"><strong>{words::label(action)}</strong></td>
            <td class="prose">{summary}{reason.map(|reason| view! { <p class="quote">{reason}</p> })}{changes}</td>
            <td class="extra">
                {message_id.map(|id| view! { <MessageLink id /> " " })}
                {operation_id.map(|id| view! { <a href=links::operation(id) data-key="Enter">{format!("operation {id}")}</a> })}
            </td>
        </tr>
    }
    .into_any()
}
