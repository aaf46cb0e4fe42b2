use leptos::{prelude::*, task::spawn_local};
use nixie_api::{Action, Operation, OperationId, OperationRequest, OperationState, Reason};

use super::{
    FollowUps, Plans, Progress, StartForm, Summary, fixes::Fixes, options::Options, pace::Pace,
    progress::Leftovers, watch,
};
use crate::{
    client,
    components::{Modal, ModalHeader, ProblemNote, use_toast},
    links,
    remote::{Task, reload_all},
    words,
};

#[component]
pub fn PlanDialog(plans: Plans) -> impl IntoView {
    let request = plans.request;
    // What is typed outlives a change of options, which makes a new plan, but not the action.
    let action = Memo::new(move |_| request.read().as_ref().map(|request| request.action));
    let content = move || {
        let (reason, pace) =
            (RwSignal::new(String::new()), Pace::of(&OperationRequest::new(action.get()?)));
        let own = action.get_untracked();
        Some(move || {
            request
                .get()
                .filter(|now| Some(now.action) == own)
                .map(|request| view! { <Plan request plans reason pace /> })
        })
    };
    let class = Signal::derive(move || match action.get() {
        Some(Action::Repair | Action::UndoRepair) => "plan wide",
        _ => "plan",
    });
    let is_open = Signal::derive(move || action.read().is_some());
    view! { <Modal label="Plan".to_owned() class is_open close=move || request.set(None)>{content}</Modal> }
}

#[component]
fn Plan(
    request: OperationRequest,
    plans: Plans,
    reason: RwSignal<String>,
    pace: Pace,
) -> impl IntoView {
    let (id, planning, toast) = (RwSignal::new(None), Task::default(), use_toast());
    let operation = watch(move || id.get());
    let (verb, done) = words::verb(request.action);
    let title = match request.ids.as_deref() {
        Some([only]) => format!("{verb} #{only}"),
        _ => verb.to_owned(),
    };
    let unplanned = RwSignal::new(false);
    let close = move || plans.request.set(None);

    // It outlives the dialog, which needs it to drop a plan that was never started.
    let unstarted = ArcRwSignal::new(None);
    let planned = unstarted.clone();
    let (action, fixes) = (request.action, request.fixes.clone());
    let is_undo = action == Action::Restore && request.operation.is_some();
    let awaits_fixes = action == Action::Repair && fixes.is_empty();
    let make_plan = async move {
        let plan: Operation = client::post("/operations", &request).await?;
        if id.is_disposed() {
            abandon(plan.id);
        }
        Ok(plan)
    };
    if !awaits_fixes {
        planning.run(make_plan, move |plan| {
            planned.set(Some(plan.id));
            id.set(Some(plan.id));
            operation.value.set(Some(plan));
        });
    }
    let starting = unstarted.clone();
    let on_start = Callback::new(move |()| {
        starting.set(None);
        plans.started.notify();
    });
    on_cleanup(move || match unstarted.get_untracked() {
        Some(id) => abandon(id),
        None => reload_all(),
    });

    let state =
        Memo::new(move |_| operation.value.read().as_ref().map(|operation| operation.state));
    Effect::new(move || {
        let Some((state, Operation { id, outcome, .. })) =
            state.get().zip(operation.value.get_untracked())
        else {
            return;
        };
        match state {
            // To undo a discard sends nothing and loses nothing, so it needs no second look.
            OperationState::Planned if is_undo && outcome.pending > 0 => {
                on_start.run(());
                let start = async move {
                    client::submit(&format!("/operations/{id}/start"), &Reason::default()).await
                };
                planning.run(start, move |()| operation.reload());
            }
            // Where all went as planned, there is nothing more to read.
            OperationState::Done if outcome.done == outcome.total() && action != Action::Repair => {
                let text = format!("{done} {}", words::count(outcome.done, "message"));
                match action {
                    Action::Discard => {
                        toast.offer_undo(text, move || plans.follow(id, Action::Restore))
                    }
                    _ => toast.show(text),
                }
                close();
            }
            _ => {}
        }
    });

    let total =
        move || operation.value.read().as_ref().map_or(0, |operation| operation.outcome.total());
    let content = move || {
        match (state.get(), operation.value.get_untracked()) {
        (Some(OperationState::Planned), Some(plan)) => view! {
            <Summary operation=plan.clone() />
            <Options plan=plan.clone() plans unplanned />
            <StartForm plan reason pace unplanned on_start on_dismiss=close operation />
        }
        .into_any(),
        (Some(OperationState::Planning) | None, _) | (_, None) => view! {
            <p class="loading" hidden=move || awaits_fixes || planning.problem.read().is_some()>
                {move || format!("Planning… {} checked", words::count(total(), "message"))}
            </p>
        }
        .into_any(),
        (Some(_), Some(started)) => view! {
            <Progress operation />
            <Leftovers operation=started.clone() />
            <FollowUps operation=started.clone() />
            <footer>
                <a href=links::operation(started.id) on:click=move |_| close()>"See each message's outcome"</a>
                <button title="It goes on without this dialog" on:click=move |_| close()>"Close"</button>
            </footer>
        }
        .into_any(),
    }
    };
    let has_started =
        move || operation.value.read().as_ref().is_some_and(|one| one.started_at.is_some());
    view! {
        <ModalHeader title close />
        {(action == Action::Repair).then(|| view! { <div hidden=has_started><Fixes fixes plans unplanned /></div> })}
        <ProblemNote problem=planning.problem />
        <ProblemNote problem=operation.problem />
        {content}
    }
}

/// If this fails, the plan expires by itself.
fn abandon(id: OperationId) {
    spawn_local(async move { drop(client::tell(&format!("/operations/{id}/cancel")).await) });
}
