use leptos::prelude::*;
use nixie_api::{Diff, DiffLine, Edit, Header, HeaderChange, LineChange, MessageId};

use super::headers::typed;
use crate::{
    client,
    components::{Glyph, Icon, Loaded, ProblemNote},
    remote::{Remote, Task, reload_all},
};

/// What the edits changed: all together, or one at a time.
#[component]
pub fn Changes(id: MessageId, revision: i64, editable: bool) -> impl IntoView {
    let (range, reverting) = (RwSignal::new(format!("from=0&to={revision}")), Task::default());
    let diff = Remote::new(move || format!("/messages/{id}/diff?{}", range.read()));
    let step = |to: i64| view! { <option value=format!("from={}&to={to}", to - 1)>{format!("Revision {to} alone")}</option> };
    let revert = move |_| {
        let edit = Edit {
            revert_to: Some(0),
            note: Some("Reverted to the original".into()),
            ..Edit::default()
        };
        reverting
            .run(async move { client::save_revision(id, revision, &edit).await }, |_| reload_all());
    };
    view! {
        <section class="card">
            <header>
                <h2>"Changes"</h2>
                <select aria-label="Which changes" hidden=revision == 1 bind:value=range>
                    <option value=range.get_untracked()>"Since the original"</option>
                    {(1..=revision).rev().map(step).collect_view()}
                </select>
                {editable.then(|| view! { <button class="quiet" on:click=revert><Icon glyph=Glyph::Restore />"Revert"</button> })}
            </header>
            <ProblemNote problem=reverting.problem />
            <Loaded remote=diff children=lines />
        </section>
    }
}

pub fn lines(Diff { body_changed, body, truncated, headers, .. }: Diff) -> impl IntoView {
    let line = |change: LineChange, margin: String, content: AnyView| {
        view! { <div data-change=change.to_string()><span class="margin">{margin}</span><div>{content}</div></div> }
    };
    let text =
        move |DiffLine { change, number, text }| line(change, number.to_string(), text.into_any());
    let hunk = move |hunk: Vec<DiffLine>| view! { <div class="hunk">{hunk.into_iter().map(text).collect_view()}</div> };
    let header = move |change, Header { name, value }| {
        line(change, "header".into(), view! { {name} ": " {typed(value)} }.into_any())
    };
    let header_change = move |HeaderChange { before, after }| {
        (
            before.map(|before| header(LineChange::Removed, before)),
            after.map(|after| header(LineChange::Added, after)),
        )
    };
    if !body_changed && headers.is_empty() {
        return view! { <p class="muted">"Nothing differs."</p> }.into_any();
    }
    view! {
        <div class="code diff" tabindex="0" role="group" aria-label="Differences">
            {body.into_iter().map(hunk).collect_view()}
            {(!headers.is_empty()).then(|| view! { <div class="hunk">{headers.into_iter().map(header_change).collect_view()}</div> })}
        </div>
        {truncated.then(|| view! { <p class="note">"There may be more changes than fit here. Download the revisions to compare them."</p> })}
    }
    .into_any()
}
