use leptos::prelude::*;

use crate::links;

/// Links that change the `cursor` of the page's URL. The browser's Back goes a page back.
#[component]
pub fn Pager(#[prop(into)] next: Signal<Option<String>>) -> impl IntoView {
    let current = links::use_parameter("cursor");
    let link = |cursor: Option<&str>, text: &'static str, key: &'static str| {
        let href = links::changed(&[("cursor", cursor), ("open", None)]);
        view! { <a class="button" href=href data-key=key data-command=text>{text}</a> }
    };
    view! {
        <nav class="pager" aria-label="Pages">
            {move || current.get().map(|_| link(None, "First page", "["))}
            {move || next.get().map(|next| link(Some(&next), "Next page", "]"))}
        </nav>
    }
}
