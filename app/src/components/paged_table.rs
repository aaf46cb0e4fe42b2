use leptos::prelude::*;
use nixie_api::Page;

use super::{Empty, Pager, Table};

/// One page of a list. `empty` is the title and the text that stand in for a page without rows.
#[component]
pub fn PagedTable<T, V: IntoView + 'static>(
    page: Page<T>,
    class: &'static str,
    columns: &'static [&'static str],
    empty: (&'static str, &'static str),
    row: impl Fn(T) -> V,
) -> impl IntoView {
    let (Page { items, next, .. }, (title, text)) = (page, empty);
    if items.is_empty() {
        return view! { <Empty title>{text}</Empty> }.into_any();
    }
    let rows = items.into_iter().map(row).collect_view();
    view! { <Table class columns>{rows}</Table><Pager next /> }.into_any()
}
