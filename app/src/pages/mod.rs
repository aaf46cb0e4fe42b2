mod audit;
mod groups;
mod message;
mod messages;
mod operations;
mod queues;
mod sign_in;

use leptos::prelude::*;

pub use audit::Audit;
pub use groups::{Group, Groups};
pub use message::{Editor, Message};
pub use messages::Messages;
pub use operations::{Operation, Operations};
pub use queues::Queues;
pub use sign_in::SignIn;

use crate::components::Empty;

const PAGE_SIZE: (&str, Option<&str>) = ("limit", Some("50"));

#[component]
pub fn NotFound() -> impl IntoView {
    view! {
        <Empty title="There is no such page"><a href="/messages">"Go to the messages"</a></Empty>
    }
}
