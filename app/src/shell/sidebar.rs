//! The navigation, and what must always be in view.

use leptos::prelude::*;
use nixie_api::{Health, MessageState, OperationState, Page, SavedSearch, Status, Underway};

use super::publishing::StopButton;
use crate::{
    components::{Asking, Button, Glyph, Icon, Meter, Question, time::TimeStyleButton},
    links,
    live::use_live,
    pages::drafts,
    remote::Remote,
    search,
    session::{ADMIN, sign_out, use_me},
    words,
};

/// Each with the key that leads to it after `g`.
pub const PAGES: [(&str, &str, Glyph, &str); 9] = [
    ("/", "Overview", Glyph::Overview, "o"),
    ("/groups", "Groups", Glyph::Groups, "g"),
    ("/messages", "Messages", Glyph::Messages, "m"),
    ("/operations", "Operations", Glyph::Operations, "p"),
    ("/ledger", "Ledger", Glyph::Ledger, "l"),
    ("/rules", "Rules and alerts", Glyph::Rules, "r"),
    ("/queues", "Queues", Glyph::Queues, "q"),
    ("/doctor", "Doctor", Glyph::Doctor, "c"),
    ("/audit", "Audit", Glyph::Audit, "a"),
];
pub const ADMIN_PAGE: (&str, &str, Glyph, &str) = ("/admin", "Administration", Glyph::Admin, "d");
const MOST_RUNNING: usize = 3;

#[component]
pub fn Sidebar(palette: RwSignal<bool>, help: RwSignal<bool>) -> impl IntoView {
    let (live, me) = (use_live(), use_me());
    let (name, open) = (
        live.part(|status| status.name.clone()),
        live.part(|status| status.count(MessageState::Open)),
    );
    let discrepancies = live.part(|status| status.defences.discrepancies.values().sum::<i64>());
    let link = move |(path, name, glyph, key): (
        &'static str,
        &'static str,
        Glyph,
        &'static str,
    )| {
        let is_current = move || {
            let here = links::path();
            here == links::to(path) || here.starts_with(&links::to(&format!("{path}/")))
        };
        let count = [("/messages", open), ("/ledger", discrepancies)].into_iter().find(|(own, _)| *own == path).map(|(_, open)| {
            view! { <span class="count" aria-hidden="true">{move || (open.get() > 0).then(|| words::number(open.get()))}</span> }
        });
        view! {
            <a href=links::to(path) aria-current=move || is_current().then_some("page") data-key=format!("g {key}") data-command=format!("Go to {name}")>
                <Icon glyph /><span>{name}</span>{count}
            </a>
        }
    };
    let is_admin = Memo::new(move |_| me.may(ADMIN));
    view! {
        <header class="sidebar">
            <a class="brand" href=links::to("/")>
                <img src=links::to("/icon.svg") alt="" />
                <strong>"Nixie"</strong>
                {move || name.get().map(|name| view! { <span class="tag" title=name.clone()>{name.clone()}</span> })}
            </a>
            <button class="jump" title="Search or jump" on:click=move |_| palette.set(true)>
                <Icon glyph=Glyph::Search /><span>"Search or jump"</span><kbd>{super::keys::command_key()}"K"</kbd>
            </button>
            <nav class="pages" aria-label="Main">{PAGES.map(link)}{move || is_admin.get().then(|| link(ADMIN_PAGE))}</nav>
            <SavedSearches />
            <div class="signals"><Running /><NeedsAPerson /><CaptureHealth /></div>
            <div class="tools">
                <StopButton />
                <TimeStyleButton />
                <Button label="Keyboard shortcuts" glyph=Glyph::Keyboard class="quiet" key="?" on_press=move || help.set(true) />
            </div>
            <div class="account">
                <a href=links::to("/account") title="Your account" data-command="Go to your account">{move || me.actor()}</a>
                <Button label="Sign out" glyph=Glyph::SignOut class="quiet icon-only" on_press=use_sign_out() />
            </div>
        </header>
    }
}

/// It asks first, if an edit would be lost.
pub fn use_sign_out() -> impl Fn() + Send + Sync + 'static {
    let asking: Asking = expect_context();
    move || match untrack(drafts::ids).len() {
        0 => sign_out(),
        count => {
            let text = format!("This drops {}.", words::count(count as i64, "unsaved edit"));
            asking.ask(
                Question { action: "Sign out", text, field: None, is_dangerous: true },
                |_| {
                    sign_out();
                    std::future::ready(Ok(()))
                },
            );
        }
    }
}

#[component]
fn SavedSearches() -> impl IntoView {
    let saved: Remote<Page<SavedSearch>> = expect_context();
    let link = |saved: SavedSearch| {
        let (href, command) =
            (search::saved::href(&saved), format!("Saved search: {}", saved.name));
        view! { <a href=href title=saved.query data-command=command><Icon glyph=Glyph::Bookmark /><span>{saved.name}</span></a> }
    };
    move || {
        let all = saved.value.get()?.items;
        (!all.is_empty()).then(|| view! {
            <nav class="saved" aria-label="Saved searches"><p>"Saved searches"</p>{all.into_iter().map(link).collect_view()}</nav>
        })
    }
}

#[component]
fn Running() -> impl IntoView {
    let running = use_live().part(|status| {
        let running = status.operations.iter().filter(|one| one.state == OperationState::Running);
        Vec::from_iter(running.take(MOST_RUNNING).cloned())
    });
    let link = |Underway { id, action, outcome, failed_again, .. }| {
        view! { <a class="running" href=links::operation(id)><span>{words::operation(action, outcome)}</span><Meter outcome failed_again /></a> }
    };
    move || running.get().into_iter().map(link).collect_view()
}

fn signal(href: String, tone: &'static str, text: String) -> impl IntoView {
    view! { <a class="health" href=href data-tone=tone><span>{text}</span></a> }
}

#[component]
fn CaptureHealth() -> impl IntoView {
    let live = use_live();
    let queues = live.part(|status| Some(status.queues.clone()));
    move || {
        let count =
            |health| queues.read().as_ref().and_then(|all| all.get(&health).copied()).unwrap_or(0);
        let (tone, text) =
            match (count(Health::Retrying) + count(Health::Stopped), count(Health::Capturing)) {
                _ if live.is_lost.get() => ("danger", "Not connected".into()),
                _ if queues.read().is_none() => ("neutral", "Connecting".into()),
                (0, 0) => ("warning", "Capturing nothing".into()),
                (0, healthy) => {
                    ("success", format!("Capturing {}", words::count(healthy, "queue")))
                }
                (failing, _) => {
                    ("danger", format!("{} not captured", words::count(failing, "queue")))
                }
            };
        signal(links::to("/queues"), tone, text)
    }
}

/// What Nixie will not decide by itself.
#[component]
fn NeedsAPerson() -> impl IntoView {
    let live = use_live();
    let doubtful = live.part(|status| status.count(MessageState::InDoubt));
    let doubt = move || {
        let text = format!("{} in doubt", words::number(doubtful.get()));
        (doubtful.get() > 0).then(|| signal(links::search("state:in_doubt"), "warning", text))
    };
    let waiting = move |state: OperationState, what: &'static str| {
        let ids = live.part(move |Status { operations, .. }| {
            Vec::from_iter(operations.iter().filter(|one| one.state == state).map(|one| one.id))
        });
        move || {
            let href = match ids.read()[..] {
                [] => return None,
                [only] => links::operation(only),
                _ => links::to("/"),
            };
            Some(signal(
                href,
                "warning",
                format!("{} {what}", words::number(ids.read().len() as i64)),
            ))
        }
    };
    let (pause, approval) = (
        waiting(OperationState::Paused, "paused"),
        waiting(OperationState::AwaitingApproval, "to approve"),
    );
    let unsaved = Memo::new(|_| drafts::ids());
    let draft = |id| signal(links::editor(id), "warning", format!("Unsaved edit of #{id}"));
    view! { {doubt}{approval}{pause}{move || unsaved.get().into_iter().map(draft).collect_view()} }
}
