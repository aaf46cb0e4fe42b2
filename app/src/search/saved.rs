//! Searches that the team keeps under a name, with their columns.

use leptos::prelude::*;
use nixie_api::{Page, SavedSearch};

use crate::{
    client,
    components::{Asking, Button, Glyph, Question},
    links,
    remote::Remote,
    session::OPERATOR,
};

pub fn href(SavedSearch { query, columns, .. }: &SavedSearch) -> String {
    links::to(&path(query, columns))
}

/// Of the list's page, and of its request too.
pub fn path(query: &str, columns: &[String]) -> String {
    let columns = columns.iter().map(|column| ("column", Some(column.as_str())));
    links::with("/messages", &Vec::from_iter([("q", Some(query))].into_iter().chain(columns)))
}

/// Saves the page's search, or deletes it if it is a saved one.
#[component]
pub fn SaveButton(query: Memo<String>, columns: Memo<Vec<String>>) -> impl IntoView {
    let (asking, saved) =
        (expect_context::<Asking>(), expect_context::<Remote<Page<SavedSearch>>>());
    let name = Memo::new(move |_| {
        let is_this =
            |one: &SavedSearch| one.query == *query.read() && one.columns == *columns.read();
        Some(saved.value.get()?.items.into_iter().find(is_this)?.name)
    });
    let save = move || {
        let (query, columns) = (query.get_untracked(), columns.get_untracked());
        let text = "Everyone will see it in the sidebar, with its columns. One of the same name is replaced.".into();
        asking.ask(
            Question { action: "Save the search", text, field: Some("Name"), is_dangerous: false },
            move |name| {
                let search = SavedSearch { name, query: query.clone(), columns: columns.clone() };
                async move { client::put("/search/saved", &search).await }
            },
        );
    };
    let delete = move || {
        let name = name.get_untracked().unwrap_or_default();
        let text = format!("“{name}” will be gone for everyone.");
        asking.ask(
            Question { action: "Delete the saved search", text, field: None, is_dangerous: true },
            move |_| {
                let path = links::with("/search/saved", &[("name", Some(&name))]);
                async move { client::delete(&path).await }
            },
        );
    };
    move || match name.get() {
        Some(_) => {
            view! { <Button label="Delete the saved search" glyph=Glyph::Bookmark class="icon-only filled" needs=OPERATOR on_press=delete /> }
        }
        None => {
            view! { <Button label="Save the search" glyph=Glyph::Bookmark class="icon-only" needs=OPERATOR on_press=save /> }
        }
    }
}
