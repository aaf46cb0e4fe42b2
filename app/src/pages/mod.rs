mod access;
mod audit;
mod doctor;
mod groups;
mod ledger;
mod message;
mod messages;
mod operations;
mod overview;
mod queues;
mod rules;
mod sign_in;

use leptos::prelude::*;

pub use access::{Account, Admin};
pub use audit::Audit;
pub use doctor::Doctor;
pub use groups::{Group, Groups};
pub use ledger::{Discrepancy, Ledger, Runs};
pub use message::{Editor, Message, drafts};
pub use messages::Messages;
pub use operations::{Operation, Operations};
pub use overview::Overview;
pub use queues::Queues;
pub use rules::Rules;
pub use sign_in::SignIn;

use crate::{
    components::{Empty, Glyph, PageTitle},
    links,
};

#[component]
pub fn NotFound() -> impl IntoView {
    view! {
        <header class="page"><PageTitle text="Not found" /></header>
        <Empty glyph=Glyph::Search title="There is no such page"><a href=links::to("/")>"Go to the overview"</a></Empty>
    }
}
