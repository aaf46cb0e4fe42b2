//! How fast an operation sends, and when.

use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{Action, Operation, OperationRequest, PaceChange};

use crate::{
    client,
    components::{ProblemNote, time, use_toast},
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
            start_at: RwSignal::new(request.start_at.map(time::to_input).unwrap_or_default()),
            watch: number(request.watch),
            ramp: RwSignal::new(request.ramp != Some(false)),
        }
    }

    /// For that many messages.
    pub fn in_words(self, action: Action, count: i64) -> String {
        let given = |text: RwSignal<String>| Some(text.get()).filter(|text| !text.is_empty());
        let parts = [
            (action == Action::Replay && self.ramp.get() && count > 1)
                .then(|| "1, 10 and 100 first".into()),
            Some(
                given(self.rate).map_or("at full speed".into(), |rate| format!("{rate} a second")),
            ),
            given(self.max_backlog).map(|most| format!("up to {most} waiting")),
            given(self.start_at).map(|start| format!("from {}", start.replace('T', " "))),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }

    /// Has the operation follow it.
    pub async fn apply(self, id: i64, action: Action) -> client::Result<Operation> {
        // The browser has checked them, but allows spellings such as 1e3.
        let number = |text: RwSignal<String>| {
            text.read_untracked().parse().ok().and_then(|n: f64| (n as u32).try_into().ok())
        };

        let change = PaceChange {
            rate: Some(number(self.rate)),
            max_backlog: Some(number(self.max_backlog)),
            start_at: Some(time::from_input(&self.start_at.read_untracked())),
            watch: (action == Action::Replay).then(|| number(self.watch)),
            ramp: (action == Action::Replay).then(|| Some(self.ramp.get_untracked())),
        };
        client::patch(&format!("/operations/{id}"), &change).await
    }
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
                <input type="number" min="1" placeholder="Auto" bind:value=watch />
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
            <form class="stack" on:submit=save>
                <PaceFields pace action />
                <ProblemNote problem=saving.problem />
                <footer><button disabled=saving.busy>"Change the pace"</button></footer>
            </form>
        </details>
    }
}
