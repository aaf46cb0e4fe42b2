use leptos::prelude::*;
use nixie_api::{Operation, PlanLine, Verdict};

use crate::{
    components::{Badge, use_queues},
    links, words,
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
            Verdict::Unchanged => "with nothing to change".into(),
            Verdict::Held => "left open".into(),
            Verdict::Blocked => "left alone".into(),
        };
        let place = target
            .as_ref()
            .filter(|_| several_places)
            .map(|target| format!(" on {}, {}", target.broker, target.vhost));
        view! {
            <li>
                <Badge word=verdict />
                <div>
                    <a href=href target="_blank">{words::count(count, "message")}</a>
                    " " {fate} {target.map(|target| view! { <strong>{target.queue}</strong> })} {place}
                    {reason.map(|reason| view! { <p class="muted">{reason}</p> })}
                </div>
            </li>
        }
    };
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
        <ul class="verdicts">{summary.lines.into_iter().map(line).collect_view()}</ul>
        {warnings}
        {changes}
    }
}
