//! Columns from any JSON path or header. They live in the URL.

use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{FieldValues, Page};

use crate::{
    components::{self, Button, Glyph, Modal, ModalHeader},
    links,
    remote::Remote,
};

const MOST_OFFERED: usize = 60;

pub fn headings(columns: Memo<Vec<String>>) -> AnyView {
    let heading = |name: String| view! { <th scope="col" class="name" title=name.clone()>{name.clone()}</th> };
    match columns.get() {
        none if none.is_empty() => components::headings(&[("Message id", "name extra message-id")]),
        all => all.into_iter().map(heading).collect_view().into_any(),
    }
}

#[component]
pub fn Picker(columns: Memo<Vec<String>>) -> impl IntoView {
    let is_open = RwSignal::new(false);
    let close = move || is_open.set(false);
    view! {
        <Button label="Choose columns" glyph=Glyph::Columns class="icon-only" on_press=move || is_open.set(true) />
        <Modal label="Columns".to_owned() class="question" is_open close>
            <ModalHeader title="Columns" close />
            <Choices columns />
        </Modal>
    }
}

#[component]
fn Choices(columns: Memo<Vec<String>>) -> impl IntoView {
    let (seen, typed) = (
        Remote::<Page<FieldValues>>::new(|| "/search/fields".into()),
        RwSignal::new(String::new()),
    );
    let toggle = move |name: String| {
        let mut all = columns.get_untracked();
        match all.iter().position(|one| *one == name) {
            Some(place) => drop(all.remove(place)),
            None => all.push(name),
        }
        let changes =
            all.iter().map(|name| ("column", Some(name.as_str()))).chain([("column", None)]);
        links::replace(&untrack(|| links::changed(&Vec::from_iter(changes))));
    };
    let add = move |event: SubmitEvent| {
        event.prevent_default();
        let name = std::mem::take(&mut *typed.write()).trim().to_owned();
        let is_whole = ["body.", "header."].iter().any(|start| name.starts_with(start))
            || name == "type"
            || name == "message_id";
        let name = if is_whole { name } else { format!("body.{name}") };
        if !columns.read_untracked().contains(&name) {
            toggle(name);
        }
    };
    let offered = move || {
        let seen = seen
            .value
            .get()
            .into_iter()
            .flat_map(|page| page.items)
            .map(|one| one.field)
            .filter(|field| field.contains('.'));
        let mut all =
            Vec::from_iter(["message_id".to_owned(), "type".to_owned()].into_iter().chain(seen));
        all.retain(|name| name.contains(typed.read().trim()));
        all.truncate(MOST_OFFERED);
        all.extend(Vec::from_iter(columns.get().into_iter().filter(|name| !all.contains(name))));
        all
    };
    let choice = move |name: String| {
        let own = StoredValue::new(name.clone());
        view! {
            <label class="choice">
                <input type="checkbox" prop:checked=move || columns.read().contains(&own.read_value()) on:change=move |_| toggle(own.get_value()) />
                <code>{name}</code>
            </label>
        }
    };
    view! {
        <form class="inline" on:submit=add>
            <input required aria-label="Path or header" placeholder="body.customer.id, or header.tenant" spellcheck="false" bind:value=typed />
            <button>"Add"</button>
        </form>
        <div class="choices"><For each=offered key=String::clone children=choice /></div>
    }
}
