//! What Nixie will not decide by itself.

use leptos::prelude::*;
use nixie_api::{Defences, Health, MessageState, Operation, OperationState, Page, Queue};

use crate::{
    components::{Glyph, Icon},
    links,
    live::use_live,
    remote::Remote,
    words,
};

#[component]
pub fn Attention(queues: Remote<Page<Queue>>) -> impl IntoView {
    let live = use_live();
    let doubtful = live.part(|status| status.count(MessageState::InDoubt));
    let paused = live.part(|status| {
        Vec::from_iter(
            status.operations.iter().filter(|one| one.state == OperationState::Paused).cloned(),
        )
    });
    let defences = live.part(|status| Defences { activity: 0, ..status.defences.clone() });
    let requests =
        Remote::<Page<Operation>>::new(|| "/operations?state=awaiting_approval&limit=20".into())
            .live();
    let plans =
        Remote::<Page<Operation>>::new(|| "/operations?state=planned&limit=5".into()).live();
    let matter = |tone: &'static str, glyph, href: String, title: String, text: Option<String>| {
        view! { <li data-tone=tone><Icon glyph /><a href=href>{title}</a><span class="muted">{text}</span></li> }
    };
    move || {
        let mut matters = Vec::new();
        for queue in queues.value.get().into_iter().flat_map(|page| page.items) {
            if matches!(queue.health, Health::Retrying | Health::Stopped) {
                let title = format!("{} is not being captured", queue.name);
                matters.push(matter(
                    "danger",
                    Glyph::Queues,
                    links::to("/queues"),
                    title,
                    queue.problem,
                ));
            }
        }
        if doubtful.get() > 0 {
            let title = format!("{} in doubt", words::count(doubtful.get(), "message"));
            let text = "The broker never confirmed their replay. Look in the consumer's records, and settle them.";
            matters.push(matter(
                "warning",
                Glyph::Warning,
                links::search("state:in_doubt"),
                title,
                Some(text.into()),
            ));
        }
        for one in requests.value.get().into_iter().flat_map(|page| page.items) {
            let title = format!("{}, awaiting approval", words::operation(one.action, one.outcome));
            let text = one.requested_by.map(|actor| {
                format!("Asked for by {actor}. {}", one.request.reason.unwrap_or_default())
            });
            matters.push(matter("warning", Glyph::Approve, links::operation(one.id), title, text));
        }
        for one in paused.get() {
            let title = format!("{}, paused", words::operation(one.action, one.outcome));
            matters.push(matter(
                "warning",
                Glyph::Pause,
                links::operation(one.id),
                title,
                one.note,
            ));
        }
        let Defences { discrepancies, failed_runs, paused_rules, undelivered_alerts, .. } =
            defences.get();
        let ledger =
            |name: &str| links::to(&links::with("/ledger", &[("reconciliation", Some(name))]));
        for (name, why) in failed_runs {
            matters.push(matter(
                "danger",
                Glyph::Ledger,
                ledger(&name),
                format!("A run of {name} failed"),
                Some(why),
            ));
        }
        for (name, count) in discrepancies {
            matters.push(matter(
                "warning",
                Glyph::Ledger,
                ledger(&name),
                format!("{name}: {} open in the ledger", words::number(count)),
                None,
            ));
        }
        for (name, why) in paused_rules {
            matters.push(matter(
                "warning",
                Glyph::Rules,
                links::to("/rules"),
                format!("The rule {name} is paused"),
                Some(why),
            ));
        }
        for (name, count) in undelivered_alerts {
            matters.push(matter(
                "danger",
                Glyph::Alerts,
                links::to("/rules"),
                format!("{} not delivered to {name}", words::count(count, "alert")),
                None,
            ));
        }
        for one in plans.value.get().into_iter().flat_map(|page| page.items) {
            let title = format!("{}, awaiting a start", words::operation(one.action, one.outcome));
            let text = format!("Planned by {}.", one.actor);
            matters.push(matter(
                "neutral",
                Glyph::Resume,
                links::operation(one.id),
                title,
                Some(text),
            ));
        }
        let content = match matters.is_empty() {
            true => {
                view! { <p class="muted">"Nothing is in doubt, paused or waiting."</p> }.into_any()
            }
            false => view! { <ul class="matters">{matters}</ul> }.into_any(),
        };
        view! { <section class="card attention"><h2>"Needs a person"</h2>{content}</section> }
    }
}
