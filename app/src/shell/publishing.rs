//! The switch that stops all publishing.

use leptos::prelude::*;
use nixie_api::{Reason, Stop};

use crate::{
    client,
    components::{Asking, Button, Glyph, Icon, Question, Time},
    live::use_live,
    session::{OPERATOR, UNLIMITED_OPERATOR},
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
        (!is_stopped.get()).then(|| view! { <Button label="Stop publishing" glyph=Glyph::Stop class="quiet stop" needs=OPERATOR on_press=stop /> })
    }
}

#[component]
pub fn StoppedBanner() -> impl IntoView {
    let (asking, stopped) =
        (expect_context::<Asking>(), use_live().part(|status| status.stopped.clone()));
    let resume = move || {
        let text =
            "Replays and returns can then be started again. Those that were paused stay paused."
                .into();
        asking.ask(Question { action: "Allow publishing", text, ..Question::default() }, |_| {
            client::tell("/publishing/resume")
        });
    };
    move || {
        let Stop { actor, at, reason } = stopped.get()?;
        Some(view! {
            <div class="banner danger">
                <Icon glyph=Glyph::Stop />
                <span><strong>"All publishing is stopped."</strong>" By " {actor} ", " <Time at /> {reason.map(|reason| format!(": {reason}"))}</span>
                <Button label="Allow publishing" needs=UNLIMITED_OPERATOR on_press=resume />
            </div>
        })
    }
}
