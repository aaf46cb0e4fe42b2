//! How fast an operation sends, and when.

use js_sys::Date;
use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{Action, Operation, OperationRequest, PaceChange, Timestamp};

use crate::{
    client,
    components::{ProblemNote, use_toast},
    remote::{Remote, Task},
};

/// A pace as it is typed.
#[derive(Clone, Copy)]
pub struct Pace {
    rate: RwSignal<String>,
    max_backlog: RwSignal<String>,
    /// In local time, as the browser's input has it.
    start_at: RwSignal<String>,
    ramp: RwSignal<bool>,
    watch: RwSignal<String>,
}

impl Pace {
    pub fn of(request: &OperationRequest) -> Self {
        let number = |number: Option<_>| {
            RwSignal::new(number.as_ref().map(ToString::to_string).unwrap_or_default())
        };
        Self {
            rate: number(request.rate),
            max_backlog: number(request.max_backlog),
            start_at: RwSignal::new(request.start_at.map(local).unwrap_or_default()),
            watch: number(request.watch),
            ramp: RwSignal::new(request.ramp != Some(false)),
        }
    }

    /// Has the operation follow it.
    pub async fn apply(self, id: i64, action: Action) -> client::Result<Operation> {
        // The browser has checked them, but allows spellings such as 1e3.
        let number = |text: RwSignal<String>| {
            text.read_untracked().parse().ok().and_then(|n: f64| (n as u32).try_into().ok())
        };
        let millis = Date::parse(&self.start_at.read_untracked());
        let change = PaceChange {
            rate: Some(number(self.rate)),
            max_backlog: Some(number(self.max_backlog)),
            start_at: Some(
                Timestamp::from_micros(millis as i64 * 1000).filter(|_| !millis.is_nan()),
            ),
            watch: (action == Action::Replay).then(|| number(self.watch)),
            ramp: (action == Action::Replay).then(|| Some(self.ramp.get_untracked())),
        };
        client::patch(&format!("/operations/{id}"), &change).await
    }
}

fn local(at: Timestamp) -> String {
    let millis = (at.micros() / 1000) as f64;
    let west = Date::new(&millis.into()).get_timezone_offset() * 60_000.0;
    String::from(Date::new(&(millis - west).into()).to_iso_string()).trim_end_matches('Z').into()
}

#[component]
pub fn PaceFields(pace: Pace, action: Action) -> impl IntoView {
    let Pace { rate, max_backlog, start_at, ramp, watch } = pace;
    view! {
        <div class="pace">
            <label class="field">"Messages a second"<input type="number" min="1" placeholder="No limit" bind:value=rate /></label>
            <label class="field">"Largest backlog"<input type="number" min="1" placeholder="No limit" bind:value=max_backlog /></label>
            <label class="field">"Not before"<input type="datetime-local" step="any" bind:value=start_at /></label>
            <label class="choice" hidden=action != Action::Replay>
                <input type="checkbox" bind:checked=ramp />
                "Send 1, 10 and 100 first, and pause if they fail again."
            </label>
            <label class="choice" hidden=move || action != Action::Replay || !ramp.get()>
                "Seconds to watch after each step"
                <input type="number" min="1" placeholder="1" bind:value=watch />
            </label>
        </div>
    }
}

/// For an operation that has started.
#[component]
pub fn PaceForm(started: Operation, operation: Remote<Operation>) -> impl IntoView {
    let (Operation { id, action, .. }, pace) = (started.clone(), Pace::of(&started.request));
    let (saving, toast) = (Task::default(), use_toast());
    let save = move |event: SubmitEvent| {
        event.prevent_default();
        saving.run(pace.apply(id, action), move |changed| {
            operation.value.set(Some(changed));
            toast.show("The pace is changed");
        });
    };
    view! {
        <details>
            <summary>"Pace"</summary>
            <form class="start" on:submit=save>
                <PaceFields pace action />
                <ProblemNote problem=saving.problem />
                <footer><button disabled=saving.busy>"Change the pace"</button></footer>
            </form>
        </details>
    }
}
