//! The search box, which completes what is typed and underlines a mistake.

use leptos::{
    ev::{KeyboardEvent, MouseEvent, SubmitEvent},
    html::{Div, Input},
    prelude::*,
};
use nixie_api::{FieldValues, Mistake, Page};

use super::complete::{Completion, completions};
use crate::{
    components::{Glyph, Icon},
    links,
    remote::{Remote, reload_all},
};

#[component]
pub fn SearchBox() -> impl IntoView {
    let (query, input, mirror) =
        (links::use_search(), NodeRef::<Input>::new(), NodeRef::<Div>::new());
    let (typed, has_focus) = (RwSignal::new(String::new()), RwSignal::new(false));
    Effect::new(move || typed.set(query.get()));
    // The text before the caret, while completions are wanted for it.
    let (completing, chosen) = (RwSignal::new(None::<String>), RwSignal::new(None::<usize>));
    let seen = Remote::<Page<FieldValues>>::new(move || {
        if has_focus.get() { "/search/fields" } else { "" }.into()
    });
    let options = Memo::new(move |_| {
        let seen = seen.value.read();
        let seen = seen.as_ref().map_or(&[][..], |page| &page.items);
        completing.read().as_deref().map(|text| completions(text, seen)).unwrap_or_default()
    });
    let checked = Remote::<Option<Mistake>>::new(move || {
        links::with("/search/mistake", &[("q", Some(&typed.read()))])
    });
    // A term that can still be completed is only unfinished.
    let mistake = Memo::new(move |_| {
        checked.value.get()?.filter(|_| !checked.outdated.get() && options.read().is_empty())
    });

    let split_at_caret = move || {
        let input = input.get_untracked()?;
        let (text, caret) = (js_sys::JsString::from(input.value()), input.selection_start().ok()??);
        Some((String::from(text.slice(0, caret)), String::from(text.slice(caret, text.length()))))
    };
    let offer = move |even_for_nothing: bool| {
        let is_begun =
            |text: &String| even_for_nothing || !(text.is_empty() || text.ends_with(' '));
        completing.set(split_at_caret().map(|(before, _)| before).filter(is_begun));
        chosen.set(None);
    };
    let accept = move |index: usize| {
        let (input, text) =
            (input.get_untracked()?, options.read_untracked().get(index)?.text.clone());
        let whole =
            format!("{text}{}", split_at_caret()?.1.trim_start_matches(|c| !" )".contains(c)));
        let caret = text.encode_utf16().count() as u32;
        input.set_value(&whole);
        input.set_selection_range(caret, caret).ok()?;
        typed.set(whole);
        offer(false);
        Some(())
    };
    let steer = move |press: KeyboardEvent| {
        let count = options.read_untracked().len();
        match (press.key().as_str(), chosen.get_untracked()) {
            _ if press.is_composing() => return,
            ("ArrowDown", _) if count == 0 => offer(true),
            // The keys are for the list next, and the box must tell what that shows.
            ("Escape", _) if count == 0 => return typed.set(query.get_untracked()),
            _ if count == 0 => return,
            ("ArrowDown", at) => chosen.set(Some(at.map_or(0, |at| (at + 1) % count))),
            ("ArrowUp", at) => chosen.set(Some((at.unwrap_or(0) + count - 1) % count)),
            ("Enter", Some(at)) => accept(at).unwrap_or_default(),
            ("Tab", at) if !press.shift_key() => accept(at.unwrap_or(0)).unwrap_or_default(),
            ("Escape", _) => completing.set(None),
            ("ArrowLeft" | "ArrowRight" | "Home" | "End", _) => return completing.set(None),
            _ => return,
        }
        press.prevent_default();
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        completing.set(None);
        let text = typed.read_untracked().trim().to_owned();
        if text == query.get_untracked() {
            reload_all();
        }
        links::go(&untrack(|| links::searching(&text)));
        // The keys are for the list now.
        if mistake.read_untracked().is_none() {
            input.get_untracked().map(|input| input.blur());
        }
    };
    let follow_scroll = move || {
        if let Some((Some(input), Some(mirror))) =
            input.try_get_untracked().zip(mirror.try_get_untracked())
        {
            mirror.set_scroll_left(input.scroll_left());
        }
    };
    let underlined = move || {
        let text: Vec<_> = typed.read().chars().collect();
        let (before, rest) = text.split_at_checked(mistake.read().as_ref()?.position)?;
        let (wrong, after) =
            rest.split_at(rest.iter().position(|c| *c == ' ').unwrap_or(rest.len()));
        let [before, wrong, after] = [before, wrong, after].map(String::from_iter);
        request_animation_frame(follow_scroll);
        Some(view! { {before}<mark>{wrong}</mark>{after} })
    };
    let option = move |(index, Completion { label, hint, .. })| {
        // Before the input would lose the focus.
        let pick = move |click: MouseEvent| {
            click.prevent_default();
            accept(index);
        };
        view! {
            <li id=format!("completion-{index}") role="option" aria-selected=move || (chosen.get() == Some(index)).to_string() on:mousedown=pick>
                <code>{label}</code><span class="muted">{hint}</span>
            </li>
        }
    };
    let explanation = move || {
        mistake.get().filter(|_| *typed.read() != *query.read()).map(|mistake| mistake.detail)
    };
    view! {
        <form class="search" role="search" on:submit=submit>
            <Icon glyph=Glyph::Search />
            <div node_ref=mirror class="mirror" aria-hidden="true">{underlined}</div>
            <input
                node_ref=input
                role="combobox"
                aria-label="Search"
                aria-autocomplete="list"
                aria-controls="completions"
                aria-expanded=move || (!options.read().is_empty()).to_string()
                aria-activedescendant=move || chosen.get().map(|index| format!("completion-{index}"))
                aria-invalid=move || mistake.read().is_some().to_string()
                aria-describedby="mistake"
                placeholder="ORD-10293  origin:payments  error:*Timeout*  body.amount:>100  failed:>-2h"
                spellcheck="false"
                autocomplete="off"
                autocapitalize="none"
                enterkeyhint="search"
                data-key="/"
                prop:value=typed
                on:input=move |typing| {
                    typed.set(event_target_value(&typing));
                    offer(false);
                }
                on:keydown=steer
                on:scroll=move |_| follow_scroll()
                on:focus=move |_| has_focus.set(true)
                on:blur=move |_| {
                    has_focus.try_set(false);
                    completing.try_set(None);
                }
            />
            <kbd aria-hidden="true">"/"</kbd>
            <ul id="completions" class="options popover" role="listbox" aria-label="Completions" hidden=move || options.read().is_empty()>
                {move || options.get().into_iter().enumerate().map(option).collect_view()}
            </ul>
            <p id="mistake" class="popover" hidden=move || explanation().is_none()>{explanation}</p>
        </form>
    }
}
