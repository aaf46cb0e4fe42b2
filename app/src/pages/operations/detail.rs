use leptos::prelude::*;
use nixie_api::{self as api, OperationItem, OperationState, Page};

use super::title;
use crate::{
    client,
    components::{Badge, Loaded, MessageLink, PageTitle, PagedTable, ProblemNote, Time},
    links,
    pages::PAGE_SIZE,
    plan::{FollowUps, Progress, StartForm, Summary, in_words, watch},
    remote::{Remote, Task},
    words,
};

#[component]
pub fn Operation() -> impl IntoView {
    let id = links::use_id();
    let (operation, cancelling) = (watch(move || Some(id.get())), Task::default());
    let phase = Memo::new(move |_| {
        operation.value.read().as_ref().map(|operation| (operation.id, operation.state))
    });
    let cancel = move || {
        let path = format!("/operations/{}/cancel", id.get_untracked());
        cancelling.run(async move { client::tell(&path).await }, move |()| operation.reload());
    };
    // Drawn anew only when its state changes: the parts inside follow the counts by themselves.
    let page = move || {
        phase.get()?;
        let current = operation.value.get_untracked()?;
        let api::Operation { actor, created_at, state, request, .. } = current.clone();
        Some(view! {
            <header class="page">
                <PageTitle text=title(&current) />
                <span class="muted">"Planned by " {actor} ", " <Time at=created_at /></span>
            </header>
            {request.query.map(|query| view! { <p class="muted">"Selected by " <code>{query}</code></p> })}
            {request.operation.map(|id| view! { <p class="muted">"The messages of " <a href=links::operation(id)>{format!("operation {id}")}</a></p> })}
            {request.fixes.iter().map(|fix| view! { <p><code>{in_words(fix)}</code></p> }).collect_view()}
            {request.reason.map(|reason| view! { <p class="quote">{reason}</p> })}
            <div class="columns even">
                <section class="card"><h2>"Plan"</h2><Summary operation=current.clone() /></section>
                <section class="card">
                    <h2>"Run"</h2>
                    {match state {
                        OperationState::Planned => view! { <StartForm plan=current operation on_dismiss=cancel /> }.into_any(),
                        _ => view! { <Progress operation /><FollowUps operation=current /> }.into_any(),
                    }}
                </section>
            </div>
            <Items id operation />
        })
    };
    view! {
        <ProblemNote problem=operation.problem />
        <ProblemNote problem=cancelling.problem />
        {page}
    }
}

#[component]
fn Items(id: Memo<i64>, operation: Remote<api::Operation>) -> impl IntoView {
    let [verdict, outcome, cursor] = ["verdict", "outcome", "cursor"].map(links::use_parameter);
    let items = Remote::<Page<OperationItem>>::new(move || {
        let [verdict, outcome, cursor] = [verdict, outcome, cursor].map(|value| value.get());
        let parameters = [
            ("verdict", verdict.as_deref()),
            ("outcome", outcome.as_deref()),
            ("cursor", cursor.as_deref()),
            PAGE_SIZE,
        ];
        links::with(&format!("/operations/{}/items", id.get()), &parameters)
    });
    let tab = move |name: &'static str, word: Option<&'static str>| {
        let href = links::with(&links::operation(id.get()), &[(name, word)]);
        let chosen = verdict.get().or(outcome.get());
        view! { <a href=href aria-current=(chosen.as_deref() == word).then_some("page")>{word.map_or("All".into(), words::label)}</a> }
    };
    let tabs = move || {
        let current = operation.value.get()?;
        let verdicts = current.plan.keys().map(|verdict| tab("verdict", Some(verdict.into())));
        let outcomes = words::outcomes(current.outcome)
            .into_iter()
            .filter(|(_, count)| *count > 0 && current.started_at.is_some());
        let outcomes = outcomes.map(|(outcome, _)| tab("outcome", Some(outcome.into())));
        Some([tab("", None)].into_iter().chain(verdicts).chain(outcomes).collect_view())
    };
    let row = |OperationItem { id, verdict, outcome, reason, related_id, .. }| {
        view! {
            <tr>
                <td><MessageLink id /></td>
                <td><Badge word=verdict /></td>
                <td><Badge word=outcome /></td>
                <td class="prose">{reason}{related_id.filter(|twin| *twin != id).map(|id| view! { " See " <MessageLink id /> })}</td>
            </tr>
        }
    };
    let list = move |page: Page<OperationItem>| {
        view! {
            <PagedTable
                page
                row
                class="items"
                columns=&["Message", "Verdict", "Outcome", "Why"]
                empty=("No messages", "A plan that is never started does not keep its selection.")
            />
        }
    };
    view! {
        <nav class="tabs" aria-label="Messages of the operation">{tabs}</nav>
        <Loaded remote=items children=list />
    }
}
