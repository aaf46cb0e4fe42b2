use leptos::prelude::*;

/// A table that scrolls sideways where the screen is narrow.
#[component]
pub fn Table(
    class: &'static str,
    columns: &'static [&'static str],
    children: Children,
) -> impl IntoView {
    view! {
        <div class="table">
            <table class=class>
                <thead>
                    <tr>{columns.iter().map(|name| view! { <th scope="col">{*name}</th> }).collect_view()}</tr>
                </thead>
                <tbody>{children()}</tbody>
            </table>
        </div>
    }
}
