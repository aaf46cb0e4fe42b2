use leptos::prelude::*;
use nixie_api::{
    Action, Operation, OperationId, OperationItem, Page, PlanLine, Sample, TargetLoad, Verdict,
};

use super::subject::Subject;
use crate::{
    components::{Loaded, diff_lines},
    links,
    remote::Remote,
    words,
};

const LISTED: usize = 24;

/// The plan in plain words: what goes where, what stays and why, and what changes on the way.
#[component]
pub fn Summary(operation: Operation) -> impl IntoView {
    let sentence = words::plan(&operation);
    let Operation { id, summary, plan, action, request, started_at, requested_by, .. } = operation;
    // Whoever plans a replay has usually just made its edits. Whoever looks at it later has not.
    let has_samples = matches!(action, Action::Repair | Action::UndoRepair)
        || (action == Action::Replay && summary.edited > 0 && requested_by.is_some());
    let sending = plan.get(&Verdict::Send).copied().unwrap_or(0);
    let lines = summary
        .lines
        .into_iter()
        .map(|line| plan_line(id, action, line, &summary.targets))
        .collect_view();
    let change = |(change, count)| {
        let share = (count < sending)
            .then(|| format!(" ({} of {})", words::number(count), words::number(sending)));
        view! { <li>{change}<span class="muted">{share}</span></li> }
    };
    let warning = |(warning, count): (&String, &i64)| {
        view! { <p class="note warning">{format!("{}: {warning}", words::count(*count, "message"))}</p> }
    };
    let warnings = summary.warnings.iter().map(warning).collect_view();
    let changes = (sending > 0).then(|| {
        view! {
            <details class="changes">
                <summary>
                    {format!("{} on the way", words::count(summary.changes.len() as i64, "change"))}
                    {(summary.edited > 0).then(|| format!(", and {} edited", words::number(summary.edited)))}
                </summary>
                <ul>{summary.changes.into_iter().map(change).collect_view()}</ul>
            </details>
        }
    });
    view! {
        <div><p class="sentence">{sentence}</p><Subject request is_unstarted=started_at.is_none() /></div>
        <ul class="verdicts">{lines}</ul>
        {has_samples.then(|| view! { <Samples id /> })}
        {warnings}
        {changes}
    }
}

/// It opens to the first of its messages.
fn plan_line(
    operation: OperationId,
    action: Action,
    line: PlanLine,
    loads: &[TargetLoad],
) -> AnyView {
    let PlanLine { id, verdict, target, reason, count } = line;
    let fate = words::fate(verdict, action);
    let place = target.as_ref().and_then(|target| match (&*target.broker, &*target.vhost) {
        ("default", "/") => None,
        ("default", vhost) => Some(format!(" In the virtual host {vhost}.")),
        (broker, vhost) => Some(format!(" On {broker}, in the virtual host {vhost}.")),
    });
    let load = loads.iter().find(|load| Some(&load.target) == target.as_ref()).map(|load| {
        let consumers = words::count(load.consumers.into(), "consumer");
        let text = format!("{} waiting there, {consumers}.", words::number(load.depth as i64));
        view! { <span class:unconsumed=load.consumers == 0>{text}</span> }
    });

    let is_open = RwSignal::new(false);
    let first = Remote::new(move || match is_open.get() {
        true => format!("/operations/{operation}/items?line={id}&limit={LISTED}"),
        false => String::new(),
    });
    // In another tab, since leaving the dialog drops its plan.
    let link =
        |id| view! { <a class="id" href=links::message(id) target="_blank">{format!("#{id}")}</a> };
    let item = move |OperationItem { id, related_id, .. }| {
        view! { <span>{link(id)}{related_id.filter(|other| *other != id).map(|other| view! { " for " {link(other)} })}</span> }
    };
    let list = move |page: Page<OperationItem>| {
        let all = format!("{}?line={id}", links::operation(operation));
        view! {
            <p class="members">
                {page.items.into_iter().map(item).collect_view()}
                {page.next.map(|_| view! { <a href=all target="_blank">{format!("All {}", words::number(count))}</a> })}
            </p>
        }
    };
    view! {
        <li>
            <details on:toggle=move |_| is_open.set(true)>
                <summary>
                    <span class="badge" data-word=verdict.to_string()>{if verdict == Verdict::Apply { words::verb(action).0.into() } else { words::label(verdict) }}</span>
                    <span>
                        <strong>{words::count(count, "message")}</strong>" " {fate} {target.map(|target| view! { <strong>{target.queue}</strong> })}
                        <span class="muted why">{reason}" "{load}{place}</span>
                    </span>
                </summary>
                <Loaded remote=first children=list />
            </details>
        </li>
    }
    .into_any()
}

/// A few at a time, for as long as someone asks for more.
#[component]
pub fn Samples(
    id: OperationId,
    #[prop(optional_no_strip)] cursor: Option<String>,
) -> impl IntoView {
    let is_first = cursor.is_none();
    let sample = move |(index, Sample { id, diff })| {
        view! { <details open=index == 0 || !is_first><summary>{format!("What changes in #{id}")}</summary>{diff_lines(diff)}<a class="aside" href=links::message(id) target="_blank">"Open the message"</a></details> }
    };
    let list = move |Page { items, next, .. }: Page<Sample>| {
        let wants_more = RwSignal::new(false);
        let more = move || {
            let cursor = next.clone()?;
            Some(match wants_more.get() {
                true => view! { <Samples id cursor=Some(cursor) /> }.into_any(),
                false => view! { <div><button type="button" class="link" on:click=move |_| wants_more.set(true)>"Show more changes"</button></div> }.into_any(),
            })
        };
        view! { {items.into_iter().enumerate().map(sample).collect_view()}{more} }
    };
    let limit = if is_first { "3" } else { "20" };
    let path = links::with(
        &format!("/operations/{id}/samples"),
        &[("limit", Some(limit)), ("cursor", cursor.as_deref())],
    );
    view! { <Loaded remote=Remote::new(move || path.clone()) children=list /> }
}
