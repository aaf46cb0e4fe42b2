use leptos::prelude::*;
use nixie_api::{self as api, OperationItem, OperationState};

use crate::{
    client,
    components::{
        BackLink, Badge, Empty, Glyph, Icon, ListTable, MessageLink, PageTitle, ProblemNote, Time,
        Unseen, headings,
    },
    links,
    list::{List, Row},
    plan::{Approval, FollowUps, Progress, StartForm, Summary, in_words, watch},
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
        let path = format!("/operations/{}/drop", id.get_untracked());
        cancelling.run(async move { client::tell(&path).await }, move |()| operation.reload());
    };
    // Drawn anew only when its state changes: the parts inside follow the counts by themselves.
    let page = move || {
        phase.get()?;
        let current = operation.value.get_untracked()?;
        let api::Operation { actor, requested_by, approved_by, created_at, state, request, .. } =
            current.clone();
        Some(view! {
            <header class="page">
                <BackLink href=links::to("/operations") label="Back to the operations" />
                <PageTitle text=words::operation(current.action, current.outcome) />
                <span class="muted">"Planned by " {actor} ", " <Time at=created_at /></span>
                <div class="controls">
                    <a class="button" href=links::to(&format!("/audit?operation={}", current.id))><Icon glyph=Glyph::Audit />"Its audit"</a>
                    <a class="button" target="_blank" rel="external" href=client::url(&format!("/operations/{}/report", current.id)) data-command="Open the printable report"><Icon glyph=Glyph::Report />"Report"</a>
                </div>
            </header>
            <div class="columns even">
                <section class="card">
                    <h2>"Plan"</h2>
                    <Summary operation=current.clone() />
                    <dl class="facts">
                        {request.fixes.iter().map(|fix| view! { <dt>"Change"</dt><dd><code>{in_words(fix)}</code></dd> }).collect_view()}
                        {request.reason.map(|reason| view! { <dt>"Reason"</dt><dd>{reason}</dd> })}
                        {approved_by.zip(requested_by).map(|(approver, requester)| view! { <dt>"Approved by"</dt><dd>{format!("{approver}, for {requester}")}</dd> })}
                    </dl>
                </section>
                <section class="card">
                    <h2>"Run"</h2>
                    {match state {
                        OperationState::Planned => view! { <StartForm plan=current operation on_dismiss=cancel /> }.into_any(),
                        OperationState::AwaitingApproval => view! { <Approval request=current operation /> }.into_any(),
                        _ => view! { <Progress operation /><FollowUps operation=current /> }.into_any(),
                    }}
                </section>
            </div>
        })
    };
    view! {
        <ProblemNote problem=operation.problem />
        <ProblemNote problem=cancelling.problem />
        {page}
        {move || (phase.read().is_none() && operation.problem.read().is_none()).then(|| view! { <p class="loading">"Loading…"</p> })}
        <Show when=move || phase.read().is_some()><Items id operation /></Show>
    }
}

#[component]
fn Items(id: Memo<i64>, operation: Remote<api::Operation>) -> impl IntoView {
    const FILTERS: [&str; 4] = ["verdict", "outcome", "line", "failed_again"];
    let chosen = FILTERS.map(links::use_parameter);
    let list = List::<OperationItem>::new(move || {
        let values = chosen.map(|value| value.get());
        let filters = Vec::from_iter(FILTERS.into_iter().zip(values.iter().map(Option::as_deref)));
        links::with(&format!("/operations/{}/items", id.get()), &filters)
    });
    let tab = move |name: &'static str, word: Option<&'static str>, count: i64| {
        let href = links::with(&links::operation(id.get()), &[(name, word)]);
        let is_chosen = chosen.iter().find_map(Get::get).as_deref() == word;
        view! {
            <a href=href data-noscroll="" aria-current=is_chosen.then_some("true")>
                <span>{words::label(if word == Some("true") { name } else { word.unwrap_or("all") })}</span>" "<span class="count">{words::number(count)}</span>
            </a>
        }
    };
    let tabs = move || {
        let api::Operation { plan, outcome, failed_again, started_at, .. } =
            operation.value.get()?;
        let mut tabs = vec![tab("", None, outcome.total())];
        let outcomes = words::outcomes(outcome)
            .into_iter()
            .filter(|(_, count)| *count > 0 && started_at.is_some());
        tabs.extend(outcomes.map(|(outcome, count)| tab("outcome", Some(outcome.into()), count)));
        tabs.extend((failed_again > 0).then(|| tab("failed_again", Some("true"), failed_again)));
        let verdicts = plan.iter().filter(|_| plan.len() > 1);
        tabs.extend(verdicts.map(|(verdict, count)| tab("verdict", Some(verdict.into()), *count)));
        Some(tabs)
    };
    let row = |Row {
                   item:
                       OperationItem { id, verdict, outcome, failed_again, reason, related_id, .. },
                   is_gone,
               }| {
        let related = related_id.filter(|twin| *twin != id);
        view! {
            <tr data-row="" tabindex="-1" class:gone=is_gone>
                <td><a class="id" href=links::message(id) data-key="Enter">{format!("#{id}")}</a></td>
                <td class="optional"><Badge word=verdict /></td>
                <td><Badge word=if failed_again { "failed_again" } else { outcome.into() } /></td>
                <td class="prose">{reason}{related.map(|id| view! { " See " <MessageLink id /> })}</td>
            </tr>
        }
        .into_any()
    };
    let head = || {
        headings(&[
            ("Message", "id"),
            ("Verdict", "state optional"),
            ("Outcome", "state"),
            ("Why", ""),
        ])
    };
    let empty = || {
        view! { <Empty glyph=Glyph::Messages title="No messages">"None is in this part of it. A plan that is never started does not keep its selection."</Empty> }
    };
    view! {
        <nav class="facets only-states" aria-label="Messages of the operation">
            <div>{tabs}<Unseen count=list.unseen() show=move || list.page.reload() /></div>
        </nav>
        <ListTable list class="items" head empty row />
    }
}
