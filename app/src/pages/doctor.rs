//! Where the brokers would lose messages before Nixie sees them.

use leptos::prelude::*;
use nixie_api::{Checkup, Diagnosis, Fault};

use crate::{
    components::{Badge, Button, CopyButton, Empty, Glyph, Loaded, PageTitle, text_at_hand},
    remote::Remote,
    words,
};

#[component]
pub fn Doctor() -> impl IntoView {
    let remote = Remote::new(|| "/doctor".into());
    let again = move || {
        remote.outdated.set(true);
        remote.reload();
    };
    view! {
        <header class="page">
            <PageTitle text="Doctor" />
            <span class="muted">"Where a broker would lose messages before Nixie sees them. Looking changes nothing."</span>
            <div class="controls"><Button label="Check again" glyph=Glyph::Replay on_press=again /></div>
        </header>
        <Loaded remote children=checkup />
    }
}

fn checkup(Checkup { items, queues, unchecked }: Checkup) -> AnyView {
    let checked = format!("{} checked.", words::count(queues, "queue"));
    if items.is_empty() && unchecked.is_empty() {
        return view! { <Empty glyph=Glyph::Check title="Nothing was found">{checked}</Empty> }
            .into_any();
    }
    view! {
        <div class="checkup">
            {unchecked.into_iter().map(|why| view! { <p class="note warning">{why}</p> }).collect_view()}
            <p class="muted">{checked}</p>
            {items.into_iter().map(diagnosis).collect_view()}
        </div>
    }
    .into_any()
}

fn diagnosis(diagnosis: Diagnosis) -> AnyView {
    let subject = diagnosis.subject().to_owned();
    let Diagnosis { broker, vhost, faults, advice, commands, .. } = diagnosis;
    let fault = |Fault { severity, text, .. }| view! { <p class="fault"><Badge word=severity /><span>{text}</span></p> };
    let script = commands.join("\n");
    let fix = (!commands.is_empty()).then(|| {
        let text = text_at_hand(script.clone());
        view! { <div class="secret"><code>{script}</code><CopyButton what="commands" text /></div> }
    });
    view! {
        <section class="card">
            <header class="wrapping"><h2>{subject}</h2><span class="muted">{format!("{broker}, {vhost}")}</span></header>
            {faults.into_iter().map(fault).collect_view()}
            <p class="muted">{advice.join(" ")}</p>
            {fix}
        </section>
    }
    .into_any()
}
