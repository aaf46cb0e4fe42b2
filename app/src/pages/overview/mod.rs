//! The first page: how bad it is, what is being done, and what needs a person.

mod attention;
mod chart;

use leptos::prelude::*;
use nixie_api::{self as api, MessageState, OperationState, Page, Queue};

use super::{
    groups::{self, Trend},
    queues::Found,
};
use crate::{
    components::{
        Badge, Empty, FailureLink, Glyph, ListTable, Loaded, PageTitle, Time, Unseen, headings,
    },
    links,
    list::{self, List, Row},
    live::use_live,
    plan::UnderwayLink,
    remote::Remote,
    words,
};

/// In hours.
const SPANS: [(&str, &str); 4] =
    [("1", "1 hour"), ("24", "24 hours"), ("168", "7 days"), ("720", "30 days")];
const DEFAULT_SPAN: &str = "24";

#[component]
pub fn Overview() -> impl IntoView {
    let is_new =
        use_live().part(|status| Some(status.queues.is_empty() && status.states.is_empty()));
    move || {
        match is_new.get() {
        Some(true) => view! {
            <header class="page"><PageTitle text="Overview" /></header>
            <Empty glyph=Glyph::Queues title="Mirror your first queue">
                "Pick a dead-letter queue below, or start Nixie with " <code>"--queue orders.dlq"</code>
                ". Its messages then move here, where you can find, repair and replay them."
            </Empty>
            <Found />
        }
        .into_any(),
        Some(false) => view! { <Dashboard /> }.into_any(),
        None => view! { <header class="page"><PageTitle text="Overview" /></header><p class="loading">"Loading…"</p> }.into_any(),
    }
    }
}

#[component]
fn Dashboard() -> impl IntoView {
    let chosen = links::use_parameter("hours");
    let hours = Memo::new(move |_| chosen.get().unwrap_or(DEFAULT_SPAN.into()));
    let overview = Remote::<api::Overview>::new(move || {
        links::with("/overview", &[("hours", Some(&hours.read()))])
    })
    .live();
    let queues = Remote::<Page<Queue>>::new(|| "/queues".into()).live();
    let span = move |(span, name): (&'static str, &'static str)| {
        view! { <a href=links::to(&format!("/?hours={span}")) aria-current=move || (hours.get() == span).then_some("true")>{name}</a> }
    };
    let activity = Memo::new(move |_| overview.value.get().map(|overview| overview.activity));
    view! {
        <header class="page">
            <PageTitle text="Overview" />
            <nav class="segments" aria-label="Span of time">{SPANS.map(span)}</nav>
        </header>
        // What comes and goes is beside the rows, and so cannot push them about.
        <div class="columns dashboard">
            <div><Figures overview /><chart::Chart activity problem=overview.problem /><WorstGroups /></div>
            <div><attention::Attention queues /><Running /><QueueHealth queues /></div>
        </div>

    }
}

#[component]
fn Figures(overview: Remote<api::Overview>) -> impl IntoView {
    let open = use_live().part(|status| status.count(MessageState::Open));
    let sum = move |of: fn(&api::Activity) -> i64| {
        move || {
            overview
                .value
                .read()
                .as_ref()
                .map_or("–".into(), |overview| words::number(of(&overview.activity)))
        }
    };
    let oldest = move || {
        match overview.value.get().and_then(|overview| overview.oldest_open) {
        Some(oldest) => {
            view! { <a href=links::message(oldest.id)><Time at=oldest.failed_at.unwrap_or(oldest.captured_at) /></a> }.into_any()
        }
        None => "–".into_any(),
    }
    };
    view! {
        <dl class="tiles">
            <div><dt>"Open messages"</dt><dd><a href=links::search(links::DEFAULT_SEARCH)>{move || words::number(open.get())}</a></dd></div>
            <div><dt>"Failed in this span"</dt><dd>{sum(|activity| activity.arrivals.iter().sum())}</dd></div>
            <div><dt>"Closed in this span"</dt><dd>{sum(closed)}</dd></div>
            <div><dt>"Oldest open message"</dt><dd>{oldest}</dd></div>
        </dl>
    }
}

/// What failed again was not closed after all.
fn closed(activity: &api::Activity) -> i64 {
    let signed = |(state, counts): (&MessageState, &Vec<i64>)| {
        counts.iter().sum::<i64>() * if *state == MessageState::FailedAgain { -1 } else { 1 }
    };
    activity.outcomes.iter().map(signed).sum::<i64>().max(0)
}

#[component]
fn WorstGroups() -> impl IntoView {
    let top =
        Remote::new(|| links::with(&groups::path(links::DEFAULT_SEARCH), &[("limit", Some("6"))]));
    let list =
        List::of(top, |ids| Some(groups::path(&list::only(links::DEFAULT_SEARCH, "group", ids))));
    let row = |Row { item: api::Group { id, count, trend, latest, .. }, is_gone }| {
        let origin = latest.origin.clone();
        view! {
            <tr data-row="" tabindex="-1" class:gone=is_gone>
                <td class="number"><strong>{words::number(if is_gone { 0 } else { count })}</strong></td>
                <td><FailureLink message=latest href=links::group(id) /></td>
                <td class="optional">{origin}</td>
                <td class="optional"><Trend trend /></td>
            </tr>
        }
        .into_any()
    };
    let head = || {
        headings(&[
            ("Open", "count number"),
            ("Failure", ""),
            ("Origin", "state optional"),
            ("24 hours", "trend optional"),
        ])
    };
    let empty = || view! { <Empty glyph=Glyph::Check title="No open messages">"Dead letters show up here as they arrive."</Empty> };
    view! {
        <section class="card flush">
            <header>
                <h2>"Worst groups"</h2>
                <Unseen count=list.unseen() show=move || top.reload() />
                <a class="aside" href=links::to("/groups")>"All groups"</a>
            </header>
            <ListTable list class="worst" head empty row unpaged=true />
        </section>
    }
}

#[component]
fn Running() -> impl IntoView {
    let running = use_live().part(|status| {
        Vec::from_iter(
            status.operations.iter().filter(|one| one.state == OperationState::Running).cloned(),
        )
    });
    let rows = move || match running.get() {
        none if none.is_empty() => view! { <p class="muted">"Nothing is running."</p> }.into_any(),
        all => all
            .into_iter()
            .map(|operation| view! { <UnderwayLink operation /> })
            .collect_view()
            .into_any(),
    };
    view! {
        <section class="card">
            <header><h2>"Running operations"</h2><a class="aside" href=links::to("/operations")>"All operations"</a></header>
            {rows}
        </section>
    }
}

#[component]
fn QueueHealth(queues: Remote<Page<Queue>>) -> impl IntoView {
    let row = |Queue { name, health, last_captured_at, .. }| {
        view! {
            <li>
                <span title=name.clone()>{name.clone()}</span>
                <span class="muted">{last_captured_at.map(|at| view! { <Time at /> })}</span>
                <Badge word=health />
            </li>
        }
    };
    let list = move |page: Page<Queue>| {
        view! { <ul class="queue-health" tabindex="0" aria-label="Health of the queues">{page.items.into_iter().map(row).collect_view()}</ul> }
    };
    view! {
        <section class="card">
            <header><h2>"Queues"</h2><a class="aside" href=links::to("/queues")>"Manage"</a></header>
            <Loaded remote=queues children=list />
        </section>
    }
}
