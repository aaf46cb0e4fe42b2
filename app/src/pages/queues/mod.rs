//! The queues that are mirrored, and those that could be.

mod found;

use leptos::prelude::*;
use nixie_api::{Action, Health, Page, Queue, Target};

use crate::{
    client,
    components::{Badge, Empty, Loaded, PageTitle, ProblemNote, Table, Time, use_queues},
    links,
    plan::{Plans, Selected},
    remote::{Task, reload_all},
    words,
};

#[component]
pub fn Queues() -> impl IntoView {
    let task = Task::default();
    let list = move |Page { items, .. }: Page<Queue>| {
        match items.is_empty() {
        true => view! { <Empty title="No queue is mirrored">"Pick one below, or start Nixie with --queue."</Empty> }.into_any(),
        false => view! {
            <Table class="queues" columns=&["Queue", "Broker and virtual host", "Health", "Captured", "Last capture", "Actions"]>
                {items.into_iter().map(|queue| row(queue, task)).collect_view()}
            </Table>
        }
        .into_any(),
    }
    };
    view! {
        <header class="page">
            <PageTitle text="Queues".to_owned() />
            <span class="muted">"Nixie empties these queues: each message leaves once it is stored."</span>
        </header>
        <ProblemNote problem=task.problem />
        <Loaded remote=use_queues() children=list />
        <found::Found task />
    }
}

fn row(queue: Queue, task: Task) -> impl IntoView {
    let target = queue.target();
    let Queue { id, broker, vhost, name, health, problem, picked, captured, last_captured_at } =
        queue;
    let tell = move |verb: &'static str| {
        move |_| {
            task.run(async move { client::tell(&format!("/queues/{id}/{verb}")).await }, |()| {
                reload_all()
            })
        }
    };
    let problem = match (picked, health) {
        (Some(false), _) => Some("An administrator stopped it.".into()),
        (None, Health::Idle) => Some("No running server is set to capture it.".into()),
        _ => problem,
    };
    let terms = [("broker", &broker), ("vhost", &vhost), ("queue", &name)];
    let open = links::narrowed(
        links::DEFAULT_SEARCH,
        &terms.map(|(field, value)| links::term(field, value)).join(" "),
    );
    let (plans, messages) = (expect_context::<Plans>(), links::search(&open));
    let put_back = move |_| plans.open(Selected::Query(open.clone()).request(Action::Return));
    let action = match picked.unwrap_or(health != Health::Idle) {
        true => view! { <button on:click=tell("stop")>"Stop"</button> }.into_any(),
        false => view! {
            <button title="Put its open messages back in the queue, as they came" on:click=put_back>"Return"</button>
            <StartButton queue=target caution=None task />
        }.into_any(),
    };
    view! {
        <tr>
            <td><a href=messages>{name.clone()}</a></td>
            <td>{format!("{broker}, {vhost}")}</td>
            <td class="prose">
                <Badge word=health />
                {problem.map(|problem| view! { <p class="muted">{problem}</p> })}
                {(health == Health::Stopped).then(|| view! { <button on:click=tell("resume")>"Resume capture"</button> })}
            </td>
            <td>{words::number(captured)}</td>
            <td>{last_captured_at.map(|at| view! { <Time at /> })}</td>
            <td><div class="controls">{action}</div></td>
        </tr>
    }
}

#[component]
fn StartButton(queue: Target, caution: Option<String>, task: Task) -> impl IntoView {
    let question = format!(
        "Nixie will empty {}, and keep its messages in its own database. {}",
        queue.queue,
        caution.unwrap_or_default()
    );
    let start = move |_| {
        if window().confirm_with_message(&question) == Ok(true) {
            let queue = queue.clone();
            task.run(async move { client::submit("/queues", &queue).await }, |()| reload_all());
        }
    };
    view! { <button on:click=start>"Mirror"</button> }
}
