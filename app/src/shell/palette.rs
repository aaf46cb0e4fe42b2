//! Ctrl-K: every button and link with a `data-command`, and a search for whatever is typed.

use leptos::{ev::KeyboardEvent, prelude::*};
use web_sys::HtmlElement;

use super::keys;
use crate::{
    components::{Glyph, Icon, Modal},
    dom, links,
};

#[derive(Clone, PartialEq)]
struct Command {
    label: String,
    key: Option<String>,
    effect: Outcome,
}

#[derive(Clone, PartialEq)]
enum Outcome {
    /// The element at that place among those that were within reach.
    Press(usize),
    Go(String),
}

#[component]
pub fn Palette(is_open: RwSignal<bool>) -> impl IntoView {
    let close = move || is_open.set(false);
    view! { <Modal label="Commands".to_owned() class="palette" is_open close><Commands is_open /></Modal> }
}

#[component]
fn Commands(is_open: RwSignal<bool>) -> impl IntoView {
    let elements = StoredValue::new_local(keys::within_reach("data-command"));
    let (typed, chosen) = (RwSignal::new(String::new()), RwSignal::new(0));
    let commands = Memo::new(move |_| matching(&elements.read_value(), typed.read().trim()));
    let run = move |index: usize| {
        let Some(Command { effect, .. }) = commands.get_untracked().into_iter().nth(index) else {
            return;
        };
        let element = |place: usize| elements.read_value()[place].clone();
        let act: Box<dyn FnOnce()> = match effect {
            Outcome::Press(place) => Box::new({
                let element = element(place);
                move || element.click()
            }),
            Outcome::Go(href) => Box::new(move || links::go(&href)),
        };
        is_open.set(false);
        // Once the focus is back where it was, so that a dialog which follows returns it there too.
        request_animation_frame(act);
    };
    let steer = move |press: KeyboardEvent| {
        let count = commands.read_untracked().len().max(1);
        match press.key().as_str() {
            _ if press.is_composing() => return,
            "ArrowDown" => chosen.update(|at| *at = (*at + 1) % count),
            "ArrowUp" => chosen.update(|at| *at = (*at + count - 1) % count),
            "Enter" => run(chosen.get_untracked()),
            _ => return,
        }
        press.prevent_default();
    };
    Effect::new(move || {
        dom::find(&format!("#command-{}", chosen.get())).iter().for_each(dom::reveal)
    });
    let option = move |(index, Command { label, key, .. })| {
        view! {
            <li id=format!("command-{index}") role="option" aria-selected=move || (chosen.get() == index).to_string() on:click=move |_| run(index)>
                <span>{label}</span>{key.map(|key| view! { <kbd>{key}</kbd> })}
            </li>
        }
    };
    view! {
        <div class="prompt">
            <Icon glyph=Glyph::Search />
            <input
                role="combobox"
                aria-label="Command"
                aria-expanded="true"
                aria-controls="commands"
                aria-activedescendant=move || format!("command-{}", chosen.get())
                placeholder="A command, an order id, or #123"
                spellcheck="false"
                autocomplete="off"
                bind:value=typed
                on:input=move |_| chosen.set(0)
                on:keydown=steer
            />
        </div>
        <ul id="commands" class="options" role="listbox" aria-label="Commands" tabindex="0">
            {move || commands.get().into_iter().enumerate().map(option).collect_view()}
        </ul>
    }
}

fn matching(elements: &[HtmlElement], typed: &str) -> Vec<Command> {
    let mut commands: Vec<Command> = Vec::new();
    for (place, element) in elements.iter().enumerate() {
        let label = element.get_attribute("data-command").unwrap_or_default();
        let lower = label.to_ascii_lowercase();
        if typed.to_ascii_lowercase().split(' ').all(|word| lower.contains(word))
            && commands.iter().all(|nearer| nearer.label != label)
        {
            commands.push(Command {
                label,
                key: element.get_attribute("data-key"),
                effect: Outcome::Press(place),
            });
        }
    }
    let go = |label, href| Command { label, key: None, effect: Outcome::Go(href) };
    if let Some(id) = typed.strip_prefix('#').and_then(|id| id.parse().ok()) {
        commands.insert(0, go(format!("Open message {typed}"), links::message(id)));
    } else if !typed.is_empty() {
        commands.push(go(format!("Search every message for {typed}"), links::search(typed)));
    }
    commands
}
