use leptos::{ev::SubmitEvent, html::Input, prelude::*};
use nixie_api::{Action, Operation, OperationRequest, Verdict};

use super::Plans;

/// The choices that this plan gives cause for. Each makes a new plan. `unplanned` tells that
/// another target is typed than the plan has.
#[component]
pub fn Options(plan: Operation, plans: Plans, unplanned: RwSignal<bool>) -> impl IntoView {
    let Operation { request, plan, summary, .. } = plan;
    let change = move |change: &dyn Fn(&mut OperationRequest)| {
        plans.request.update(|request| request.iter_mut().for_each(change))
    };
    let choice = move |offered: bool,
                       chosen: bool,
                       option: fn(&mut OperationRequest) -> &mut bool,
                       text: &'static str| {
        (offered || chosen).then(|| {
            view! {
                <label class="choice">
                    <input type="checkbox" checked=chosen on:change=move |_| change(&|request| *option(request) = !chosen) />
                    {text}
                </label>
            }
        })
    };
    let all_blocked = plan.keys().eq([&Verdict::Blocked]);
    let target = NodeRef::<Input>::new();
    let planned = request.target.clone().unwrap_or_default();
    let compare = move |typing| unplanned.set(event_target_value(&typing).trim() != planned);
    let retarget = move |event: SubmitEvent| {
        event.prevent_default();
        let typed = target.get_untracked().map(|input| input.value().trim().to_owned());
        change(&|request| request.target = typed.clone().filter(|queue| !queue.is_empty()));
    };
    request.action.publishes().then(|| {
        view! {
            {choice(plan.contains_key(&Verdict::Held), request.force, |request| &mut request.force,
                "Force the held messages. The work may be done twice.")}
            {choice(summary.edited > 0, request.new_ids, |request| &mut request.new_ids,
                "Give edited messages a new id, in case the consumer skips ids that it has seen.")}
            <details hidden=request.action == Action::Return && !all_blocked && !request.allow_default_exchange open=request.target.is_some() || request.allow_default_exchange || all_blocked>
                <summary>"Send another way"</summary>
                <form class="inline" hidden=request.action == Action::Return on:submit=retarget>
                    <input node_ref=target aria-label="Target queue" placeholder="Each message's own origin" value=request.target.clone() on:input=compare />
                    <button class:primary=unplanned>"Plan again"</button>
                </form>
                {choice(plan.contains_key(&Verdict::Blocked), request.allow_default_exchange, |request| &mut request.allow_default_exchange,
                    "Where a permission is missing, allow the default exchange. It changes the routing key, and a second failure may then be lost.")}
            </details>
        }
    })
}
