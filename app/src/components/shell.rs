//! What surrounds every page: the navigation, the health of capture, and the plan's dialog.

use std::time::Duration;

use leptos::prelude::*;
use leptos_router::components::A;
use nixie_api::{Health, Message, Operation, Page, Publishing, Queue};

use super::{
    Glyph, Icon,
    publishing::{StopButton, StoppedBanner},
    time::provide_clock,
    toast::Toast,
};
use crate::{
    links,
    plan::{PlanDialog, Plans},
    remote::{Remote, Task},
    session::{Actor, sign_out},
    words,
};

const POLL: Duration = Duration::from_secs(3);
const PAGES: [(&str, &str, Glyph); 5] = [
    ("/messages", "Messages", Glyph::Messages),
    ("/groups", "Groups", Glyph::Groups),
    ("/operations", "Operations", Glyph::Operations),
    ("/queues", "Queues", Glyph::Queues),
    ("/audit", "Audit", Glyph::Audit),
];

pub fn use_queues() -> Remote<Page<Queue>> {
    expect_context()
}

#[component]
pub fn Shell(children: Children) -> impl IntoView {
    let queues = Remote::<Page<Queue>>::new(|| "/queues".into());
    provide_context(queues.polled(POLL, |_| true));
    provide_clock();
    let (toast, plans) = (Toast::provide(), Plans::provide());
    let publishing = Remote::<Publishing>::new(|| "/publishing".into()).polled(POLL, |_| true);
    provide_context(publishing);
    let task = Task::default();
    let Actor(actor) = expect_context();
    let link = |(href, name, glyph)| view! { <A href=href><Icon glyph /><span>{name}</span></A> };
    view! {
        <div class="shell">
            <header class="sidebar">
                <a class="brand" href="/messages"><img src="/icon.svg" alt="" />"Nixie"</a>
                <nav aria-label="Main">{PAGES.map(link)}</nav>
                <NeedsAPerson />
                <CaptureHealth />
                <StopButton publishing task />
                <div class="account">
                    <span>{actor}</span>
                    <button class="quiet" aria-label="Sign out" title="Sign out" on:click=|_| sign_out()>
                        <Icon glyph=Glyph::SignOut />
                    </button>
                </div>
            </header>
            <main><StoppedBanner publishing task />{children()}</main>
        </div>
        <PlanDialog plans />
        {toast.view()}
    }
}

#[component]
fn CaptureHealth() -> impl IntoView {
    let queues = use_queues();
    let summary = Memo::new(move |_| {
        let all = queues.value.get().map(|page| page.items).unwrap_or_default();
        let count = |wanted: &[Health]| {
            all.iter().filter(|queue| wanted.contains(&queue.health)).count() as i64
        };
        match (count(&[Health::Retrying, Health::Stopped]), count(&[Health::Capturing])) {
            _ if queues.problem.read().is_some() => ("danger", "Nixie is not answering".into()),
            _ if queues.value.read().is_none() => ("neutral", "Connecting".into()),
            (0, 0) => ("warning", "Capturing nothing".into()),
            (0, healthy) => ("success", format!("Capturing {}", words::count(healthy, "queue"))),
            (failing, _) => ("danger", format!("{} not captured", words::count(failing, "queue"))),
        }
    });
    view! {
        <a class="health" href="/queues" data-tone=move || summary.get().0>{move || summary.get().1}</a>
    }
}

/// What Nixie will not decide by itself.
#[component]
fn NeedsAPerson() -> impl IntoView {
    let doubtful = Remote::<Page<Message>>::new(|| "/messages?q=state:in_doubt&limit=1".into())
        .polled(POLL, |_| true);
    let paused =
        Remote::<Page<Operation>>::new(|| "/operations?state=paused".into()).polled(POLL, |_| true);
    let warning = |href: String, text: String| view! { <a class="health" href=href data-tone="warning">{text}</a> };
    let doubt = move || {
        let count = doubtful.value.read().as_ref()?.total.filter(|count| *count > 0)?;
        Some(warning(links::search("state:in_doubt"), format!("{} in doubt", words::number(count))))
    };
    let pause = move || {
        let paused = paused.value.get()?.items;
        let text = format!("{} paused", words::count(paused.len() as i64, "operation"));
        Some(warning(links::operation(paused.first()?.id), text))
    };
    (doubt, pause)
}

/// The page's heading, which also names the browser's tab.
#[component]
pub fn PageTitle(#[prop(into)] text: Signal<String>) -> impl IntoView {
    Effect::new(move || document().set_title(&format!("{} · Nixie", text.read())));
    view! { <h1>{text}</h1> }
}
