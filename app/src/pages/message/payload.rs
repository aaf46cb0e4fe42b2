use leptos::prelude::*;
use nixie_api::{Body, BodyFormat, MessageId, json};

use super::tree;
use crate::{
    client,
    components::{CopyButton, Glyph, Icon, ProblemNote, Text},
    links,
    remote::Task,
    words,
};

/// Colour costs an element for each token, which is too many for a larger body.
const MOST_COLOURED_BYTES: usize = 40_000;

#[component]
pub fn Payload(id: MessageId, revision: i64, body: Body, is_revealed: bool) -> impl IntoView {
    // What is copied or downloaded is what is seen.
    let route = if is_revealed { "body" } else { "masked-body" };
    let Body { format, text, truncated, encodings, problem, size, sha256, .. } = body;
    let is_masked = sha256.is_none();
    let views: &[_] = match format {
        BodyFormat::Binary => &["hex"],
        BodyFormat::Xml | BodyFormat::Text => &["text", "hex"],
        _ => &["tree", "text", "hex"],
    };
    let wanted = links::use_parameter("view");
    let shown = Memo::new(move |_| {
        views
            .iter()
            .copied()
            .find(|view| wanted.read().as_deref() == Some(view))
            .unwrap_or(views[0])
    });
    let tab = move |view: &&'static str| {
        let view = *view;
        let choose = move |_| links::replace(&untrack(|| links::changed(&[("view", Some(view))])));
        view! { <button aria-pressed=move || (shown.get() == view).to_string() data-command=format!("Show the payload as {view}") on:click=choose>{words::label(view)}</button> }
    };
    let content = move || match shown.get() {
        "tree" => tree::view(&text),
        "hex" => {
            view! { <Hex id route revision size=if is_masked { 0 } else { size } /> }.into_any()
        }
        _ if views.len() == 3 && text.len() <= MOST_COLOURED_BYTES => coloured(&text).into_any(),
        _ => text.clone().into_any(),
    };
    let copy = move || -> Text {
        Box::pin(body_as(id, route, revision, if views.len() == 1 { "hex" } else { "text" }))
    };
    let format = encodings
        .iter()
        .rev()
        .fold(format.name().to_owned(), |format, encoding| format!("{format}, {encoding}"));
    view! {
        <section class="card">
            <header>
                <h2>"Payload"</h2>
                <span class="muted" title=sha256.map(|hash| format!("SHA-256 {hash}"))>
                    {format!("{format}, {}", words::size(size))}
                    {(revision > 0).then(|| format!(", revision {revision}"))}
                </span>
                <div class="controls">
                    <div class="segments" role="group" aria-label="View">{views.iter().map(tab).collect_view()}</div>
                    <CopyButton what="payload" text=copy />
                    <a class="button quiet icon-only" download="" href=client::url(&format!("/messages/{id}/{route}")) aria-label="Download" title="Download" data-command="Download the payload">
                        <Icon glyph=Glyph::Download />
                    </a>
                </div>
            </header>
            {problem.map(|problem| view! { <p class="note">{problem}</p> })}
            <div class="code payload" data-view=shown tabindex="0" role="group" aria-label="Payload">{content}</div>
            {move || (truncated && shown.get() != "hex").then(|| view! { <p class="note">"This is only its start. Download it to see the rest."</p> })}
        </section>
    }
}

/// Exactly as it is, where the page shows it indented.
pub async fn body_as(
    id: MessageId,
    route: &str,
    revision: i64,
    form: &str,
) -> client::Result<String> {
    let bytes =
        client::get_bytes(&format!("/messages/{id}/{route}?form={form}&revision={revision}"))
            .await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[component]
fn Hex(id: MessageId, route: &'static str, revision: i64, size: usize) -> impl IntoView {
    let (dump, loading) = (RwSignal::new(None), Task::default());
    loading.run(body_as(id, route, revision, "hex"), move |text| {
        let is_cut = text.lines().count() * 16 < size;
        dump.set(Some(if is_cut { text + "… Download it to see the rest." } else { text }));
    });
    view! { <ProblemNote problem=loading.problem />{dump} }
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
