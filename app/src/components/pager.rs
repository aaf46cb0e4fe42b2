use leptos::prelude::*;
use leptos_router::hooks::use_location;
use web_sys::UrlSearchParams;

use crate::links::use_parameter;

/// Links that change the `cursor` of the page's URL. The browser's Back goes a page back.
#[component]
pub fn Pager(next: Option<String>) -> impl IntoView {
    let (location, current) = (use_location(), use_parameter("cursor"));
    let link = move |cursor: Option<&str>, text: &'static str| {
        let parameters = UrlSearchParams::new_with_str(&location.search.read()).ok()?;
        parameters.delete("cursor");
        if let Some(cursor) = cursor {
            parameters.set("cursor", cursor);
        }
        let href = format!("{}?{}", location.pathname.get(), parameters.to_string());
        Some(view! { <a class="button" href=href>{text}</a> })
    };
    view! {
        <nav class="pager" aria-label="Pages">
            {move || current.get().and_then(|_| link(None, "First page"))}
            {move || next.as_deref().and_then(|next| link(Some(next), "Next page"))}
        </nav>
    }
}
