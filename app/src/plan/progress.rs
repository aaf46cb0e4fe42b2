use std::time::Duration;

use leptos::prelude::*;
use nixie_api::{
    Action, Operation, OperationId, OperationItem, OperationRequest, OperationState::*, Outcome,
    Page,
};

use super::{Plans, pace::PaceForm};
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
                    <dt>{words::outcome(outcome, state)}</dt>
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
    let is_live = Memo::new(move |_| matches!(state.get(), Some((_, Running | Paused))));
    let pace = move || {
        let started = is_live.get().then(|| operation.value.get_untracked())??;
        started.action.publishes().then(|| view! { <PaceForm started operation /> })
    };
    view! {
        <section class="progress">{controls}{counts}{pace}<ProblemNote problem=steering.problem /></section>
    }
}

/// The first few messages that a finished operation did not do, with the worst outcome first.
#[component]
pub fn Leftovers(operation: Operation) -> impl IntoView {
    let Operation { id, state, outcome, .. } = operation;
    let counts = [
        (Outcome::InDoubt, outcome.in_doubt),
        (Outcome::Failed, outcome.failed),
        (Outcome::Skipped, outcome.skipped),
    ];
    let worst = counts.into_iter().find(|(_, count)| *count > 0 && state == Done);
    let path =
        worst.map(|(outcome, _)| format!("/operations/{id}/items?outcome={outcome}&limit=3"));
    let items = Remote::<Page<OperationItem>>::new(move || path.clone().unwrap_or_default());
    let line = |OperationItem { id, reason, .. }| view! { <p class="muted"><code>{format!("#{id}")}</code>" "{reason}</p> };
    move || items.value.get().map(|page| page.items.into_iter().map(line).collect_view())
}

/// What can be done next with the messages that a repair changed.
#[component]
pub fn FollowUps(operation: Operation) -> impl IntoView {
    let Operation { id, action, outcome, finished_at, .. } = operation;
    let plans: Plans = expect_context();
    let open = move |action| {
        move |_| {
            plans.open(OperationRequest { operation: Some(id), ..OperationRequest::new(action) })
        }
    };
    (action == Action::Repair && finished_at.is_some() && outcome.done > 0).then(|| {
        view! {
            <div class="controls">
                <button class="primary" on:click=open(Action::Replay)>"Replay the repaired messages"</button>
                <button on:click=open(Action::UndoRepair)>"Undo"</button>
            </div>
        }
    })
}
