use leptos::prelude::*;

use super::{Glyph, Icon};
use crate::live::use_live;

/// The page's heading, which also names the browser's tab.
#[component]
pub fn PageTitle(#[prop(into)] text: String) -> impl IntoView {
    let (name, page) = (use_live().part(|status| status.name.clone()), text.clone());
    Effect::new(move || {
        let name = name.get().map(|name| format!(" {name}")).unwrap_or_default();
        document().set_title(&format!("{page} · Nixie{name}"));
    });
    view! { <h1>{text}</h1> }
}

#[component]
pub fn BackLink(#[prop(into)] href: Signal<String>, label: &'static str) -> impl IntoView {
    view! { <a class="button quiet icon-only" href=href aria-label=label data-key="Escape"><Icon glyph=Glyph::Back /></a> }
}
