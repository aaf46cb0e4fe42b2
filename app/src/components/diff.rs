use leptos::prelude::*;
use nixie_api::{Diff, DiffLine, Header, HeaderChange, LineChange, MASK};

use super::typed;

/// The older side on the left and the newer on the right, or in turn where there is no room.
pub fn diff_lines(Diff { body_changed, body, truncated, headers, .. }: Diff) -> impl IntoView {
    if !body_changed && headers.is_empty() {
        return view! { <p class="muted">"Nothing differs."</p> }.into_any();
    }
    let has_masks = body
        .iter()
        .flatten()
        .any(|line| line.change != LineChange::Same && line.text.contains(MASK));
    let header = |change, header: Option<Header>| {
        header.map(|Header { name, value }| {
            side(change, "header".into(), view! { {name} ": " {typed(value)} }.into_any())
        })
    };
    let headers = (!headers.is_empty()).then(|| {
        let changes = headers.into_iter().map(|HeaderChange { before, after }| {
            pair(header(LineChange::Removed, before), header(LineChange::Added, after))
        });
        view! { <div class="hunk">{changes.collect_view()}</div> }
    });
    view! {
        <div class="code diff" tabindex="0" role="group" aria-label="Differences">
            {body.iter().map(|lines| hunk(lines)).collect_view()}
            {headers}
        </div>
        {has_masks.then(|| view! { <p class="note">"Equal masked values have the same number. An operator can reveal them on the message's page."</p> })}
        {truncated.then(|| view! { <p class="note">"There may be more changes than fit here. Download the revisions to compare them."</p> })}
    }
    .into_any()
}

fn hunk(lines: &[DiffLine]) -> AnyView {
    let mut pairs = Vec::new();
    for run in
        lines.chunk_by(|a, b| (a.change == LineChange::Same) == (b.change == LineChange::Same))
    {
        let [old, new] = [LineChange::Added, LineChange::Removed]
            .map(|other| Vec::from_iter(run.iter().filter(|line| line.change != other)));
        for index in 0..old.len().max(new.len()) {
            let (old, new) = (old.get(index).copied(), new.get(index).copied());
            pairs.push(pair(
                old.map(|own| line(own, own.before, new)),
                new.map(|own| line(own, own.after, old)),
            ));
        }
    }
    view! { <div class="hunk">{pairs}</div> }.into_any()
}

/// Marks what lies between the start and the end that it shares with the line beside it.
fn line(own: &DiffLine, number: Option<usize>, beside: Option<&DiffLine>) -> AnyView {
    let text = &own.text;
    let content = match beside.filter(|_| own.change != LineChange::Same) {
        Some(DiffLine { text: other, .. }) => {
            let start = shared_bytes(text.chars(), other.chars());
            let end = text.len()
                - shared_bytes(text[start..].chars().rev(), other[start..].chars().rev());
            let [before, changed, after] =
                [0..start, start..end, end..text.len()].map(|part| text[part].to_owned());
            view! { {before}<mark>{changed}</mark>{after} }.into_any()
        }
        None => text.clone().into_any(),
    };
    side(own.change, number.unwrap_or_default().to_string(), content)
}

fn shared_bytes(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).map(|(shared, _)| shared.len_utf8()).sum()
}

fn side(change: LineChange, margin: String, content: AnyView) -> AnyView {
    view! { <div data-change=change.to_string()><span class="margin">{margin}</span><div>{content}</div></div> }.into_any()
}

fn pair(old: Option<AnyView>, new: Option<AnyView>) -> AnyView {
    let or_gap = |side: Option<AnyView>| {
        side.unwrap_or_else(|| view! { <div class="gap"></div> }.into_any())
    };
    view! { <div class="pair">{or_gap(old)}{or_gap(new)}</div> }.into_any()
}
