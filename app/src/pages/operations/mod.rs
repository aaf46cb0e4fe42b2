//! The list of operations, and the page of one.

mod detail;

use std::time::Duration;

use leptos::prelude::*;
use nixie_api::{self as api, Page};

pub use detail::Operation;

use super::PAGE_SIZE;
use crate::{
    components::{Badge, Loaded, PageTitle, PagedTable, Time},
    links,
    remote::Remote,
    words,
};

#[component]
pub fn Operations() -> impl IntoView {
    let cursor = links::use_parameter("cursor");
    let page = Remote::new(move || {
        links::with("/operations", &[("cursor", cursor.read().as_deref()), PAGE_SIZE])
    });
    let list = |page: Page<api::Operation>| {
        view! {
            <PagedTable
                page
                row
                class="operations"
                columns=&["Operation", "State", "Outcome", "Planned by", "When"]
                empty=("No operations yet", "Each replay, discard and restore is listed here, with its outcome.")
            />
        }
    };
    view! {
        <header class="page"><PageTitle text="Operations".to_owned() /></header>
        <Loaded remote=page.polled(Duration::from_secs(2), |_| true) children=list />
    }
}

fn title(operation: &api::Operation) -> String {
    format!(
        "{}: {}",
        words::verb(operation.action).0,
        words::count(operation.outcome.total(), "message")
    )
}

fn row(operation: api::Operation) -> impl IntoView {
    let counts = words::outcomes(operation.outcome).into_iter().filter(|(_, count)| *count > 0);
    let counts: Vec<_> = counts
        .map(|(outcome, count)| {
            format!(
                "{} {}",
                words::number(count),
                words::outcome(outcome, operation.state).to_lowercase()
            )
        })
        .collect();
    view! {
        <tr>
            <td><a href=links::operation(operation.id)>{title(&operation)}</a></td>
            <td><Badge word=operation.state /></td>
            <td class="prose">{counts.join(", ")}{operation.note.map(|note| view! { <p class="muted">{note}</p> })}</td>
            <td>{operation.actor}</td>
            <td><Time at=operation.started_at.unwrap_or(operation.created_at) /></td>
        </tr>
    }
}
