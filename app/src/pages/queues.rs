use leptos::prelude::*;
use nixie_api::{Health, Page, Queue};

use crate::{
    client,
    components::{Badge, Empty, Loaded, PageTitle, ProblemNote, Table, Time, use_queues},
    links,
    remote::Task,
    words,
};

#[component]
pub fn Queues() -> impl IntoView {
    let (queues, resuming) = (use_queues(), Task::default());
    let row = move |Queue {
                        id,
                        broker,
                        vhost,
                        name,
                        health,
                        problem,
                        captured,
                        last_captured_at,
                    }| {
        let resume = move |_| {
            resuming.run(
                async move { client::tell(&format!("/queues/{id}/resume")).await },
                move |()| queues.reload(),
            )
        };
        let problem = problem
            .or((health == Health::Idle).then(|| "No running server is set to capture it.".into()));
        view! {
            <tr>
                <td><a href=links::search(&links::narrowed(links::DEFAULT_SEARCH, &links::term("queue", &name)))>{name.clone()}</a></td>
                <td>{format!("{broker}, {vhost}")}</td>
                <td class="prose">
                    <Badge word=health />
                    {problem.map(|problem| view! { <p class="muted">{problem}</p> })}
                    {(health == Health::Stopped).then(|| view! { <button on:click=resume>"Resume capture"</button> })}
                </td>
                <td>{words::number(captured)}</td>
                <td>{last_captured_at.map(|at| view! { <Time at /> })}</td>
            </tr>
        }
    };
    let list = move |Page { items, .. }: Page<Queue>| {
        match items.is_empty() {
        true => view! { <Empty title="No queue is mirrored">"Start Nixie with --queue and the name of a dead-letter queue."</Empty> }.into_any(),
        false => view! {
            <Table class="queues" columns=&["Queue", "Broker and virtual host", "Health", "Captured", "Last capture"]>
                {items.into_iter().map(row).collect_view()}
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
        <ProblemNote problem=resuming.problem />
        <Loaded remote=queues children=list />
    }
}
