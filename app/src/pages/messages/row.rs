use leptos::{ev::MouseEvent, prelude::*};
use nixie_api::Message;

use super::selection::Selection;
use crate::{
    components::{Badge, FailureLink, MessageLink, Time},
    links,
};

#[component]
pub fn Row(message: Message, query: Memo<String>, selection: Selection) -> impl IntoView {
    let Message { id, state, revision, origin, message_type, message_id, previous_id, .. } =
        message.clone();
    let failed_at = message.failed_at.unwrap_or(message.captured_at);
    let origin = origin.map(|origin| {
        let term = links::term("origin", &origin);
        let href = move || links::search(&links::narrowed(&query.read(), &term));
        view! { <a class="subtle" href=href title="Only this origin">{origin}</a> }
    });
    view! {
        <tr class:selected=move || selection.has(id)>
            <td>
                <input
                    type="checkbox"
                    aria-label=format!("Select message {id}")
                    prop:checked=move || selection.has(id)
                    on:click=move |click: MouseEvent| selection.toggle(id, click.shift_key())
                />
            </td>
            <td><MessageLink id /></td>
            <td><Badge word=state /></td>
            <td>
                <div class="tagged">
                    <FailureLink message href=links::message(id) />
                    {(revision > 0).then(|| view! { <span class="tag">"edited"</span> })}
                    {previous_id.map(|_| view! { <span class="tag">"again"</span> })}
                </div>
            </td>
            <td>{origin}</td>
            <td title=message_id.clone()>{message_type}" "<code class="muted">{message_id.clone()}</code></td>
            <td><Time at=failed_at /></td>
        </tr>
    }
}
