use leptos::{html, prelude::*};
use nixie_api::{
    Action, Operation, OperationId, OperationItem, OperationState::*, Outcome, Page, Underway,
};

use super::{Plans, pace::PaceForm, speed::Speed};
use crate::{
    client,
    components::{Badge, Button, Glyph, Meter, ProblemNote},
    dom, links,
    remote::{Remote, Task},
    session::{OPERATOR, use_me},
    words,
};

pub fn watch(id: impl Fn() -> Option<OperationId> + Send + Sync + 'static) -> Remote<Operation> {
    Remote::new(move || id().map(|id| format!("/operations/{id}")).unwrap_or_default()).live()
}

/// How far a started operation is, and the buttons that steer it.
#[component]
pub fn Progress(operation: Remote<Operation>) -> impl IntoView {
    let (steering, me) = (Task::default(), use_me());
    let outcome = Memo::new(move |_| {
        operation.value.read().as_ref().map(|one| one.outcome).unwrap_or_default()
    });
    let state = Memo::new(move |_| operation.value.read().as_ref().map(|one| (one.id, one.state)));
    let is_moving = Memo::new(move |_| {
        operation
            .value
            .read()
            .as_ref()
            .is_some_and(|one| one.state == Running && one.note.is_none())
    });
    let controls = move || {
        let (id, state) = state.get()?;
        let steer = move |&(verb, glyph): &(&'static str, Glyph)| {
            let run = move || {
                let request =
                    async move { client::tell(&format!("/operations/{id}/{verb}")).await };
                steering.run(request, move |()| operation.reload());
            };
            view! { <Button label=words::label(verb) glyph needs=OPERATOR on_press=run /> }
        };
        let verbs: &[_] = match state {
            Running => &[("pause", Glyph::Pause), ("cancel", Glyph::Close)],
            Paused => &[("resume", Glyph::Resume), ("cancel", Glyph::Close)],
            _ => &[],
        };
        Some(view! {
            <div class="controls">
                <Badge word=state />
                {move || is_moving.get().then(|| view! { <Speed outcome /> })}
                <span class="spacer"></span>
                {verbs.iter().map(steer).collect_view()}
            </div>
        })
    };
    let counts = move || {
        let Operation { outcome, failed_again, note, state, .. } = operation.value.get()?;
        let figure = |(outcome, count): (Outcome, i64)| {
            view! {
                <div data-word=(count > 0 && !(outcome == Outcome::Done && failed_again > 0)).then(|| outcome.to_string())>
                    <dt>{words::outcome(outcome, state)}</dt>
                    <dd>{words::number(count)}</dd>
                </div>
            }
        };
        Some(view! {
            <Meter outcome failed_again />
            <dl class="figures">{words::outcomes(outcome).map(figure)}</dl>
            {(failed_again > 0).then(|| view! { <p class="note danger">{format!("Of those sent, {} failed again.", words::number(failed_again))}</p> })}
            {note.map(|note| view! { <p class="note" class:warning=state == Paused>{note}</p> })}
        })
    };
    let is_live = Memo::new(move |_| matches!(state.get(), Some((_, Running | Paused))));
    let pace = move || {
        let started = is_live.get().then(|| operation.value.get_untracked())??;
        (started.action.publishes() && me.may(OPERATOR))
            .then(|| view! { <PaceForm started operation /> })
    };
    view! {
        <section class="stack progress">{controls}{counts}{pace}<ProblemNote problem=steering.problem /></section>
    }
}

/// Its progress in a row of a list.
#[component]
pub fn UnderwayLink(operation: Underway) -> impl IntoView {
    let Underway { id, action, state, outcome, failed_again, note, .. } = operation;
    let what = if state == Running { words::verb(action).0.into() } else { words::label(state) };
    let [finished, total] = [outcome.total() - outcome.pending, outcome.total()].map(words::number);
    view! {
        <a class="underway" href=links::operation(id) title=note data-word=state.to_string()>
            <span><strong>{what}</strong>{format!(" {finished} of {total}")}</span>
            <Meter outcome failed_again />
        </a>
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

/// What can be done next with the messages that a repair or a discard changed.
#[component]
pub fn FollowUps(operation: Operation) -> impl IntoView {
    let Operation { id, action, outcome, finished_at, .. } = operation;
    let (plans, replay) = (expect_context::<Plans>(), NodeRef::<html::Button>::new());
    let undo = match action {
        _ if finished_at.is_none() || outcome.done == 0 || !untrack(|| use_me().may(OPERATOR)) => {
            return None;
        }
        Action::Repair => Action::UndoRepair,
        Action::Discard => Action::Restore,
        _ => return None,
    };
    replay.on_load(|button| request_animation_frame(move || dom::focus_in_place(&button)));
    let replay = (action == Action::Repair).then(|| {
        view! { <button node_ref=replay class="primary" data-key="r" on:click=move |_| plans.follow(id, Action::Replay)>"Replay the repaired messages"</button> }
    });
    Some(view! {
        <div class="controls">{replay}<Button label="Undo" glyph=Glyph::Restore on_press=move || plans.follow(id, undo) /></div>
    })
}
