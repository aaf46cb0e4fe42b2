use leptos::prelude::*;
use nixie_api::{Discovery, FoundQueue, Target};

use super::StartButton;
use crate::{
    components::{Loaded, Table, headings},
    remote::Remote,
    session::{UNLIMITED_VIEWER, use_me},
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Queue", ""),
    ("Broker and virtual host", "extra"),
    ("Fed by", ""),
    ("Depth", "count number optional"),
    ("Actions", "work unlabelled"),
];

/// The broker's dead-letter queues, but for those that are listed already.
#[component]
pub fn Found(#[prop(optional, into)] listed: Signal<Vec<Target>>) -> impl IntoView {
    let row = move |FoundQueue { queue, depth, feeders, caution, .. }| {
        view! {
            <tr data-row="" tabindex="-1">
                <td class="prose"><strong>{queue.queue.clone()}</strong></td>
                <td class="prose muted extra">{format!("{}, {}", queue.broker, queue.vhost)}</td>
                <td class="prose">{feeders.join(", ")}{caution.clone().map(|caution| view! { <p class="muted">{caution}</p> })}</td>
                <td class="number optional">{depth.map(|depth| words::number(depth as i64))}</td>
                <td class="work"><div class="controls"><StartButton queue=queue.clone() caution=caution.clone() /></div></td>
            </tr>
        }
    };
    let list = move |Discovery { mut items, problems }: Discovery| {
        items.retain(|found| !listed.read().contains(&found.queue));
        let is_all_mirrored = items.is_empty() && problems.is_empty();
        let table = (!items.is_empty()).then(|| {
            view! {
                <Table class="queues" head=|| headings(COLUMNS)>
                    {items.into_iter().map(row).collect_view()}
                </Table>
            }
        });
        view! {
            {problems.into_iter().map(|problem| view! { <p class="note">{problem}</p> }).collect_view()}
            {is_all_mirrored.then(|| view! { <p class="muted">"None was found."</p> })}
            {table}
        }
    };
    let is_allowed = untrack(|| use_me().may(UNLIMITED_VIEWER));
    is_allowed.then(|| {
        view! {
            <h2 class="section">"Dead-letter queues on the broker that are not mirrored"</h2>
            <Loaded remote=Remote::new(|| "/discovery".into()) children=list />
        }
    })
}
