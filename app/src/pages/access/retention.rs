use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{Message, Page, Retention};

use crate::{
    client,
    components::{Asking, Loaded, ProblemNote, Question},
    links,
    remote::{Remote, Task},
    words,
};

#[component]
pub fn RetentionForm() -> impl IntoView {
    view! {
        <section class="card">
            <h2>"Retention"</h2>
            <p class="muted">
                "Open, replaying and in-doubt messages never expire. Of an erased message, the audit and its claims stay, so its twin is still not sent twice."
            </p>
            <Loaded remote=Remote::new(|| "/retention".into()) children=form />
        </section>
    }
}

fn form(Retention { days }: Retention) -> impl IntoView {
    let typed = RwSignal::new(days.map(|days| days.to_string()).unwrap_or_default());
    let (asking, counting) = (expect_context::<Asking>(), Task::default());
    let save = move |event: SubmitEvent| {
        event.prevent_default();
        let retention = Retention {
            days: typed
                .read_untracked()
                .parse()
                .ok()
                .and_then(|days: f64| (days as u16).try_into().ok()),
        };
        let count = async move {
            let Some(query) = retention.expired() else { return Ok(None) };
            let page: Page<Message> = client::get(
                &links::with("/messages", &[("q", Some(&query)), ("limit", Some("1"))]),
                None,
            )
            .await?;
            Ok(page.total)
        };
        counting.run(count, move |count| {
            let text = match retention.days.zip(count) {
                Some((days, count)) => format!(
                    "A message is erased for good once it has been closed for {}. That goes for {} right now.",
                    words::count(days.get().into(), "day"),
                    words::count(count, "message"),
                ),
                None => "Closed messages are kept for ever.".into(),
            };
            let question = Question { action: "Set the retention", text, field: None, is_dangerous: count.is_some() };
            asking.ask(question, move |_| async move { client::put("/retention", &retention).await });
        });
    };
    view! {
        <form class="setting" on:submit=save>
            <label class="field">"Days to keep a closed message"<input type="number" min="1" max=u16::MAX placeholder="For ever" bind:value=typed /></label>
            <button disabled=counting.busy>"Save"</button>
        </form>
        <ProblemNote problem=counting.problem />
    }
}
