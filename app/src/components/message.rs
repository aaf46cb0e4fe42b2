//! How other pages refer to a message.

use leptos::prelude::*;
use nixie_api::{Message, MessageId};

use crate::{links, words};

#[component]
pub fn MessageLink(id: MessageId) -> impl IntoView {
    view! { <a class="id" href=links::message(id)>{format!("#{id}")}</a> }
}

/// Its failure on one line, as the link that Enter follows from its row.
#[component]
pub fn FailureLink(message: Message, href: String) -> impl IntoView {
    let (kind, text) = words::failure(&message);
    view! {
        <a class="failure" href=href title=text.clone() data-key="Enter">
            <strong>{kind}</strong>" "<span>{text.clone()}</span>
        </a>
    }
}
