use leptos::prelude::*;
use nixie_api::{Action, Operation, OperationId, Page, PlanLine, Sample, Verdict};

use crate::{
    components::{Badge, Loaded, diff_lines, use_queues},
    links,
    remote::Remote,
    words,
};

/// The plan in plain words: what goes where, what stays and why, and what changes on the way.
#[component]
pub fn Summary(operation: Operation) -> impl IntoView {
    let Operation { id, summary, plan, action, .. } = operation;
    let sending = plan.get(&Verdict::Send).copied().unwrap_or(0);
    let queues = use_queues().value.get_untracked().map(|page| page.items).unwrap_or_default();
    let several_places = queues
        .windows(2)
        .any(|pair| (&pair[0].broker, &pair[0].vhost) != (&pair[1].broker, &pair[1].vhost));

    let is_empty = summary.lines.is_empty();
    let line = |PlanLine { verdict, target, reason, count }| {
        let href = links::with(&links::operation(id), &[("verdict", Some(verdict.into()))]);
        let fate = match verdict {
            Verdict::Send => "to ".into(),
            Verdict::Apply => format!("to be {}", words::verb(action).1.to_lowercase()),
            Verdict::Duplicate => "to be closed, not sent".into(),
            Verdict::Processed => "to be closed as processed".into(),
            Verdict::Held => "left open".into(),
            Verdict::Unchanged | Verdict::Blocked => "left alone".into(),
        };
        let place = target
            .as_ref()
            .filter(|_| several_places)
            .map(|target| format!(" on {}, {}", target.broker, target.vhost));
        let load = summary.targets.iter().find(|load| Some(&load.target) == target.as_ref()).map(|load| {
            let consumers = words::count(load.consumers.into(), "consumer");
            let text = format!("{} waiting there, {consumers}", words::number(load.depth as i64));
            view! { <span class="badge load" data-tone=if load.consumers == 0 { "warning" } else { "neutral" }>{text}</span> }
        });
        view! {
            <li>
                <Badge word=verdict />
                <div>
                    <a href=href target="_blank">{words::count(count, "message")}</a>
                    " " {fate} {target.map(|target| view! { <strong>{target.queue}</strong> })} {place} {load}
                    {reason.map(|reason| view! { <p class="muted">{reason}</p> })}
                </div>
            </li>
        }
    };
    let lines = summary.lines.into_iter().map(line).collect_view();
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
        {is_empty.then(|| view! { <p class="muted">"No message matches."</p> })}
        <ul class="verdicts">{lines}</ul>
        {matches!(action, Action::Repair | Action::UndoRepair).then(|| view! { <Samples id /> })}
        {warnings}
        {changes}
    }
}

#[component]
fn Samples(id: OperationId) -> impl IntoView {
    let sample = |(index, Sample { id, diff })| {
        view! { <details open=index == 0><summary>{format!("What changes in #{id}")}</summary>{diff_lines(diff)}</details> }
    };
    let list =
        move |page: Page<Sample>| page.items.into_iter().enumerate().map(sample).collect_view();
    view! { <Loaded remote=Remote::new(move || format!("/operations/{id}/samples")) children=list /> }
}
