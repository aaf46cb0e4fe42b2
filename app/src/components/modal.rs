use leptos::{ev, html::Dialog, prelude::*};

use super::{Glyph, Icon};
use crate::{dom, session};

/// Its content is made anew each time that it opens.
#[component]
pub fn Modal(
    #[prop(into)] label: Signal<String>,
    #[prop(into)] class: Signal<&'static str>,
    #[prop(into)] is_open: Signal<bool>,
    #[prop(into)] close: Callback<()>,
    children: ChildrenFn,
) -> impl IntoView {
    let (dialog, is_open) = (NodeRef::<Dialog>::new(), Memo::new(move |_| is_open.get()));
    Effect::new(move || {
        if let (Some(dialog), false) = (dialog.get(), is_open.get()) {
            dialog.close();
        }
    });
    let content = move || {
        // This runs once the content is there to be focused. The sign-in form could not be used
        // behind the dialog, so that hides it meanwhile.
        Effect::new(move || match (dialog.get(), session::has_expired()) {
            (Some(dialog), false) if !dialog.open() => drop(dialog.show_modal()),
            (Some(dialog), true) => dialog.close(),
            _ => {}
        });
        untrack(&*children)
    };
    // Back leaves the page that it was about.
    let on_back = window_event_listener(ev::popstate, move |_| close.run(()));
    on_cleanup(move || on_back.remove());
    let closed = move |_| {
        if !untrack(session::has_expired)
            && dialog.try_get_untracked().flatten().is_some_and(|dialog| !dialog.open())
        {
            close.run(());
        }
    };
    // An Enter that is held down must not run through one dialog after another.
    let no_repeat = |press: ev::KeyboardEvent| {
        if press.repeat() && press.key() == "Enter" && !dom::is_within(&press, "textarea") {
            press.prevent_default();
        }
    };
    // `close` comes a frame after Escape, and a key pressed meanwhile would be lost.
    let escaped = move |_: ev::Event| close.run(());
    view! {
        <dialog node_ref=dialog class=class aria-label=label on:cancel=escaped on:close=closed on:keydown=no_repeat>
            {move || is_open.get().then(&content)}
        </dialog>
    }
}

#[component]
pub fn ModalHeader(
    #[prop(into)] title: String,
    #[prop(into)] close: Callback<()>,
) -> impl IntoView {
    view! {
        <header>
            <h2>{title}</h2>
            <button type="button" class="quiet icon-only" aria-label="Close the dialog" on:click=move |_| close.run(())>
                <Icon glyph=Glyph::Close />
            </button>
        </header>
    }
}
