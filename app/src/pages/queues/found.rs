use leptos::prelude::*;
use nixie_api::{Discovery, FoundQueue, Queue};

use super::StartButton;
use crate::{
    components::{Loaded, Table, use_queues},
    remote::{Remote, Task},
    words,
};

/// The broker's dead-letter queues that are not in the list above.
#[component]
pub fn Found(task: Task) -> impl IntoView {
    let queues = use_queues();
    let listed = Memo::new(move |_| {
        Vec::from_iter(queues.value.read().iter().flat_map(|page| &page.items).map(Queue::target))
    });
    let row = move |FoundQueue { queue, depth, feeders, caution, .. }| {
        view! {
            <tr>
                <td>{queue.queue.clone()}</td>
                <td>{format!("{}, {}", queue.broker, queue.vhost)}</td>
                <td class="prose">{feeders.join(", ")}{caution.clone().map(|caution| view! { <p class="muted">{caution}</p> })}</td>
                <td>{depth.map(|depth| words::number(depth as i64))}</td>
                <td><StartButton queue=queue.clone() caution=caution.clone() task /></td>
            </tr>
        }
    };
    let list = move |Discovery { mut items, problems }: Discovery| {
        items.retain(|found| !listed.read().contains(&found.queue));
        let is_all_mirrored = items.is_empty() && problems.is_empty();
        let table = (!items.is_empty()).then(|| view! {
            <Table class="queues" columns=&["Queue", "Broker and virtual host", "Fed by", "Depth", "Actions"]>
                {items.into_iter().map(row).collect_view()}
            </Table>
        });
        view! {
            {problems.into_iter().map(|problem| view! { <p class="note">{problem}</p> }).collect_view()}
            {is_all_mirrored.then(|| view! { <p class="muted">"None was found."</p> })}
            {table}
        }
    };
    view! {
        <header class="page"><h2>"Other dead-letter queues on the broker"</h2></header>
        <Loaded remote=Remote::new(|| "/discovery".into()) children=list />
    }
}
