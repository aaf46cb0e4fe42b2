//! Which messages a plan is of, so that nobody starts one on others than they mean.

use leptos::prelude::*;
use nixie_api::{Facet, Facets, Message, OperationRequest};

use crate::{links, list, remote::Remote, words};

const MOST_NAMED: usize = 3;
/// A search takes only so many terms.
const MOST_LOOKED_UP: usize = 200;

/// Its kinds of failure are told only while it awaits its start, since the search then drifts from it.
#[component]
pub fn Subject(request: OperationRequest, is_unstarted: bool) -> impl IntoView {
    let OperationRequest { ids, query, operation, .. } = request;
    let by_ids =
        ids.as_ref().filter(|ids| ids.len() <= MOST_LOOKED_UP).map(|ids| list::only("", "id", ids));
    let path = query
        .clone()
        .or(by_ids)
        .filter(|_| is_unstarted)
        .map(|query| links::with("/search/facets", &[("q", Some(&query))]));
    let facets = Remote::<Facets>::new(move || path.clone().unwrap_or_default());
    let kind = |Facet { value, count }: &Facet<Message>| {
        let origin =
            value.origin.as_ref().map(|origin| format!(" in {origin}")).unwrap_or_default();
        format!("{}{origin} ({})", words::short_failure(value), words::number(*count))
    };
    let kinds = move || {
        let groups = facets.value.get()?.groups;
        let more = (groups.len() > MOST_NAMED).then(|| "and more".to_owned());
        let kinds = Vec::from_iter(groups.iter().take(MOST_NAMED).map(kind).chain(more));
        (!kinds.is_empty()).then(|| view! { <br />{kinds.join(", ")} })
    };
    let selection = match (query, operation) {
        (Some(query), _) if query.trim().is_empty() => "Every message".into_any(),
        (Some(query), _) => view! { "Selected by " <code>{query}</code> }.into_any(),
        (_, Some(id)) => view! { "The messages of " <a href=links::operation(id) target="_blank">{format!("operation {id}")}</a> }.into_any(),
        _ if ids.is_some() => "Picked by hand".into_any(),
        _ => "Selected by a search that is not kept".into_any(),
    };
    view! { <p class="muted subject" class:is-unstarted=is_unstarted>{selection}{kinds}</p> }
}
