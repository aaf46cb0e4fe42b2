use std::time::Duration;

use leptos::prelude::*;
use nixie_api::{Operation, OperationId, OperationState::*, Outcome};

use crate::{
    client,
    components::{Badge, ProblemNote},
    remote::{Remote, Task},
    words,
};

/// Follows an operation for as long as it can change.
pub fn watch(id: impl Fn() -> Option<OperationId> + Send + Sync + 'static) -> Remote<Operation> {
    let path = move || id().map(|id| format!("/operations/{id}")).unwrap_or_default();
    let is_in = |states: &'static [_]| {
        move |remote: Remote<Operation>| {
            remote.value.read().as_ref().is_some_and(|operation| states.contains(&operation.state))
        }
    };
    Remote::new(path)
        .polled(Duration::from_millis(200), is_in(&[Planning, Running]))
        // A cancelled replay still records the window that was under way.
        .polled(Duration::from_secs(2), is_in(&[Planned, Paused, Cancelled]))
}

/// How far a started operation is, and the buttons that steer it.
#[component]
pub fn Progress(operation: Remote<Operation>) -> impl IntoView {
    let steering = Task::default();
    let steer = move |id: OperationId, verb: &'static str| {
        let path = format!("/operations/{id}/{verb}");
        let run = move |_| {
            let path = path.clone();
            steering.run(async move { client::tell(&path).await }, move |()| operation.reload());
        };
        view! { <button on:click=run disabled=steering.busy>{words::label(verb)}</button> }
    };
    let state = Memo::new(move |_| {
        operation.value.read().as_ref().map(|operation| (operation.id, operation.state))
    });
    let controls = move || {
        let (id, state) = state.get()?;
        let verbs: &[_] = match state {
            Running => &["pause", "cancel"],
            Paused => &["resume", "cancel"],
            _ => &[],
        };
        Some(view! {
            <div class="controls"><Badge word=state />{verbs.iter().map(|verb| steer(id, verb)).collect_view()}</div>
        })
    };
    let counts = move || {
        let Operation { outcome, note, state, .. } = operation.value.get()?;
        let figure = |(outcome, count): (Outcome, i64)| {
            view! {
                <div data-word=(count > 0).then(|| outcome.to_string())>
                    <dt>{words::label(outcome)}</dt>
                    <dd>{words::number(count)}</dd>
                </div>
            }
        };
        Some(view! {
            <progress aria-label="Progress" max=outcome.total().max(1) value=outcome.total() - outcome.pending></progress>
            <dl class="figures">{words::outcomes(outcome).map(figure)}</dl>
            {note.map(|note| view! { <p class="note" class:warning=state == Paused>{note}</p> })}
        })
    };
    view! {
        <section class="progress">{controls}{counts}<ProblemNote problem=steering.problem /></section>
    }
}
