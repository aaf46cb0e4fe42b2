use leptos::prelude::*;

use super::{
    keys::command_key,
    sidebar::{ADMIN_PAGE, PAGES},
};
use crate::{
    components::{Modal, ModalHeader},
    session::{ADMIN, use_me},
};

type Keys = &'static [(&'static str, &'static str)];

const LISTS: Keys = &[
    ("j k", "Next, previous"),
    ("Enter", "Open"),
    ("x", "Select"),
    ("a", "Select all matching"),
    (".", "Show what is new"),
    ("] [", "Next page, first page"),
    ("Esc", "Close, clear or go back"),
];
const ACTIONS: Keys = &[
    ("r", "Plan a replay"),
    ("f", "Plan a repair"),
    ("d", "Plan a discard"),
    ("e", "Edit"),
    ("z", "Undo a discard"),
    ("t", "Relative, local or UTC times"),
    ("/", "Search"),
];

#[component]
pub fn Help(is_open: RwSignal<bool>) -> impl IntoView {
    let close = move || is_open.set(false);
    let line = |keys: &str, text: &'static str| {
        view! { <dt>{text}</dt><dd>{keys.split(' ').map(|key| view! { <kbd>{key.to_owned()}</kbd> }).collect_view()}</dd> }
    };
    let lines = move |all: Keys| all.iter().map(|(keys, text)| line(keys, text)).collect_view();
    let me = use_me();
    let pages = move || PAGES.into_iter().chain(me.may(ADMIN).then_some(ADMIN_PAGE));
    view! {
        <Modal label="Keyboard shortcuts".to_owned() class="help" is_open close>
            <ModalHeader title="Keyboard shortcuts" close />
            <div class="keys">
                <section><h3>"Lists"</h3><dl>{lines(LISTS)}</dl></section>
                <section><h3>"Actions"</h3><dl>{lines(ACTIONS)}</dl></section>
                <section>
                    <h3>"Go to"</h3>
                    <dl>
                        {move || pages().map(|(_, name, _, key)| line(&format!("g {key}"), name)).collect_view()}
                        {line(&format!("{} K", command_key().trim()), "Any command")}
                    </dl>
                </section>
            </div>
            <p class="muted">"An action's key only opens its plan. Nothing is sent or discarded until you start that."</p>
        </Modal>
    }
}
