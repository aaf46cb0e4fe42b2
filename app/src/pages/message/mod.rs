//! One message: why it failed, what it holds, and what has happened to it.

mod diff;
mod editor;
mod facts;
mod headers;
pub mod neighbours;
mod payload;
mod reveal;
mod timeline;
mod trace;
mod tree;
mod twins;

use leptos::prelude::*;
use nixie_api::{Action, HistoryKind, MessageDetail, MessageId, MessageState};

pub use editor::{Editor, drafts};
pub use trace::Trace;

use crate::{
    components::{BackLink, Badge, Button, Glyph, Icon, Loaded, MessageLink, PageTitle},
    links,
    plan::{ActionButtons, Selected},
    remote::Remote,
    session::OPERATOR,
};
use neighbours::Neighbours;

fn load(id: impl Fn() -> Option<MessageId> + Send + Sync + 'static) -> Remote<MessageDetail> {
    Remote::new(move || id().map(|id| format!("/messages/{id}")).unwrap_or_default()).live()
}

/// Its state, once it is the one that is loaded.
fn state(message: Remote<MessageDetail>) -> Memo<Option<(MessageId, MessageState)>> {
    Memo::new(move |_| {
        let summary = message.value.read().as_ref().map(|one| (one.summary.id, one.summary.state));
        summary.filter(|_| !message.outdated.get())
    })
}

#[component]
pub fn Message() -> impl IntoView {
    let id = links::use_id();
    let message = load(move || Some(id.get()));
    let state = state(message);
    let place = move || {
        let Neighbours { list, previous, next } = neighbours::of(id.get());
        let step = |to: Option<MessageId>, label: &'static str, glyph, key: &'static str| {
            let why_not = to
                .is_none()
                .then(|| "The page of the list that you came from has no more.".to_owned());
            let go = move || links::replace(&links::message(to.unwrap_or(id.get_untracked())));
            view! { <Button label glyph key class="quiet icon-only" why_not on_press=go /> }
        };
        view! {
            <BackLink href=list label="Back to the list" />
            <PageTitle text=format!("Message #{}", id.get()) />
            {move || state.get().map(|(_, state)| view! { <Badge word=state /> })}
            {previous.or(next).map(|_| view! {
                <span class="steps">{step(previous, "Previous message", Glyph::Previous, "k")}{step(next, "Next message", Glyph::Next, "j")}</span>
            })}
        }
    };
    view! {
        <header class="page">{place}<div class="controls">{move || state.get().map(actions)}</div></header>
        <Loaded remote=message children=reveal::masked_or_not />
    }
}

/// Beside the list.
#[component]
pub fn Preview(id: Memo<Option<MessageId>>) -> impl IntoView {
    let message = load(move || id.get());
    let state = state(message);
    let close = || links::replace(&untrack(|| links::changed(&[("open", None)])));
    view! {
        <section class="preview" aria-label="Preview">
            <header>
                <h2>{move || id.get().map(|id| format!("#{id}"))}</h2>
                {move || state.get().map(|(_, state)| view! { <Badge word=state /> })}
                <div class="controls">
                    {move || state.get().map(actions)}
                    <a class="button quiet icon-only" href=move || id.get().map(links::message) aria-label="Open its page" title="Open its page (Enter)">
                        <Icon glyph=Glyph::Expand />
                    </a>
                    <Button label="Close the preview" glyph=Glyph::Close class="quiet icon-only" key="Escape" on_press=close />
                </div>
            </header>
            <Loaded remote=message children=reveal::masked_or_not />
        </section>
    }
}

fn actions((id, state): (MessageId, MessageState)) -> impl IntoView {
    let why_not =
        (state != MessageState::Open).then(|| "Only an open message can be edited.".to_owned());
    view! {
        <Button label="Edit" glyph=Glyph::Edit key="e" needs=OPERATOR why_not on_press=move || links::go(&links::editor(id)) />
        <ActionButtons states=vec![state] selected=Selected::Ids(vec![id]) without=Action::Repair />
    }
}

/// `is_revealed` tells that its real values are on the page.
fn content(message: MessageDetail, is_revealed: bool) -> impl IntoView {
    let MessageDetail {
        summary,
        properties,
        headers,
        fixed_headers,
        body,
        history,
        business_key,
        ..
    } = message;
    let (id, state, revision) = (summary.id, summary.state, summary.revision);
    let next = history
        .iter()
        .filter(|entry| entry.kind == HistoryKind::Died)
        .find_map(|entry| entry.related_id);
    view! {
        {drafts::get(id).map(|_| view! { <p class="note warning"><span>"You have " <a href=links::editor(id)>"unsaved changes"</a> " to it. A replay does not send them."</span></p> })}
        {next.map(|id| view! { <p class="note warning"><span>"Its replay failed again, and came back as " <MessageLink id /> "."</span></p> })}
        {summary.previous_id.map(|id| view! { <p class="note"><span>"This is the replay of " <MessageLink id /> ", which failed again."</span></p> })}
        {(state == MessageState::InDoubt).then(|| view! {
            <p class="note warning">"The broker never confirmed its replay. Nixie will not resend it. Unless a receipt or a check settles it, look in the consumer's records and settle it yourself."</p>
        })}
        <div class="columns">
            <div>
                <Trace message=summary.clone() />
                {(revision > 0).then(|| view! { <diff::Changes id group=summary.group_id revision editable=state == MessageState::Open /> })}
                <payload::Payload id revision body is_revealed />
                <headers::Headers headers fixed_headers />
            </div>
            <aside>
                <timeline::Timeline id history />
                <twins::Twins id />
                <facts::Facts message=summary business_key properties />
            </aside>
        </div>
    }
}
