use std::collections::BTreeSet;

use leptos::prelude::*;
use nixie_api::{self as api, DiscrepancyDetail, DiscrepancyState, Message, Note};

use crate::{
    client,
    components::{
        Asking, BackLink, Badge, Button, FailureLink, Loaded, PageTitle, Question, Table, Time,
        headings, use_toast,
    },
    links,
    remote::Remote,
    session::UNLIMITED_OPERATOR,
};

#[component]
pub fn Discrepancy() -> impl IntoView {
    let id = links::use_id();
    let remote =
        Remote::<DiscrepancyDetail>::new(move || format!("/discrepancies/{}", id.get())).live();
    let standing = Memo::new(move |_| {
        remote
            .value
            .read()
            .as_ref()
            .map(|one| (one.discrepancy.state, one.discrepancy.can_be_repaired))
    });
    let (asking, toast) = (expect_context::<Asking>(), use_toast());
    let path = move |rest: &str| format!("/discrepancies/{}{rest}", id.get_untracked());
    let reopen = move || {
        let path = path("/reopen");
        toast.attempt(async move { client::tell(&path).await });
    };
    let annotate = move || {
        let text = "It takes the place of the present one, which stays in the audit.".into();
        asking.ask(
            Question { action: "Set the note", text, field: Some("Note"), is_dangerous: false },
            move |note| {
                let path = path("");
                async move { client::put(&path, &Note { note }).await }
            },
        );
    };
    let actions = move || match standing.get()? {
        (DiscrepancyState::Open, can_be_repaired) => {
            Some(super::actions(vec![(id.get(), can_be_repaired)]))
        }
        (DiscrepancyState::Dismissed, _) => Some(
            view! { <Button label="Reopen" needs=UNLIMITED_OPERATOR on_press=reopen /> }.into_any(),
        ),
        _ => None,
    };
    view! {
        <header class="page">
            <BackLink href=links::to("/ledger") label="Back to the ledger" />
            {move || view! { <PageTitle text=format!("Discrepancy {}", id.get()) /> }}
            {move || standing.get().map(|(state, _)| view! { <Badge word=state /> })}
            <div class="controls"><Button label="Note" needs=UNLIMITED_OPERATOR on_press=annotate />{actions}</div>
        </header>
        <Loaded remote children=content />
    }
}

fn content(DiscrepancyDetail { discrepancy, messages }: DiscrepancyDetail) -> impl IntoView {
    let api::Discrepancy {
        key,
        kind,
        reconciliation,
        columns,
        left,
        right,
        left_count,
        right_count,
        first_seen,
        last_seen,
        closed_at,
        ..
    } = discrepancy;
    let names = BTreeSet::from_iter(left.iter().chain(&right).flat_map(|row| row.keys()));
    let value = |row: &Option<api::Row>, name| {
        row.as_ref().and_then(|row| row.get(name)).map(|value| value.as_str().to_owned())
    };
    let values = names.into_iter().map(|name| {
        view! { <tr class:differs=columns.contains(name)><th scope="row">{name.clone()}</th><td>{value(&left, name)}</td><td>{value(&right, name)}</td></tr> }
    });
    let (values, no_messages) = (values.collect_view(), messages.is_empty());
    let message = |message: Message| {
        view! { <tr><td class="id">{format!("#{}", message.id)}</td><td><FailureLink href=links::message(message.id) message=message.clone() /></td><td><Badge word=message.state /></td></tr> }
    };
    let fact = |name: &'static str, value: Option<AnyView>| {
        value.map(|value| view! { <dt>{name}</dt><dd>{value}</dd> })
    };
    let time = |at| view! { <Time at exact=true /> }.into_any();
    let dismissal = discrepancy
        .dismissed_by
        .zip(discrepancy.reason)
        .map(|(actor, reason)| format!("By {actor}: {reason}"));
    let facts = [
        fact("Found by", Some(reconciliation.into_any())),
        fact(
            "Rows",
            Some(format!("{left_count} on the left, {right_count} on the right").into_any()),
        ),
        fact("First seen", Some(time(first_seen))),
        fact("Last seen", Some(time(last_seen))),
        fact("Resolved", closed_at.map(time)),
        fact("Dismissed", dismissal.map(IntoAny::into_any)),
        fact(
            "Last repair",
            discrepancy.operation_id.map(|id| {
                view! { <a href=links::operation(id)>{format!("Operation {id}")}</a> }.into_any()
            }),
        ),
        fact("Not repaired", discrepancy.problem.map(IntoAny::into_any)),
        fact("Note", discrepancy.note.map(IntoAny::into_any)),
    ];
    view! {
        <div class="columns">
            <div>
                <section class="card flush">
                    <header class="wrapping"><h2>{key}</h2><Badge word=kind /></header>
                    <Table class="sides" head=|| headings(&[("Column", ""), ("Left", ""), ("Right", "")])>{values}</Table>
                </section>
                <section class="card" class:flush=!no_messages>
                    <header><h2>"Messages with this key"</h2></header>
                    {match no_messages {
                        true => view! { <p class="muted">"No dead letter has it as its business key or its id."</p> }.into_any(),
                        false => view! { <Table class="related" head=|| headings(&[("Id", "id"), ("Failure", ""), ("State", "state")])>{messages.into_iter().map(message).collect_view()}</Table> }.into_any(),
                    }}
                </section>
            </div>
            <aside><section class="card"><h2>"Details"</h2><dl class="facts">{facts}</dl></section></aside>
        </div>
    }
}
