use leptos::prelude::*;
use nixie_api::{Body, BodyFormat, MessageId, json};

use crate::{
    client,
    components::{Glyph, Icon},
    words,
};

/// Colour costs an element for each token, which is too many for a larger body.
const MOST_COLOURED_BYTES: usize = 40_000;

#[component]
pub fn Payload(id: MessageId, revision: i64, body: Body) -> impl IntoView {
    let Body { format, text, truncated, encodings, problem, size, sha256, .. } = body;
    let is_json = !matches!(format, BodyFormat::Xml | BodyFormat::Text | BodyFormat::Binary);
    let content = if is_json && text.len() <= MOST_COLOURED_BYTES {
        coloured(&text).into_any()
    } else {
        text.into_any()
    };
    let format = encodings
        .iter()
        .rev()
        .fold(format.name().to_owned(), |format, encoding| format!("{format}, {encoding}"));
    view! {
        <section class="card">
            <header>
                <h2>"Payload"</h2>
                <span class="muted" title=format!("SHA-256 {sha256}")>
                    {format!("{format}, {}", words::size(size))}
                    {(revision > 0).then(|| format!(", revision {revision}"))}
                </span>
                <a class="button quiet" download="" href=client::url(&format!("/messages/{id}/body"))>
                    <Icon glyph=Glyph::Download />"Download"
                </a>
            </header>
            {problem.map(|problem| view! { <p class="note">{problem}</p> })}
            <pre class="code" tabindex="0" aria-label="Payload">{content}</pre>
            {truncated.then(|| view! { <p class="note">"This is only its start. Download it to see the rest."</p> })}
        </section>
    }
}

fn coloured(text: &str) -> impl IntoView + use<> {
    let mut tokens = json::tokens(text).peekable();
    let next = || {
        let token = tokens.next()?;
        let class = match token.as_bytes()[0] {
            b'"' if tokens.peek() == Some(&":") => Some("key"),
            b'"' => Some("string"),
            first if first.is_ascii_alphanumeric() || first == b'-' => Some("literal"),
            _ => None,
        };
        Some(view! { <span class=class>{token.to_owned()}</span> })
    };
    std::iter::from_fn(next).collect_view()
}
