//! Edits a message's body and headers into a new revision.

mod code;
mod conflict;
pub mod drafts;
mod header_rows;
mod layout;
mod preview;

use leptos::{html::Input, prelude::*};
use nixie_api::{Action, Edit, MessageDetail, MessageState, SavedRevision};

use super::{payload::body_as, reveal};
use crate::{
    client,
    components::{BackLink, Button, Glyph, PageTitle, ProblemNote, use_toast},
    links,
    plan::{Plans, Selected},
    remote::Task,
};
use code::Code;
use conflict::Conflict;
use drafts::Draft;
use header_rows::HeaderRows;
use layout::Layout;
use preview::Preview;

/// A text area grows sluggish past this.
const MOST_EDITED_BYTES: usize = 2 << 20;

#[component]
pub fn Editor() -> impl IntoView {
    // Beside the message, so that a large text is seldom laid out before the script is there.
    code::load_script();
    let id = links::use_id();
    // Loaded once for each id: a reload must never replace what someone is typing.
    move || {
        let (id, loading, loaded) = (id.get(), Task::default(), RwSignal::new(None));
        loading.run(load(id), move |start| loaded.set(Some(start)));
        view! {
            <header class="page">
                <BackLink href=links::message(id) label="Back to the message" />
                <PageTitle text=format!("Edit message #{id}") />
            </header>
            <ProblemNote problem=loading.problem />
            {move || loading.busy.get().then(|| view! { <p class="loading">"Loading…"</p> })}
            {move || loaded.get().map(|start| view! { <Form start /> })}
        }
    }
}

/// What an edit starts from.
#[derive(Clone)]
struct Start {
    /// The current one, unless unsaved changes were made to an earlier.
    revision: i64,
    message: MessageDetail,
    /// The exact body, if it can be edited as text.
    body: Option<(Layout, String)>,
}

async fn load(id: i64) -> client::Result<Start> {
    let drafted = drafts::get(id).map(|draft| draft.revision);
    let path = links::with(
        &format!("/messages/{id}"),
        &[("revision", drafted.map(|one| one.to_string()).as_deref())],
    );
    let mut message: MessageDetail = client::get(&path, None).await?;
    let revision = drafted.unwrap_or(message.summary.revision);
    if message.masked {
        message = reveal::fetch(id, revision, "To edit it".into()).await?;
    }
    let body = match message.body.editable && message.body.decoded_size <= MOST_EDITED_BYTES {
        true => Layout::of(&body_as(id, "body", revision, "text").await?),
        false => None,
    };
    Ok(Start { revision, message, body })
}

#[component]
fn Form(start: Start) -> impl IntoView {
    let Start { revision: loaded_revision, message, body } = start;
    let MessageDetail { summary, mut headers, fixed_headers, body: shown, .. } = message;
    let (id, is_open) = (summary.id, summary.state == MessageState::Open);
    headers.retain(|header| !fixed_headers.contains(&header.name));
    let (layout, original) =
        body.map_or((None, String::new()), |(layout, text)| (Some(layout), text));
    let (text, original) = (RwSignal::new(original.clone()), StoredValue::new(original));
    let (rows, note, saving) =
        (HeaderRows::new(headers), RwSignal::new(String::new()), Task::default());
    let (plans, toast, original_rows) =
        (expect_context::<Plans>(), use_toast(), StoredValue::new(untrack(|| rows.typed())));

    let draft = drafts::get(id);
    let resumed = draft.is_some();
    if let Some(draft) = draft {
        text.set(draft.text);
        note.set(draft.note);
        rows.restore(draft.headers);
    }

    // Not a memo: on a large body it is too slow for every key.
    let edit = move || {
        let body = layout
            .filter(|_| *text.read() != *original.read_value())
            .map(|layout| layout.restore(&text.read()));
        // It is of the revision that was loaded, even when it is saved over a later one.
        rows.edit().map(|edit| Edit { body, revert_to: Some(loaded_revision), ..edit })
    };
    let typing = move || {
        text.track();
        rows.typed();
    };
    let changed = Memo::new(move |_| {
        *text.read() != *original.read_value() || rows.edit() != Ok(Edit::default())
    });
    Effect::new(move || {
        let draft = || Draft {
            revision: loaded_revision,
            text: text.get(),
            headers: rows.typed(),
            note: note.get(),
        };
        drafts::set(id, changed.get().then(draft));
    });

    let saved = move |SavedRevision { revision }, then_replay: bool| {
        links::replace(&links::message(id));
        match then_replay {
            true => plans.open(Selected::Ids(vec![id]).request(Action::Replay)),
            false if revision == loaded_revision => {
                toast.show("That changes nothing in the message")
            }
            false => toast.show(format!("Saved as revision {revision}")),
        }
    };
    let save = move |based_on: i64, then_replay: bool| {
        let edit = untrack(edit).map(|edit| Edit { note: Some(note.get_untracked()), ..edit });
        let request = async move {
            // Here, since the editor may have been left by then.
            let saved = client::save_revision(id, based_on, &edit.map_err(client::problem)?).await;
            saved.inspect(|_| drafts::set(id, None))
        };
        saving.run(request, move |revision| saved(revision, then_replay));
    };
    let xml_mistake = RwSignal::new(None);
    let file = NodeRef::<Input>::new();
    let upload = move |_| {
        if let Some(file) = file.get_untracked().and_then(|input| input.files()?.get(0)) {
            saving.run(client::upload_body(id, loaded_revision, file), move |revision| {
                saved(revision, false)
            });
        }
    };
    let is_stale = move || {
        saving.problem.read().as_ref().is_some_and(|problem| problem.status == client::STALE)
    };
    let unchanged =
        Signal::derive(move || (!changed.get()).then(|| "Nothing is changed yet.".to_owned()));
    let revert = move || {
        text.set(original.get_value());
        rows.restore(original_rows.get_value());
    };
    view! {
        // What was typed during a save would be lost with the draft.
        <div class="editor" on:beforeinput=move |typing| if saving.busy.get_untracked() { typing.prevent_default() }>
            {resumed.then(|| view! { <p class="note" hidden=move || !changed.get()>"These are your unsaved changes from earlier."</p> })}
            {(!is_open).then(|| view! { <p class="note warning">"This message is not open, so a change to it cannot be saved."</p> })}
            <section class="card">
                <header><h2>"Body"</h2><span class="muted">{layout.and_then(Layout::explanation)}</span></header>
                {match layout {
                    Some(_) => view! { <Code text format=shown.format xml_mistake /> }.into_any(),
                    None => view! { <p class="note">"This body cannot be edited as text without harm, or is too large. Download it, change it, and upload it."</p> }.into_any(),
                }}
                <p class="upload" hidden=changed>
                    <a download="" href=client::url(&format!("/messages/{id}/body"))>"Download it"</a>", "
                    <label>"or replace it with a file: " <input type="file" node_ref=file on:change=upload /></label>
                </p>
            </section>
            <section class="card"><h2>"Headers"</h2>{rows.view()}</section>
            <Show when=move || changed.get() && !is_stale()>
                <section class="card"><h2>"What changes"</h2><Preview id typing edit xml_mistake /></section>
            </Show>
            <Show when=is_stale>
                <Conflict id since=loaded_revision overwrite=move |theirs| save(theirs, false) />
            </Show>
            <footer>
                <ProblemNote problem=saving.problem />
                <input aria-label="Note" placeholder="Why? This goes in the audit." maxlength="600" bind:value=note />
                <Button label="Revert" glyph=Glyph::Restore why_not=unchanged on_press=revert />
                <Button label="Save" key="Ctrl s" why_not=unchanged on_press=move || save(loaded_revision, false) />
                <Button label="Save and replay" glyph=Glyph::Replay class="primary" key="Ctrl Enter" why_not=unchanged on_press=move || save(loaded_revision, true) />
            </footer>
        </div>
    }
}
