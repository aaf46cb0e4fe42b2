use leptos::{
    ev::{Event, MouseEvent},
    prelude::*,
};
use nixie_api::{Action, Message, MessageId, MessageState};

use super::selection::Selection;
use crate::{
    components::{Badge, Glyph, Icon, Time},
    dom, links,
    list::Row,
    plan::{ActionButtons, Selected},
    search::terms,
    words,
};

/// A click on these is their own, and not the row's.
const CONTROLS: &str = "a, button, .tick";

pub fn row(
    Row { item: message, is_gone }: Row<Message>,
    query: Memo<String>,
    previewed: Memo<Option<MessageId>>,
    selection: Selection,
) -> AnyView {
    let (kind, text) = words::failure(&message);
    let Message {
        id,
        state,
        revision,
        origin,
        message_id,
        previous_id,
        columns,
        failed_at,
        captured_at,
        ..
    } = message;
    let origin = origin.map(|origin| {
        let href = untrack(|| {
            links::searching(&terms::narrowed(&query.read(), &terms::term("origin", &origin)))
        });
        view! { <a class="subtle" href=href title=format!("Only {origin}")>{origin.clone()}</a> }
    });
    // Columns that someone chose take the place of the message id.
    let cells = match columns.is_empty() {
        true => vec![("extra message-id", message_id)],
        false => columns.into_iter().map(|value| ("", value)).collect(),
    };
    let cell = |(class, value): (&'static str, Option<String>)| view! { <td class=class title=value.clone()><code>{value.clone()}</code></td> };
    let preview =
        move || links::replace(&untrack(|| links::changed(&[("open", Some(&id.to_string()))])));
    let click = move |click: MouseEvent| match dom::is_within(&click, CONTROLS) {
        true => {}
        false if click.shift_key() => selection.toggle(id, true),
        false => preview(),
    };
    let open = move |click: MouseEvent| {
        if !dom::is_within(&click, CONTROLS) {
            links::go(&links::message(id));
        }
    };
    let edit = (state == MessageState::Open).then(|| {
        view! { <a class="button icon-only" href=links::editor(id) aria-label="Edit" title="Edit (e)" data-key="e" data-command="Edit"><Icon glyph=Glyph::Edit /></a> }
    });
    let actions = (!is_gone).then(|| {
        view! { <div class="controls">{edit}<ActionButtons states=vec![state] selected=Selected::Ids(vec![id]) without=Action::Repair compact=true /></div> }
    });
    view! {
        <tr
            id=format!("message-{id}")
            data-row=""
            tabindex="-1"
            class:gone=is_gone
            class:selected=move || selection.has(id)
            aria-current=move || (previewed.get() == Some(id)).then_some("true")
            on:click=click
            on:dblclick=open
            // The keys act on the row with the focus, so an open preview must show that one.
            on:focusin=move |_| if previewed.get_untracked().is_some_and(|shown| shown != id) { preview() }
            on:step=move |_: Event| preview()
        >
            <td class="tick">
                <input
                    type="checkbox"
                    aria-label=format!("Select message {id}")
                    data-key="x"
                    prop:checked=move || selection.has(id)
                    on:click=move |click: MouseEvent| selection.toggle(id, click.shift_key())
                />
            </td>
            <td><a class="id" href=links::message(id) data-key="Enter">{format!("#{id}")}</a></td>
            <td>
                <div class="tagged">
                    <span class="failure" class:untyped=kind == "Error" title=text.clone()><strong>{kind.clone()}</strong>" "<span>{text.clone()}</span></span>
                    {(revision > 0).then(|| view! { <span class="tag">"edited"</span> })}
                    {previous_id.map(|_| view! { <span class="tag">"again"</span> })}
                    {match is_gone {
                        true => Some(view! { <span class="tag">"no longer matches"</span> }.into_any()),
                        false => (!terms::has(&query.read(), &format!("state:{state}"))).then(|| view! { <Badge word=state /> }.into_any()),
                    }}
                </div>
            </td>
            <td class="optional">{origin}</td>
            {cells.into_iter().map(cell).collect_view()}
            <td class="last"><Time at=failed_at.unwrap_or(captured_at) />{actions}</td>
        </tr>
    }
    .into_any()
}
