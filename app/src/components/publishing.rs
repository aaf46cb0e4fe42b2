//! The switch that stops all publishing.

use leptos::prelude::*;
use nixie_api::{Publishing, Reason, Stop};

use super::{Glyph, Icon, ProblemNote, Time};
use crate::{
    client,
    remote::{Remote, Task, reload_all},
};

#[component]
pub fn StopButton(publishing: Remote<Publishing>, task: Task) -> impl IntoView {
    let stop = move |_| {
        let question = "This pauses every replay and return, on every replica. Why?";
        if let Ok(reason @ Some(_)) = window().prompt_with_message(question) {
            task.run(
                async move { client::submit("/publishing/stop", &Reason { reason }).await },
                |()| reload_all(),
            );
        }
    };
    let is_stopped =
        move || publishing.value.read().as_ref().is_some_and(|now| now.stopped.is_some());
    view! {
        <button class="quiet stop" hidden=is_stopped on:click=stop><Icon glyph=Glyph::Stop /><span>"Stop publishing"</span></button>
    }
}

#[component]
pub fn StoppedBanner(publishing: Remote<Publishing>, task: Task) -> impl IntoView {
    let resume = move |_| task.run(client::tell("/publishing/resume"), |()| reload_all());
    let banner = move || {
        let Stop { actor, at, reason } = publishing.value.get()?.stopped?;
        Some(view! {
            <div class="note danger banner">
                <Icon glyph=Glyph::Stop />
                <span><strong>"All publishing is stopped."</strong>" By " {actor} ", " <Time at /> {reason.map(|reason| format!(": {reason}"))}</span>
                <button on:click=resume>"Allow publishing"</button>
            </div>
        })
    };
    view! { {banner} <ProblemNote problem=task.problem /> }
}
