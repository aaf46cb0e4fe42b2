//! The switch that stops all publishing.

use leptos::prelude::*;
use nixie_api::{Reason, Stop};

use crate::{
    client,
    components::{Asking, Button, Glyph, Icon, ProblemNote, Question, Time},
    live::use_live,
    remote::Task,
};

#[component]
pub fn StopButton() -> impl IntoView {
    let (asking, is_stopped) =
        (expect_context::<Asking>(), use_live().part(|status| status.stopped.is_some()));
    let stop = move || {
        let question = Question {
            action: "Stop publishing",
            text: "This pauses every replay and return, on every replica, and lets none start."
                .into(),
            field: Some("Reason, for the audit (optional)"),
            is_dangerous: true,
        };
        asking.ask(question, async |reason| {
            client::submit("/publishing/stop", &Reason { reason: Some(reason) }).await
        });
    };
    move || {
        (!is_stopped.get()).then(|| view! { <Button label="Stop publishing" glyph=Glyph::Stop class="quiet stop" on_press=stop /> })
    }
}

#[component]
pub fn StoppedBanner() -> impl IntoView {
    let (task, stopped) = (Task::default(), use_live().part(|status| status.stopped.clone()));
    let resume = move || task.run(client::tell("/publishing/resume"), drop);
    move || {
        let Stop { actor, at, reason } = stopped.get()?;
        Some(view! {
            <div class="banner danger">
                <Icon glyph=Glyph::Stop />
                <span><strong>"All publishing is stopped."</strong>" By " {actor} ", " <Time at /> {reason.map(|reason| format!(": {reason}"))}</span>
                <Button label="Allow publishing" on_press=resume />
            </div>
            <ProblemNote problem=task.problem />
        })
    }
}
