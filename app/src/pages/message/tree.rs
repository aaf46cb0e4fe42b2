//! JSON as a tree that folds. It is built from tokens, so every value keeps its spelling.

use std::{iter::Peekable, sync::Arc};

use leptos::prelude::*;
use nixie_api::json;

use crate::{client, search::terms, words};

/// What lies past this many values starts folded, and nothing is drawn until it is unfolded.
const UNFOLDED_VALUES: usize = 120;
const MEMBERS_AT_ONCE: usize = 100;
const MOST_SEARCHED_BYTES: usize = 200;

struct Node {
    /// With its quotes.
    key: Option<String>,
    /// A plain value, or the bracket that opens the members.
    token: String,
    members: Arc<[Node]>,
    starts_open: bool,
}

/// The text may be cut short.
pub fn view(text: &str) -> AnyView {
    let mut tokens =
        json::tokens(text).filter(|token| !token.trim().is_empty() && *token != ",").peekable();
    parse(&mut tokens, &mut 0, 0).map(|root| node(&root, "body")).into_any()
}

fn parse<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    seen: &mut usize,
    depth: usize,
) -> Option<Node> {
    let first = tokens.next().filter(|token| !matches!(*token, "}" | "]"))?;
    let (key, token) = match tokens.next_if_eq(&":") {
        Some(_) => (Some(first.to_owned()), tokens.next()?),
        None => (None, first),
    };
    *seen += 1;
    let starts_open = *seen < UNFOLDED_VALUES;
    let members = match token {
        "{" | "[" if depth <= json::MAX_DEPTH => {
            std::iter::from_fn(|| parse(tokens, seen, depth + 1)).collect()
        }
        _ => Arc::default(),
    };
    Some(Node { key, token: token.to_owned(), members, starts_open })
}

/// `within` is the field that a search would name its parent by.
fn node(Node { key, token, members, starts_open }: &Node, within: &str) -> AnyView {
    let plain_key = key.as_ref().map(|key| client::from_json::<String>(key).unwrap_or_default());
    let field = match key.as_ref().zip(plain_key.as_ref()) {
        Some((_, plain))
            if !plain.is_empty()
                && plain.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) =>
        {
            format!("{within}.{plain}")
        }
        Some((quoted, _)) => format!("{within}.{quoted}"),
        None => within.to_owned(),
    };
    let label = plain_key.map(|key| view! { <span class="key">{key}</span>": " });
    let (closing, noun) = match token.as_str() {
        "{" => ("}", "field"),
        "[" => ("]", "item"),
        _ => return view! { <div class="leaf">{label}{value(token, &field)}</div> }.into_any(),
    };
    if members.is_empty() {
        return view! { <div class="leaf">{label}{token.clone()}{closing}</div> }.into_any();
    }

    let (members, count) = (members.clone(), members.len());
    let drawn = RwSignal::new(if *starts_open { MEMBERS_AT_ONCE } else { 0 });
    let more = move || {
        let left = count.checked_sub(drawn.get()).filter(|left| *left > 0)?;
        Some(
            view! { <button class="link" on:click=move |_| *drawn.write() += MEMBERS_AT_ONCE>{format!("Show more of the other {}", words::number(left as i64))}</button> },
        )
    };
    view! {
        <details open=*starts_open on:toggle=move |_| drawn.update(|drawn| *drawn = MEMBERS_AT_ONCE.max(*drawn))>
            <summary>{label}<span class="muted">{format!("{token}{}{closing}", words::count(count as i64, noun))}</span></summary>
            <div class="branch">
                <For each=move || 0..count.min(drawn.get()) key=|index| *index children=move |index| node(&members[index], &field) />
                {more}
            </div>
        </details>
    }
    .into_any()
}

/// A link to the search for it, in the list that it is seen in.
fn value(token: &str, field: &str) -> AnyView {
    let class = if token.starts_with('"') { "string" } else { "literal" };
    if token.len() > MOST_SEARCHED_BYTES || field == "body" || token.contains(nixie_api::MASK) {
        return view! { <span class=class>{token.to_owned()}</span> }.into_any();
    }
    let term = format!("{field}:{}", terms::json_value(token));
    view! { <a class=class href=terms::filter_link(&term) title=format!("Filter by {term}")>{token.to_owned()}</a> }.into_any()
}
