use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{Operation, Reason, Right, person_behind};

use super::start::ReasonField;
use crate::{
    client,
    components::{Badge, Button, CopyButton, ProblemNote, text_at_hand},
    links,
    remote::{Remote, Task},
    session::{OPERATOR, use_me},
    words,
};

/// For the second person, the buttons that decide. For whoever asked, what to do meanwhile.
#[component]
pub fn Approval(request: Operation, operation: Remote<Operation>) -> impl IntoView {
    let Operation { id, action, state, actor, requested_by, summary, request, .. } = request;
    let (me, task, reason) = (use_me(), Task::default(), RwSignal::new(String::new()));
    let decide = move |verb: &'static str| {
        let body = Reason { reason: Some(reason.get_untracked()) };
        task.run(
            async move { client::submit(&format!("/operations/{id}/{verb}"), &body).await },
            move |()| operation.reload(),
        );
    };
    let requester = requested_by.unwrap_or_default();
    let is_own =
        [&actor, &requester].iter().any(|one| person_behind(one) == untrack(|| me.actor()));
    let link = text_at_hand(links::absolute(&links::operation(id)));
    let choice = match is_own {
        true => view! {
            <div class="controls">
                <span class="spacer">"Another operator can approve it, from the overview or by its link. It then starts by itself."</span>
                <CopyButton what="link" text=link />
                <Button label="Withdraw" on_press=move || decide("cancel") />
            </div>
        }
        .into_any(),
        false => view! {
            <ReasonField reason required=false />
            <footer>
                <Button label="Reject" needs=OPERATOR on_press=move || decide("cancel") />
                <Button label=format!("Approve and {}", words::verb(action).0.to_ascii_lowercase()) class="primary" needs=Right::Role(action.least_role()) on_press=move || decide("approve") />
            </footer>
        }
        .into_any(),
    };
    let pace = super::pace::Pace::of(&request);
    let pace = action
        .publishes()
        .then(|| format!("Pace: {}.", untrack(|| pace.in_words(action, i64::MAX))));
    view! {
        // Enter must not decide.
        <form class="stack" on:submit=|event: SubmitEvent| event.prevent_default()>
            <div class="controls"><Badge word=state /><span class="muted">"Asked for by " {requester}</span></div>
            <p class="note">{summary.approvals.join(" ")}" "{pace}</p>
            {choice}
            <ProblemNote problem=task.problem />
        </form>
    }
}
