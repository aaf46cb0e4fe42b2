use leptos::{ev, prelude::*, task::spawn_local};
use nixie_api::{Action, Operation, OperationId, OperationRequest, OperationState, Reason};

use super::{
    Approval, FollowUps, Plans, Progress, StartForm, Summary, fixes::Fixes, notice::give_notices,
    options::Options, pace::Pace, progress::Leftovers, start::ReasonField, subject::Subject, watch,
};
use crate::{
    client,
    components::{Modal, ModalHeader, ProblemNote},
    links,
    remote::{Task, reload_all},
    words,
};

#[component]
pub fn PlanDialog(plans: Plans) -> impl IntoView {
    let request = plans.request;
    give_notices(plans);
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
    let (id, planning) = (RwSignal::new(None), Task::default());
    let operation = watch(move || id.get());
    let verb = words::verb(request.action).0;
    let title = match request.ids.as_deref() {
        Some([only]) => format!("{verb} #{only}"),
        _ => verb.to_owned(),
    };
    let unplanned = RwSignal::new(false);
    let close = move || plans.request.set(None);

    // It outlives the dialog, which needs it as it closes.
    let last_id = ArcRwSignal::new(None);
    let planned = last_id.clone();
    let (action, fixes) = (request.action, request.fixes.clone());
    let starts_unseen = std::mem::take(&mut *plans.starts_unseen.write_value());
    let awaits_fixes = action == Action::Repair && fixes.is_empty();
    let to_be_repaired = awaits_fixes.then(|| request.clone());
    let make_plan = async move {
        let plan: Operation = client::post("/operations", &request).await?;
        if id.is_disposed() {
            leave(plan.id, plans);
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
    let has_started = Memo::new(move |_| {
        operation.value.read().as_ref().is_some_and(|one| one.requested_by.is_some())
    });
    Effect::new(move || {
        if has_started.get() {
            plans.started.notify();
        }
    });
    // A page that is going cannot wait for a request.
    let on_unload = window_event_listener(ev::pagehide, move |_| {
        id.get_untracked().map(|id| window().navigator().send_beacon(&client::url(&dropping(id))));
    });
    on_cleanup(move || {
        on_unload.remove();
        last_id.get_untracked().into_iter().for_each(|id| leave(id, plans));
    });

    let state = Memo::new(move |_| {
        operation
            .value
            .read()
            .as_ref()
            .map(|operation| operation.state)
            .filter(|state| *state != OperationState::Planning)
    });
    Effect::new(move || {
        let Some((state, Operation { id, outcome, failed_again, .. })) =
            state.get().zip(operation.value.get_untracked())
        else {
            return;
        };
        match state {
            OperationState::Planned if starts_unseen && outcome.pending > 0 => {
                let start = async move {
                    client::submit(&format!("/operations/{id}/start"), &Reason::default()).await
                };
                planning.run(start, move |()| operation.reload());
            }
            // Where all went as planned, there is nothing more to read.
            OperationState::Done
                if outcome.done - failed_again == outcome.total() && action != Action::Repair =>
            {
                close()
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
            <StartForm plan reason pace unplanned on_dismiss=close operation />
        }
        .into_any(),
        (Some(OperationState::AwaitingApproval), Some(request)) => view! { <Approval request operation /> }.into_any(),
        (None, _) | (_, None) => view! {
            {to_be_repaired.clone().map(|request| view! { <Subject request is_unstarted=true /> })}
            <p class="loading" hidden=move || awaits_fixes || planning.problem.read().is_some()>
                {move || format!("Planning… {} checked", words::count(total(), "message"))}
            </p>
            // People type the reason before the plan is there.
            <Show when=move || !awaits_fixes && planning.problem.read().is_none()><ReasonField reason required=matches!(action, Action::Discard | Action::Erase) /></Show>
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
    view! {
        <ModalHeader title close />
        {(action == Action::Repair).then(|| view! { <div hidden=has_started><Fixes fixes plans unplanned /></div> })}
        <ProblemNote problem=planning.problem />
        <ProblemNote problem=operation.problem />
        {content}
    }
}

fn dropping(id: OperationId) -> String {
    format!("/operations/{id}/drop")
}

/// Only the server knows whether it has been started. If this fails, a plan expires by itself.
fn leave(id: OperationId, plans: Plans) {
    spawn_local(async move {
        if let Ok(Operation { started_at: Some(_), .. }) = client::post(&dropping(id), &()).await {
            plans.left.set(Some(id));
            reload_all();
        }
    });
}
