//! Edits a message's body and headers into a new revision.

mod conflict;
mod drafts;
mod header_rows;
mod layout;

use leptos::{ev, html::Input, prelude::*};
use leptos_router::hooks::use_navigate;
use nixie_api::{Action, BodyFormat, Edit, MessageDetail, SavedRevision, json};

use crate::{
    client,
    components::{PageTitle, ProblemNote, use_toast},
    links,
    plan::{Plans, Selected},
    remote::Task,
};
use conflict::Conflict;
use drafts::Draft;
use header_rows::HeaderRows;
use layout::Layout;

/// A text area grows sluggish past this.
const MOST_EDITED_BYTES: usize = 2 << 20;

#[component]
pub fn Editor() -> impl IntoView {
    let id = links::use_id();
    // Loaded once for each id: a reload must never replace what someone is typing.
    move || {
        let (id, loading, loaded) = (id.get(), Task::default(), RwSignal::new(None));
        loading.run(load(id), move |both| loaded.set(Some(both)));
        view! {
            <header class="page"><PageTitle text=format!("Edit message #{id}") /></header>
            <ProblemNote problem=loading.problem />
            {move || loaded.get().map(|(message, body)| view! { <Form message body /> })}
        }
    }
}

/// The message, and its exact body if that can be edited as text.
async fn load(id: i64) -> client::Result<(MessageDetail, Option<(Layout, String)>)> {
    let message: MessageDetail = client::get(&format!("/messages/{id}"), None).await?;
    if !message.body.editable || message.body.decoded_size > MOST_EDITED_BYTES {
        return Ok((message, None));
    }
    let bytes = client::get_bytes(&format!(
        "/messages/{id}/body?form=text&revision={}",
        message.summary.revision
    ))
    .await?;
    let body = str::from_utf8(&bytes).ok().and_then(Layout::of);
    Ok((message, body))
}

#[component]
fn Form(message: MessageDetail, body: Option<(Layout, String)>) -> impl IntoView {
    let MessageDetail { summary, mut headers, fixed_headers, body: shown, .. } = message;
    let (id, loaded_revision) = (summary.id, summary.revision);
    headers.retain(|header| !fixed_headers.contains(&header.name));
    let (layout, original) =
        body.map_or((None, String::new()), |(layout, text)| (Some(layout), text));
    let (text, original) = (RwSignal::new(original.clone()), StoredValue::new(original));
    let (rows, note, saving) =
        (HeaderRows::new(headers), RwSignal::new(String::new()), Task::default());
    let (plans, toast, navigate) =
        (expect_context::<Plans>(), use_toast(), StoredValue::new(use_navigate()));

    let draft = drafts::get(id).filter(|draft| draft.revision == loaded_revision);
    let resumed = draft.is_some();
    if let Some(draft) = draft {
        text.set(draft.text);
        note.set(draft.note);
        rows.restore(draft.headers);
    }

    let edit = move || {
        let body = layout
            .filter(|_| *text.read() != *original.read_value())
            .map(|layout| layout.restore(&text.read()));
        rows.edit().map(|edit| Edit { body, ..edit })
    };
    let changed = Memo::new(move |_| edit() != Ok(Edit::default()));
    Effect::new(move || {
        let draft = || Draft {
            revision: loaded_revision,
            text: text.get(),
            headers: rows.typed(),
            note: note.get(),
        };
        drafts::set(id, changed.get().then(draft));
    });
    let warn = window_event_listener(ev::beforeunload, move |leaving| {
        if changed.get_untracked() {
            leaving.prevent_default();
        }
    });
    on_cleanup(move || warn.remove());

    let saved = move |SavedRevision { revision }, then_replay: bool| {
        drafts::set(id, None);
        navigate.read_value()(&links::message(id), links::replacing());
        match then_replay {
            true => plans.open(Selected::Ids(vec![id]).request(Action::Replay)),
            false => toast.show(format!("Saved as revision {revision}")),
        }
    };
    let save = move |based_on: i64, then_replay: bool| {
        // The edit is of the revision that was loaded, even when it is saved over a later one.
        let edit = untrack(edit).map(|edit| Edit {
            revert_to: Some(loaded_revision),
            note: Some(note.get_untracked()),
            ..edit
        });
        let request = async move {
            client::save_revision(id, based_on, &edit.map_err(client::problem)?).await
        };
        saving.run(request, move |revision| saved(revision, then_replay));
    };
    let file = NodeRef::<Input>::new();
    let upload = move |_| {
        if let Some(file) = file.get_untracked().and_then(|input| input.files()?.get(0)) {
            saving.run(client::upload_body(id, loaded_revision, file), move |revision| {
                saved(revision, false)
            });
        }
    };
    let broken_json = move || {
        json::check(&text.read())
            .err()
            .filter(|_| shown.format == BodyFormat::Json && layout.is_some())
    };
    let is_stale = move || {
        saving.problem.read().as_ref().is_some_and(|problem| problem.status == client::STALE)
    };
    let cannot_save = move || saving.busy.get() || !changed.get();
    view! {
        <div class="editor">
            {resumed.then(|| view! { <p class="note">"These are your unsaved changes from earlier."</p> })}
            <section class="card">
                <header><h2>"Body"</h2><span class="muted">{layout.and_then(Layout::explanation)}</span></header>
                {match layout {
                    Some(_) => view! { <textarea class="code" aria-label="Body" spellcheck="false" bind:value=text></textarea> }.into_any(),
                    None => view! { <p class="note">"This body cannot be edited as text without harm, or is too large. Download it, change it, and upload it."</p> }.into_any(),
                }}
                {move || broken_json().map(|error| view! { <p class="note warning">{format!("This is no longer JSON: {error}.")}</p> })}
                <label class="upload" hidden=changed>"Or replace it with a file: " <input type="file" node_ref=file on:change=upload /></label>
            </section>
            <section class="card"><h2>"Headers"</h2>{rows.view()}</section>
            <ProblemNote problem=saving.problem />
            <Show when=is_stale>
                <Conflict id since=loaded_revision overwrite=move |theirs| save(theirs, false) />
            </Show>
            <footer>
                <input aria-label="Note" placeholder="Why? This goes in the audit." maxlength="600" bind:value=note />
                <a class="button" href=links::message(id) on:click=move |_| drafts::set(id, None)>"Cancel"</a>
                <button disabled=cannot_save on:click=move |_| save(loaded_revision, false)>"Save"</button>
                <button class="primary" disabled=cannot_save on:click=move |_| save(loaded_revision, true)>"Save and replay"</button>
            </footer>
        </div>
    }
}
