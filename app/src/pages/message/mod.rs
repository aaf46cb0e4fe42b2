//! One message: why it failed, what it holds, and what has happened to it.

mod diff;
mod editor;
mod facts;
mod headers;
mod payload;
mod timeline;
mod trace;

use std::time::Duration;

use leptos::prelude::*;
use nixie_api::{Action, MessageDetail, MessageState};

pub use editor::Editor;

use crate::{
    components::{Badge, Glyph, Icon, Loaded, MessageLink, PageTitle},
    links,
    plan::{ActionButtons, Selected},
    remote::Remote,
    words,
};

#[component]
pub fn Message() -> impl IntoView {
    let id = links::use_id();
    // A replay's confirm or second death can come at any moment. An equal answer redraws nothing.
    let message = Remote::<MessageDetail>::new(move || format!("/messages/{}", id.get())).polled(
        Duration::from_secs(2),
        |message| {
            let unsettled =
                [MessageState::Replaying, MessageState::Replayed, MessageState::InDoubt];
            message
                .value
                .read()
                .as_ref()
                .is_some_and(|message| unsettled.contains(&message.summary.state))
        },
    );
    view! { <Loaded remote=message children=page /> }
}

fn page(message: MessageDetail) -> impl IntoView {
    let MessageDetail { summary, properties, headers, fixed_headers, body, history, business_key } =
        message;
    let (id, state, revision) = (summary.id, summary.state, summary.revision);
    let (kind, text) = words::failure(&summary);
    let edit = (state == MessageState::Open)
        .then(|| view! { <a class="button" href=format!("/messages/{id}/edit")><Icon glyph=Glyph::Edit />"Edit"</a> });
    let next = history
        .iter()
        .filter(|entry| entry.kind == nixie_api::HistoryKind::Died)
        .find_map(|entry| entry.related_id);
    view! {
        <header class="page">
            <PageTitle text=format!("Message #{id}") />
            <Badge word=state />
            <div class="controls">{edit}<ActionButtons states=vec![state] selected=Selected::Ids(vec![id]) without=Action::Repair /></div>
        </header>
        {next.map(|id| view! { <p class="note warning"><span>"Its replay failed again, and came back as " <MessageLink id /> "."</span></p> })}
        {summary.previous_id.map(|id| view! { <p class="note"><span>"This is the replay of " <MessageLink id /> ", which failed again."</span></p> })}
        {(state == MessageState::InDoubt).then(|| view! {
            <p class="note warning">"The broker never confirmed its replay. Nixie will not resend it. Unless a receipt or a check settles it, look in the consumer's records and settle it yourself."</p>
        })}
        <div class="columns">
            <div>
                <section class="card headline">
                    <h2>{kind}</h2>
                    <p>{text}</p>
                    <trace::Trace failure=summary.failure.clone() />
                </section>
                {(revision > 0).then(|| view! { <diff::Changes id group=summary.group_id revision editable=state == MessageState::Open /> })}
                <payload::Payload id revision body />
                <headers::Headers headers fixed_headers />
            </div>
            <aside>
                <facts::Facts message=summary business_key properties />
                <timeline::Timeline id history />
            </aside>
        </div>
    }
}
