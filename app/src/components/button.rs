use std::pin::Pin;

use leptos::{prelude::*, task::spawn_local};
use nixie_api::Right;

use super::{Glyph, Icon, use_toast};
use crate::{client, session::use_me};

/// An action that the palette lists, and that `key` presses. The class `icon-only` hides its label.
///
/// One that cannot be done stays within reach, so that it can say why.
#[component]
pub fn Button(
    #[prop(into)] label: String,
    #[prop(optional)] glyph: Option<Glyph>,
    #[prop(optional)] class: &'static str,
    #[prop(optional, into)] key: Option<&'static str>,
    #[prop(optional, into)] why_not: MaybeProp<String>,
    #[prop(optional)] needs: Option<Right>,
    #[prop(into)] on_press: Callback<()>,
) -> impl IntoView {
    let toast = use_toast();
    let me = use_me();
    let why_not =
        Signal::derive(move || needs.and_then(|need| me.why_not(need)).or_else(|| why_not.get()));
    let key = key.filter(|key| !key.is_empty());
    let press = move |_| match why_not.get_untracked() {
        Some(why) => toast.warn(why),
        None => on_press.run(()),
    };
    let hint = key.map_or(label.clone(), |key| format!("{label} ({key})"));
    view! {
        <button
            type="button"
            class=class
            aria-disabled=move || why_not.read().is_some().then_some("true")
            title=move || why_not.get().unwrap_or(hint.clone())
            data-key=key
            data-command=label.clone()
            on:click=press
        >
            {glyph.map(|glyph| view! { <Icon glyph /> })}
            <span>{label.clone()}</span>
        </button>
    }
}

pub type Text = Pin<Box<dyn Future<Output = client::Result<String>>>>;

/// For a [`CopyButton`] whose text needs no request.
pub fn text_at_hand(text: String) -> impl Fn() -> Text + Send + Sync + 'static {
    move || -> Text { Box::pin(std::future::ready(Ok(text.clone()))) }
}

#[component]
pub fn CopyButton(what: &'static str, #[prop(into)] text: Callback<(), Text>) -> impl IntoView {
    let toast = use_toast();
    let why_not = (!window().is_secure_context())
        .then(|| "A browser lets a page copy only over HTTPS.".to_owned());
    let copy = move || {
        let text = text.run(());
        spawn_local(async move {
            match text.await {
                Ok(text) => match window().navigator().clipboard().write_text(&text).await {
                    Ok(_) => toast.show(format!("Copied the {what}")),
                    Err(_) => toast.warn("The browser did not allow copying."),
                },
                Err(problem) => toast.warn(problem.detail),
            }
        });
    };
    view! { <Button label=format!("Copy the {what}") glyph=Glyph::Copy class="quiet icon-only" why_not on_press=copy /> }
}
