use std::sync::Arc;

use leptos::prelude::*;

use super::{Pager, loaded::Frame};
use crate::{
    list::{List, Listed, Row},
    words,
};

/// Each is a name, and a class that sets its width or hides it where there is no room.
pub fn headings(columns: &[(&'static str, &'static str)]) -> AnyView {
    let heading = |&(name, class): &(&'static str, &'static str)| view! { <th scope="col" class=class><span>{name}</span></th> };
    columns.iter().map(heading).collect_view().into_any()
}

#[component]
pub fn Table(class: &'static str, #[prop(into)] head: ViewFn, children: Children) -> impl IntoView {
    view! {
        <div class="table">
            <table class=class>
                <thead><tr>{move || head.run()}</tr></thead>
                <tbody>{children()}</tbody>
            </table>
        </div>
    }
}

/// `row` makes a whole `tr`, and gives it `data-row` if the keys are to reach it.
#[component]
pub fn ListTable<T: Listed>(
    list: List<T>,
    class: &'static str,
    #[prop(into)] head: ViewFn,
    #[prop(into)] empty: ViewFn,
    /// For the top of a list, whose rest is on another page.
    #[prop(optional)]
    unpaged: bool,
    row: impl Fn(Row<T>) -> AnyView + Send + Sync + 'static,
) -> impl IntoView {
    let row = Arc::new(row);
    let row = Callback::new(move |id| {
        let (own, row) = (Memo::new(move |_| list.row(id)), row.clone());
        (move || own.get().map(&*row)).into_any()
    });
    let ids = Memo::new(move |_| list.asked.read().is_some().then(|| list.ids()));
    let next =
        Signal::derive(move || list.asked.read().as_ref()?.1.next.clone().filter(|_| !unpaged));
    let content = rows(ids, row, next, class, head, empty);
    view! { <Frame problem=list.page.problem outdated=list.page.outdated content /> }
}

/// Apart from the above, so that it is compiled once.
fn rows(
    ids: Memo<Option<Vec<i64>>>,
    row: Callback<i64, AnyView>,
    next: Signal<Option<String>>,
    class: &'static str,
    head: ViewFn,
    empty: ViewFn,
) -> Callback<(), Option<AnyView>> {
    let is_empty = Memo::new(move |_| ids.read().as_ref().map(Vec::is_empty));
    Callback::new(move |()| {
        Some(match is_empty.get()? {
            true => empty.run(),
            false => view! {
                <Table class head=head.clone()>
                    <For each=move || ids.get().unwrap_or_default() key=|id| *id children=move |id| row.run(id) />
                </Table>
                <Pager next />
            }
            .into_any(),
        })
    })
}

/// Shows the rows that have come to belong on the page, when asked.
#[component]
pub fn Unseen(#[prop(into)] count: Signal<i64>, #[prop(into)] show: Callback<()>) -> impl IntoView {
    view! {
        <button class="unseen" hidden=move || count.get() == 0 title="Show them (.)" data-key="." on:click=move |_| show.run(())>
            {move || format!("{} new", words::number(count.get()))}
        </button>
    }
}
