use leptos::{ev::SubmitEvent, html, prelude::*};
use nixie_api::{Action, Operation, Reason, Right, Verdict};

use super::{
    Plans,
    pace::{Pace, PaceFields},
};
use crate::{
    client,
    components::ProblemNote,
    dom,
    live::use_live,
    remote::{Remote, Task},
    session::{OPERATOR, use_me},
    words,
};

/// The reason, and the one button that makes a plan happen.
#[component]
pub fn StartForm(
    plan: Operation,
    operation: Remote<Operation>,
    #[prop(optional)] reason: RwSignal<String>,
    #[prop(optional)] pace: Option<Pace>,
    #[prop(optional)] unplanned: RwSignal<bool>,
    #[prop(into)] on_dismiss: Callback<()>,
) -> impl IntoView {
    let Operation { id, action, request, plan, outcome, summary, .. } = plan;
    let (needs_approval, me) = (!summary.approvals.is_empty(), use_me());
    let why_not = move || me.why_not(Right::Role(action.least_role()));
    let (starting, pace) = (Task::default(), pace.unwrap_or_else(|| Pace::of(&request)));
    let submit = move |event: SubmitEvent| {
        event.prevent_default();

        let request = Reason { reason: Some(reason.get_untracked()) };
        starting.run(
            async move {
                if action.publishes() {
                    pace.apply(id, action).await?;
                }
                client::post(&format!("/operations/{id}/start"), &request).await
            },
            move |started| {
                operation.value.set(Some(started));
                operation.reload();
            },
        );
    };
    let count = |verdict| plan.get(&verdict).copied().unwrap_or(0);
    let (verb, acted_on) = (words::verb(action).0, count(Verdict::Send) + count(Verdict::Apply));
    let text: String = match (acted_on, count(Verdict::Duplicate)) {
        (0, _) if outcome.pending == 0 => "Nothing to do".into(),
        _ if needs_approval => "Ask for approval".into(),
        (0, duplicates) if duplicates < outcome.pending => {
            format!("Close {}", words::count(outcome.pending, "message"))
        }
        (0, duplicates) => format!("Close {}", words::count(duplicates, "duplicate")),
        _ if verb.contains(' ') => format!("{verb}: {}", words::count(acted_on, "message")),
        _ => format!("{verb} {}", words::count(acted_on, "message")),
    };
    let required = request.needs_reason() || action == Action::Discard;
    let stopped = use_live().part(|status| status.stopped.is_some());
    let is_stopped = move || action.publishes() && stopped.get();
    view! {
        <form class="stack start" on:submit=submit>
            {(action.publishes() && acted_on > 0).then(|| view! { <details><summary>"Pace"<span class="muted">{move || pace.in_words(action, acted_on)}</span></summary><PaceFields pace action /></details> })}
            {(outcome.pending > 0).then(|| view! { <ReasonField reason required /> })}
            <p class="note danger" hidden=move || !is_stopped()>"All publishing is stopped, so this cannot start."</p>
            {needs_approval.then(|| view! { <p class="note warning">{summary.approvals.join(" ")}</p> })}
            {(action == Action::Erase).then(|| view! { <p class="note danger">"This cannot be undone. Their revisions and search text go too; the audit and their claims stay."</p> })}
            {move || why_not().map(|why| view! { <p class="note">{why}</p> })}
            <ProblemNote problem=starting.problem />
            <footer>
                <button type="button" hidden=move || !me.may(OPERATOR) on:click=move |_| on_dismiss.run(())>"Cancel"</button>
                <button
                    class=if matches!(action, Action::Discard | Action::Erase) || request.force { "danger" } else { "primary" }
                    disabled=move || outcome.pending == 0 || unplanned.get() || is_stopped() || why_not().is_some() || starting.busy.get()
                >
                    {move || if unplanned.get() { "Plan again first".into() } else { text.clone() }}
                </button>
            </footer>
        </form>
    }
}

/// In a dialog it takes the focus.
#[component]
pub fn ReasonField(reason: RwSignal<String>, required: bool) -> impl IntoView {
    let input = NodeRef::<html::Input>::new();
    // The dialog may be yet to open, and then looks for this.
    let has_focus =
        dom::has_pointer() && expect_context::<Plans>().request.read_untracked().is_some();
    Effect::new(move || {
        if let Some(input) = input.get().filter(|_| has_focus) {
            dom::focus_in_place(&input);
        }
    });
    view! {
        <label class="field">
            {if required { "Reason, for the audit" } else { "Reason, for the audit (optional)" }}
            <input node_ref=input autofocus=has_focus required=required pattern=".*\\S.*" maxlength="600" bind:value=reason />
        </label>
    }
}
