//! The keyboard. A key presses the element whose `data-key` names it, so whatever a key can do has a
//! button or a link, and does just what that does.

use std::cell::Cell;

use leptos::{
    ev::{self, KeyboardEvent},
    prelude::*,
};
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, HtmlInputElement};

use crate::{dom, session};

const TYPING: &str = "input:not([type=checkbox]), textarea, select";
/// Not those that are still of another search.
const ROWS: &str = "[data-row]:not([aria-busy=true] *)";
/// These act on the selection or the row, if there is one, and then on nothing else.
const FOR_SELECTION: [&str; 3] = ["r", "d", "f"];
const FOR_ROW: [&str; 5] = ["r", "d", "f", "e", "x"];
/// How long `g` waits for its letter.
const CHORD_MILLIS: f64 = 1500.0;

pub fn command_key() -> &'static str {
    let is_apple = window().navigator().user_agent().is_ok_and(|agent| agent.contains("Mac"));
    if is_apple { "⌘" } else { "Ctrl " }
}

pub fn listen(palette: RwSignal<bool>) {
    let chord_since = Cell::new(None);
    window_event_listener(ev::keydown, move |press| {
        // A password manager's made-up events have no key.
        if !js_sys::Reflect::get(&press, &"key".into()).is_ok_and(|key| key.is_string())
            || press.default_prevented()
            || press.is_composing()
            || untrack(session::has_expired)
        {
            return;
        }
        let is_chord =
            chord_since.take().is_some_and(|since| press.time_stamp() - since < CHORD_MILLIS);
        let (key, has_command) = (press.key(), press.ctrl_key() || press.meta_key());
        let is_handled = match key.as_str() {
            _ if dom::find("dialog[open]:not(.palette)").is_some() => false,
            "k" if has_command => {
                palette.update(|is_open| *is_open = !*is_open);
                true
            }
            _ if palette.get_untracked() => false,
            _ if has_command && !press.alt_key() => activate(&format!("Ctrl {key}"), &press),
            "Escape" if dom::is_within(&press, TYPING) => {
                dom::find(":focus").is_some_and(|field| field.blur().is_ok())
            }
            _ if dom::is_within(&press, TYPING)
                || (press.alt_key() && key.chars().all(char::is_alphanumeric)) =>
            {
                false
            }
            _ if is_chord => activate(&format!("g {key}"), &press),
            "g" => chord_since.replace(Some(press.time_stamp())).is_none(),
            "j" | "k" if dom::find(ROWS).is_some() => step(key == "j"),
            "Enter" if dom::is_within(&press, "a, button, summary, [tabindex='0']") => false,
            "/" => {
                dom::find("[data-key='/']").map_or_else(|| palette.set(true), go_on_typing);
                true
            }
            _ => activate(&key, &press),
        };
        if is_handled {
            press.prevent_default();
        }
    });
}

fn go_on_typing(field: HtmlElement) {
    let field: HtmlInputElement = field.unchecked_into();
    let text = field.value();
    field.set_value(&if text.is_empty() { text } else { format!("{} ", text.trim_end()) });
    let _ = field.focus();
}

fn current_row() -> Option<HtmlElement> {
    dom::find("[data-row]:focus-within").or_else(|| dom::find("[data-row][aria-current]"))
}

fn step(is_forward: bool) -> bool {
    let rows = dom::find_all(ROWS);
    let at = current_row().and_then(|current| rows.iter().position(|row| *row == current));
    let next = at.map_or(0, |at| if is_forward { at + 1 } else { at.saturating_sub(1) });
    let row = &rows[next.min(rows.len() - 1)];
    dom::focus_in_place(row);
    dom::reveal(row);
    let _ = ev::Event::new("step").map(|arrival| row.dispatch_event(&arrival));
    true
}

/// What has the attribute and can be meant: in the selection, then in the current row, then on the page.
pub fn within_reach(attribute: &str) -> Vec<HtmlElement> {
    let (all, row) =
        (dom::find_all(&format!("[{attribute}]:not([hidden], dialog *)")), current_row());
    let distance = |element: &HtmlElement| {
        let around = |selector| element.closest(selector).ok().flatten();
        match around("[data-row]") {
            Some(own) => row.as_ref().is_some_and(|row| **row == own).then_some(1),
            None if around(".selection").is_some() => Some(0),
            None if around(".sidebar").is_some() => Some(3),
            None => Some(2),
        }
        // What is on its way out belongs to another message or search than the user means.
        .filter(|_| around("[aria-busy=true]").is_none())
    };
    let at = |wanted| all.iter().filter(move |one| distance(one) == Some(wanted));
    (0..4).flat_map(at).cloned().collect()
}

fn activate(key: &str, press: &KeyboardEvent) -> bool {
    let is_named =
        |element: &HtmlElement| element.get_attribute("data-key").as_deref() == Some(key);
    let subject = (dom::find(".selection:not([hidden])").filter(|_| FOR_SELECTION.contains(&key)))
        .or(current_row().filter(|_| FOR_ROW.contains(&key)));
    let is_meant = |element: &HtmlElement| {
        subject.as_ref().is_none_or(|subject| subject.contains(Some(element)))
    };
    let Some(element) = within_reach("data-key").into_iter().filter(is_meant).find(is_named) else {
        return false;
    };
    if !press.repeat() || matches!(key, "j" | "k") {
        element.click();
    }
    true
}
