use leptos::prelude::*;
use nixie_api::{Diff, DiffLine, Header, HeaderChange, LineChange};

use super::typed;

pub fn diff_lines(Diff { body_changed, body, truncated, headers, .. }: Diff) -> impl IntoView {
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
